"""Texts, tokens and tags as sequences of ids. Id 0 is any that is not in the vocabulary."""

from __future__ import annotations

import functools
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import numpy.typing as npt

from oarlock.data.dataset import Column, Stored
from oarlock.data.encoders.base import Encoder, EntryError, TargetInfo
from oarlock.data.table import Chunk
from oarlock.errors import listed
from oarlock.proto import ColumnConfig
from oarlock.values.ragged import Ragged
from oarlock.values.spec import Spec

CHUNK_MARKS = " BIES"  # an unseen tag is marked by the place of its first letter here, or else by 4
UNKNOWN_TAG = "(unknown)"
_MOST_COUNTED = 2_000_000  # different tokens; past that, the rarest are forgotten as it goes
_SPACE = "\xa0"  # within a token, since the vocabulary has spaces between them
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han have no spaces, so each character is a word.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
# Accents, and the vowel signs of Hebrew, Arabic and the scripts of India, which \w leaves out.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[{_MARKS}])"
_WORD = re.compile(rf"{_LETTER}+(?:'{_LETTER}+)*|\S")
_ASCII_WORD = re.compile(r"\w+(?:'\w+)*|\S")
_STRAIGHTENED = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def tidy(text: str) -> str:
    """A text with one spelling for what looks the same."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_STRAIGHTENED)


def words(text: str) -> list[str]:
    """The words of a text. Each mark of punctuation is one too."""
    return (_ASCII_WORD if text.isascii() else _WORD).findall(text)


class Bucket(NamedTuple):
    """One of the ids that pairs of neighbours are hashed to."""

    number: int
    among: int


class Tokens(Encoder):
    """Tokens that are given: as a list, or between spaces."""

    fields: ClassVar[tuple[str, ...]] = ("lowercase", "min_count", "vocabulary", "max_vocabulary")

    @property
    def is_fitted(self) -> bool:
        return bool(self.entry.vocabulary)

    @functools.cached_property
    def _counts(self) -> Counter[str]:
        return Counter()

    @functools.cached_property
    def _ids(self) -> dict[str, int]:
        return {
            token: n for n, token in enumerate(filter(None, self.entry.vocabulary.split(" ")), 1)
        }

    def given(self, chunk: Chunk) -> list[list[str]]:
        """Each row's tokens, as the user wrote them."""
        return chunk.lists(self.columns[0])

    def _tokens(self, chunk: Chunk) -> list[list[str]]:
        case = str.lower if self.entry.lowercase else str
        return [[case(token).replace(" ", _SPACE) for token in own] for own in self.given(chunk)]

    def observe(self, chunk: Chunk) -> None:
        self._counts.update(itertools.chain.from_iterable(self._tokens(chunk)))
        if len(self._counts) > _MOST_COUNTED:
            self._counts = Counter(dict(self._counts.most_common(_MOST_COUNTED // 2)))

    def finish(self) -> None:
        commonest = self._counts.most_common(self.entry.max_vocabulary or None)
        self.entry.vocabulary = " ".join(
            t for t, count in commonest if count >= self.entry.min_count
        )
        if not self.entry.vocabulary:
            problem = f"no token of {self.entry.layer!r} occurs {self.entry.min_count} times."
            raise EntryError(f"{problem} Lower min_count.", "min_count")

    def spec(self) -> Spec:
        return Spec((len(self._ids) + 1,), ids=True, sequence=True)

    def _encoded(self, rows: list[list[str]]) -> Ragged:
        ids = [self._ids.get(token, 0) for tokens in rows for token in tokens]
        return Ragged(np.array(ids, np.int32), np.array(list(map(len, rows)), np.int64))

    def encode(self, chunk: Chunk) -> Stored:
        return self._encoded(self._tokens(chunk))

    def blanks(self, chunk: Chunk) -> npt.NDArray[np.bool_]:
        return np.zeros(len(chunk), bool)

    def metric_input(self, chunk: Chunk) -> Column:
        rows = self._tokens(chunk)
        marks = []
        for row, tags in enumerate(rows):
            for step, tag in enumerate(tags):
                marks.append(
                    0 if tag in self._ids else CHUNK_MARKS.find(tag[:1] or "S") % len(CHUNK_MARKS)
                )
                if marks[-1]:
                    start = chunk.places[row]  # in CoNLL, each token has a line of its own
                    place = (
                        f"{chunk.table.name}:{int(start) + step}"
                        if chunk.table.kind == "conll"
                        else chunk.place(row)
                    )
                    message = (
                        f"{place}: the tag {tag!r} is not in the training data, so it counts as "
                        "wrong."
                    )
                    chunk.table.warnings.add(("unseen", self.columns[0]), message)
        return Ragged(np.array(marks, np.int8), np.array(list(map(len, rows)), np.int64))

    def target_info(self) -> TargetInfo:
        return TargetInfo(
            self.columns, [UNKNOWN_TAG, *(token.replace(_SPACE, " ") for token in self._ids)]
        )

    def features(self) -> Sequence[Hashable]:
        return [None, *self._ids]

    def inherit(self, earlier: Sequence[ColumnConfig]) -> Sequence[str]:
        """The earlier tokens keep their ids, of which the ids of pairs are made."""
        old = list(filter(None, self._same_layer(earlier).vocabulary.split(" ")))
        known = set(old)
        added = [token for token in self.entry.vocabulary.split(" ") if token not in known]
        self.entry.vocabulary = " ".join([*old, *added])
        return [f"{listed(map(repr, added))} in {self.columns[0]!r}"] if old and added else []


class Text(Tokens):
    """Words or characters, and perhaps after them an id for each pair of neighbours."""

    fields = (*Tokens.fields, "characters", "pairs")

    def given(self, chunk: Chunk) -> list[list[str]]:
        is_lower = (
            self.entry.lowercase if self.entry.HasField("lowercase") else not self.role.is_target
        )
        texts = map(tidy, chunk.texts(self.columns[0]))
        lowered = map(str.lower, texts) if is_lower else texts
        if self.entry.characters:
            return [list(_SPACE.join(text.split())) for text in lowered]
        return list(map(words, lowered))

    def _tokens(self, chunk: Chunk) -> list[list[str]]:
        return self.given(chunk)

    def target_info(self) -> TargetInfo:
        return super().target_info()._replace(separator="" if self.entry.characters else " ")

    def spec(self) -> Spec:
        return Spec((len(self._ids) + 1 + self.entry.pairs,), ids=True, sequence=True)

    def features(self) -> Sequence[Hashable]:
        return [
            *super().features(),
            *(Bucket(n, self.entry.pairs) for n in range(self.entry.pairs)),
        ]

    def encode(self, chunk: Chunk) -> Stored:
        tokens = self._encoded(self._tokens(chunk))
        if not self.entry.pairs:
            return tokens
        ids = tokens.values.astype(np.uint64)
        owners = np.repeat(np.arange(len(tokens)), tokens.lengths)
        together = owners[1:] == owners[:-1]
        # Multiplying by 2^64 over the golden ratio mixes every bit into the high ones.
        hashes = (
            (ids[:-1] << np.uint64(32) | ids[1:]) * np.uint64(0x9E3779B97F4A7C15)
        ) >> np.uint64(32)
        pairs = (
            (hashes[together] % np.uint64(self.entry.pairs)).astype(np.int32) + len(self._ids) + 1
        )
        owners = np.concatenate([owners, owners[1:][together]])
        values = np.concatenate([tokens.values, pairs])[np.argsort(owners, kind="stable")]
        return Ragged(values, np.bincount(owners, minlength=len(tokens)))
