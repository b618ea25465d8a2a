"""Texts, tokens and tags as sequences of ids. Id 0 is any that is not in the vocabulary."""

from __future__ import annotations

import functools
import itertools
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import numpy.typing as npt

from oarlock.data.dataset import Column, Stored
from oarlock.data.encoders.base import Encoder, EntryError, TargetInfo
from oarlock.data.sentences import Sentence, sentences_in, tidy, words
from oarlock.data.table import Chunk
from oarlock.errors import listed
from oarlock.proto import ColumnConfig
from oarlock.values.ragged import Ragged
from oarlock.values.spec import Spec

CHUNK_MARKS = " BIES"  # an unseen tag is marked by the place of its first letter here, or else by 4
UNKNOWN_TAG = "(unknown)"
_MOST_COUNTED = 2_000_000  # different tokens; past that, the rarest are forgotten as it goes
_LONGEST_SHAPE = 12
_OF_WORDS = ("lowercase", "min_count", "vocabulary", "max_vocabulary")  # fields
JOINED = "\xa0"  # within a token, since the vocabulary has spaces between them
_LONG_RUN = re.compile(r"(.)\1{3,}")


def vocabulary_text(tokens: Iterable[str]) -> str:
    """Tokens as an entry's `vocabulary` holds them."""
    return " ".join(token.replace(" ", JOINED) for token in tokens)


@functools.lru_cache(1 << 16)
def word_shape(token: str) -> str:
    """The kinds of a token's characters, with at most three of one kind in a row."""
    kinds = (
        "X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c for c in token
    )
    return _LONG_RUN.sub(r"\1\1\1", "".join(kinds))[:_LONGEST_SHAPE]


class Bucket(NamedTuple):
    """One of the ids that pairs of neighbours are hashed to."""

    number: int
    among: int


class Tokens(Encoder):
    """Tokens that are given: as a list, or between spaces."""

    fields: ClassVar[tuple[str, ...]] = (*_OF_WORDS, "prefix", "suffix", "word_shape")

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
        return [each.words for each in self.sentences(chunk)]

    def sentences(self, chunk: Chunk) -> list[Sentence]:
        return sentences_in(chunk, self.columns[0], self.data)

    def _form(self, token: str) -> str:
        """What the entry reads of a token."""
        entry = self.entry
        token = word_shape(token) if entry.word_shape else token
        token = token.lower() if entry.lowercase else token
        return token[: entry.prefix or None][-entry.suffix :].replace(" ", JOINED)

    def _tokens(self, chunk: Chunk) -> list[list[str]]:
        form = functools.cache(self._form)
        return [list(map(form, own)) for own in self.given(chunk)]

    def observe(self, chunk: Chunk) -> None:
        self._count(self._tokens(chunk))

    def _count(self, rows: Iterable[Iterable[str]]) -> None:
        self._counts.update(itertools.chain.from_iterable(rows))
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

    def metric_input(self, chunk: Chunk) -> Column | None:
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
            self.columns, [UNKNOWN_TAG, *(token.replace(JOINED, " ") for token in self._ids)]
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

    fields = (*_OF_WORDS, "characters", "pairs")

    def given(self, chunk: Chunk) -> list[list[str]]:
        is_lower = (
            self.entry.lowercase if self.entry.HasField("lowercase") else not self.role.is_target
        )
        texts = map(tidy, chunk.texts(self.columns[0]))
        lowered = map(str.lower, texts) if is_lower else texts
        if self.entry.characters:
            return [list(JOINED.join(text.split())) for text in lowered]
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
