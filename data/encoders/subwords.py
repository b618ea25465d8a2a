"""Texts as the ids of a pretrained model's tokenizer, and what its other inputs need of those."""

from __future__ import annotations

import functools
import itertools
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt

from oarlock.data.dataset import Stored
from oarlock.data.encoders.base import EntryError, Role, TargetInfo, Unfitted, entry_above
from oarlock.data.sentences import Sentence, sentences_in
from oarlock.data.table import Chunk
from oarlock.errors import DataError
from oarlock.proto import ColumnConfig, DataConfig
from oarlock.proto.config import TOKENIZER, asset_text
from oarlock.system.extras import import_extra
from oarlock.values.ragged import Ragged
from oarlock.values.spec import Spec

_FEWEST_STEPS = 4  # the marks around a pair of texts take so many
_CHARACTERS_PER_STEP = 64  # far more than a subword has; what lies beyond is not even tokenized


def tokenizers_library(purpose: str) -> Any:
    return import_extra("tokenizers", "hub", purpose)


@functools.lru_cache(maxsize=2)
def load_tokenizer(text: str, max_length: int) -> Any:
    """The tokenizer in the text of a tokenizer.json. It cuts at any `max_length`, and pads none."""
    library = tokenizers_library("this model's tokenizer")
    try:
        tokenizer = library.Tokenizer.from_str(text)
    except Exception as error:  # the library raises no kind of its own
        raise DataError(
            f"the model's tokenizer cannot be read: {error}. Upgrade the library tokenizers, or "
            "get a whole copy of the model."
        ) from None
    tokenizer.no_padding()
    if max_length:
        tokenizer.enable_truncation(max_length)
    else:
        tokenizer.no_truncation()
    return tokenizer


def _tokenizer_text(data: DataConfig, layer: str) -> str:
    if not (text := asset_text(data, TOKENIZER)):
        raise DataError(
            f"the data layer {layer!r} needs a tokenizer. Name a model that has one, as in "
            "`weights: hf:OWNER/NAME`, or with --init-model-path."
        )
    return text


def whole_tokenizer(data: DataConfig) -> Any:
    """The model's tokenizer, for texts of any length."""
    return load_tokenizer(_tokenizer_text(data, data.text.layer), 0)


def _ragged(rows: Sequence[Sequence[int]]) -> Ragged:
    values = np.fromiter(itertools.chain.from_iterable(rows), np.int32)
    return Ragged(values, np.array(list(map(len, rows)), np.int64))


def _require_size(entry: ColumnConfig) -> None:
    if not entry.size:
        raise EntryError("it needs a size: the number of ids that the model has.", "size")


class Subwords(Unfitted):
    """The ids of a text. With several columns, the first and the rest are a pair of texts."""

    fields = ("size", "max_length", "pair_column", "start_id")
    takes_several = True

    def __init__(self, entry: ColumnConfig, role: Role, data: DataConfig) -> None:
        super().__init__(entry, role, data)
        _require_size(entry)
        if entry.max_length < _FEWEST_STEPS:
            problem = f"it needs a max_length of {_FEWEST_STEPS} or more: the most tokens in a row."
            raise EntryError(problem, "max_length")

    @functools.cached_property
    def tokenizer(self) -> Any:
        return load_tokenizer(_tokenizer_text(self.data, self.entry.layer), self.entry.max_length)

    def sentences(self, chunk: Chunk) -> list[Sentence]:
        return sentences_in(chunk, self.columns[0], self.data)

    def given(self, chunk: Chunk) -> list[list[str]]:
        """Each row's words."""
        return [each.words for each in self.sentences(chunk)]

    def _texts(self, chunk: Chunk, name: str) -> Iterable[str]:
        has_words = any(entry.type == "word_starts" for entry in self.data.columns)
        if has_words and name == self.columns[0]:
            return map(" ".join, self.given(chunk))
        # A lone surrogate, as JSON can hold, is no text to the tokenizer.
        return (text.encode(errors="replace").decode() for text in chunk.texts(name))

    def _tokenized(self, chunk: Chunk) -> list[Any]:
        names = list(self.columns)
        pair = self.entry.pair_column
        if pair and len(names) == 1 and chunk.table.find(pair) is not None:
            names.append(pair)
        longest = _CHARACTERS_PER_STEP * self.entry.max_length
        rows = list(zip(*(self._texts(chunk, name) for name in names), strict=True))
        inputs = [
            (first[:longest], " ".join(rest)[:longest]) if rest else first[:longest]
            for first, *rest in rows
        ]
        encodings: list[Any] = self.tokenizer.encode_batch(inputs)
        is_cut = [
            bool(each.overflowing) or max(map(len, row)) > longest
            for each, row in zip(encodings, rows, strict=True)
        ]
        problem = f"is longer than the model's {self.entry.max_length} tokens, and is cut."
        chunk.warn("cut", names[0], np.array(is_cut, bool), problem)
        return encodings

    def encodings(self, chunk: Chunk) -> list[Any]:
        """The tokenizer's Encoding of each row."""
        return chunk.derived(("subwords", self.entry.layer), lambda: self._tokenized(chunk))

    def ids(self, chunk: Chunk) -> list[list[int]]:
        empty = [self.entry.start_id] if self.entry.HasField("start_id") else []
        return [each.ids or empty for each in self.encodings(chunk)]

    def spec(self) -> Spec:
        return Spec((self.entry.size,), ids=True, sequence=True)

    def encode(self, chunk: Chunk) -> Stored:
        ids = _ragged(self.ids(chunk))
        if (highest := ids.values.max(initial=0)) >= self.entry.size:
            raise DataError(
                f"{chunk.table.name}: the tokenizer gives the id {highest:,}, and the model has "
                f"only {self.entry.size:,}. Use the tokenizer that the model was trained with."
            )
        return ids


