"""The two sides of a sequence-to-sequence model: texts as ids that give the same text back."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from typing import ClassVar

import numpy as np
import numpy.typing as npt

from oarlock.data.dataset import Stored
from oarlock.data.encoders.base import Role, TargetInfo, Unfitted, entry_above
from oarlock.data.encoders.text import JOINED, UNKNOWN_TAG, Tokens
from oarlock.data.table import Chunk
from oarlock.errors import DataError
from oarlock.proto import ColumnConfig, DataConfig
from oarlock.values.ragged import Ragged
from oarlock.values.spec import Spec

END_SYMBOL, UNKNOWN_SYMBOL = 0, 1  # the end also stands before the first symbol
MOST_SYMBOLS = 5000  # of one text
_GLUE = "\u2060"  # on the side of a mark that touches its word
_MARKED_WORD = re.compile(r"""([(\["¿¡«“]*)(.*?[^\W_].*?)([.,;:!?…)\]"»”]*)""")
_HANGUL = re.compile("[\uac00-\ud7a3]+")
_composed = functools.partial(unicodedata.normalize, "NFC")


def word_symbols(text: str) -> list[str]:
    """What stands between spaces, with the punctuation around a word apart from it."""
    symbols = []
    for word in text.split():
        found = _MARKED_WORD.fullmatch(word) if len(word) < MOST_SYMBOLS // 50 else None
        before, middle, after = found.groups() if found else ("", word, "")
        symbols += [*(mark + _GLUE for mark in before), middle, *(_GLUE + mark for mark in after)]
    return symbols


def character_symbols(text: str) -> list[str]:
    """The characters. A Korean syllable is its letters, of which there are far fewer."""
    text = _HANGUL.sub(lambda found: unicodedata.normalize("NFD", found[0]), _composed(text))
    return list(JOINED.join(text.split()))


def text_of_symbols(symbols: Iterable[str], separator: str) -> str:
    """The text that was cut into these. The separator is empty for characters."""
    text = separator.join(symbols)
    if not separator:
        return _composed(text)
    return text.replace(f" {_GLUE}", "").replace(f"{_GLUE} ", "").replace(_GLUE, "")


class Symbols(Tokens):
    """A text's words or characters, and then a mark for its end."""

    fields = ("lowercase", "min_count", "vocabulary", "max_vocabulary", "characters")

    @functools.cached_property
    def _ids(self) -> dict[str, int]:
        known = filter(None, self.entry.vocabulary.split(" "))
        return {symbol: n for n, symbol in enumerate(known, UNKNOWN_SYMBOL + 1)}

    @functools.cached_property
    def _ids_by_look(self) -> dict[str, int]:
        """An accent can be written in two ways. A prediction has the training data's."""
        return {_composed(symbol): n for symbol, n in reversed(self._ids.items())}

    def _tokens(self, chunk: Chunk) -> list[list[str]]:
        name = self.columns[0]
        texts = (each.encode(errors="replace").decode() for each in chunk.texts(name))
        cut = character_symbols if self.entry.characters else word_symbols
        rows = [cut(each.lower() if self.entry.lowercase else each) for each in texts]
        for row, symbols in enumerate(rows):
            if len(symbols) > MOST_SYMBOLS:
                problem = f"has over {MOST_SYMBOLS:,} symbols. Cut it into sentences."
                raise DataError(chunk.about(row, name, problem))
        return rows

    def spec(self) -> Spec:
        return Spec((len(self._ids) + 2,), ids=True, sequence=True)

    def _encoded(self, rows: list[list[str]]) -> Ragged:
        id_of = functools.cache(lambda own: self._ids_by_look.get(_composed(own), UNKNOWN_SYMBOL))
        ids = [each for row in rows for each in (*map(id_of, row), END_SYMBOL)]
        return Ragged(np.array(ids, np.int32), np.array([len(row) + 1 for row in rows], np.int64))

    def blanks(self, chunk: Chunk) -> npt.NDArray[np.bool_]:
        return np.array([not text for text in chunk.texts(self.columns[0])], bool)

    def metric_input(self, chunk: Chunk) -> None:
        """An unknown symbol is never generated, and so counts as wrong."""

    def target_info(self) -> TargetInfo:
        names = ["", UNKNOWN_TAG, *(symbol.replace(JOINED, " ") for symbol in self._ids)]
        return TargetInfo(self.columns, names, separator="" if self.entry.characters else " ")

    def features(self) -> Sequence[Hashable]:
        return ["", None, *self._ids]


class PreviousSymbols(Unfitted):
    """For each symbol of the entry above, the one before it: what a decoder reads in training."""

    needs_column: ClassVar[bool] = False

    def __init__(self, entry: ColumnConfig, role: Role, data: DataConfig) -> None:
        super().__init__(entry, role, data)
        self._symbols = Symbols(entry_above(entry, "symbols", data), role, data)

    @property
    def is_fitted(self) -> bool:
        return self._symbols.is_fitted

    def spec(self) -> Spec:
        return self._symbols.spec()

    def encode(self, chunk: Chunk) -> Stored:
        ids = self._symbols.encode(chunk)
        assert isinstance(ids, Ragged)
        return Ragged(np.roll(ids.values, 1), ids.lengths)  # each text's end goes before the next

    def features(self) -> Sequence[Hashable]:
        return self._symbols.features()