class _OfSubwords(Unfitted):
    """The base of the entries that describe the subwords of the nearest entry above them."""

    needs_column: ClassVar[bool] = False

    def __init__(self, entry: ColumnConfig, role: Role, data: DataConfig) -> None:
        super().__init__(entry, role, data)
        self._subwords = Subwords(entry_above(entry, "subwords", data), role, data)

    @property
    def columns(self) -> Sequence[str]:
        return self._subwords.columns

    @abstractmethod
    def _rows(self, chunk: Chunk) -> Sequence[Sequence[int]]: ...

    def encode(self, chunk: Chunk) -> Stored:
        return _ragged(self._rows(chunk))


class Segments(_OfSubwords):
    """For each subword, which text of a pair it is from."""

    fields = ("size",)

    def spec(self) -> Spec:
        _require_size(self.entry)
        return Spec((self.entry.size,), ids=True, sequence=True)

    def _rows(self, chunk: Chunk) -> Sequence[Sequence[int]]:
        return [each.type_ids for each in self._subwords.encodings(chunk)]


class WordStarts(_OfSubwords):
    """For each word, the step of its first subword; max_length if it has none, or was cut off."""

    def spec(self) -> Spec:
        return Spec((self._subwords.entry.max_length + 1,), ids=True, sequence=True)

    def _rows(self, chunk: Chunk) -> Sequence[Sequence[int]]:
        subwords = self._subwords
        return list(map(self._starts, subwords.given(chunk), subwords.encodings(chunk)))

    def _starts(self, words: Sequence[str], encoding: Any) -> list[int]:
        # The tokenizer read the words with a space after each, which counts as of no word.
        owners = [each for n, word in enumerate(words) for each in (*[n] * len(word), None)]
        starts = [self._subwords.entry.max_length] * len(words)
        for step, (start, stop) in reversed(list(enumerate(encoding.offsets))):
            for owner in owners[start:stop]:
                if owner is not None:
                    starts[owner] = step
        return starts


@functools.lru_cache(maxsize=1)
def token_texts(tokenizer: Any, count: int) -> list[str]:
    """The text of each of the first ids."""
    texts: list[str] = tokenizer.decode_batch(
        [[n] for n in range(count)], skip_special_tokens=False
    )
    return texts


class NextSubwords(_OfSubwords):
    """For each subword, the one after it: a language model's target."""

    fields = ("end_id",)

    def spec(self) -> Spec:
        return self._subwords.spec()

    def _rows(self, chunk: Chunk) -> Sequence[Sequence[int]]:
        return [[*ids, self.entry.end_id][1:] for ids in self._subwords.ids(chunk)]

    def blanks(self, chunk: Chunk) -> npt.NDArray[np.bool_]:
        return np.array([not text for text in chunk.texts(self.columns[0])], bool)

    def target_info(self) -> TargetInfo:
        names = token_texts(self._subwords.tokenizer, self._subwords.entry.size)
        return TargetInfo(classes=names, separator="")
