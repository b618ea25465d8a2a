"""Counts of a column's values over a whole file, in bounded memory."""

from __future__ import annotations

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.data.cells import Cells
from oarlock.data.table import Chunk

_EXAMPLES = 8
_HASHES = 1 << 32
_MINUS = re.compile(r"(?<![eE])[-\u2212\u2013(]")


def _hash(text: str) -> int:
    """A hash that is the same in every process, so that a file always gets the same config."""
    return zlib.crc32(text.encode(errors="replace")) * 0x9E3779B1 % _HASHES


class Tally:
    """How often each value occurs. Past `most` values, only those with low hashes are counted.

    These are a fair sample of the different values, each with all of its rows.
    """

    def __init__(self, name: str, most: int, watches_sign: bool = False) -> None:
        self._watches_sign = watches_sign
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, int | str] = {}  # the first few values, each with its place
        self.filled = 0  # cells that have a value
        self.is_abandoned = False  # its cells are lists, files or measurements
        self.has_minus = False  # a cell has the sign or the brackets of a negative number
        self._name = name
        self._most = most
        self._limit = _HASHES

    @property
    def is_complete(self) -> bool:
        return self._limit == _HASHES and not self.is_abandoned

    @property
    def distinct(self) -> int:
        """The number of different values: exact if the tally is complete, or if none recurs."""
        if self.counts.total() == len(self.counts):
            return self.filled if not self.is_complete else len(self.counts)
        return min(len(self.counts) * _HASHES // self._limit, self.filled - 1)

    def add(self, chunk: Chunk) -> None:
        if self._watches_sign and not self.has_minus:
            self.has_minus = bool(_MINUS.search(" ".join(chunk.texts(self._name))))
        if self.is_abandoned:
            return
        cells = chunk.cells(self._name)
        if isinstance(cells, np.ndarray):
            self.is_abandoned = cells.ndim > 1
        else:
            self.is_abandoned = not {list, np.ndarray, bytes}.isdisjoint(map(type, cells))
        if not self.is_abandoned:
            self._count(chunk)

    def _count(self, chunk: Chunk) -> None:
        counts = _counts(chunk, self._name)
        self.filled += counts.total()
        for text in counts:
            if len(self.examples) == _EXAMPLES:
                break
            if text not in self.examples:
                self.examples[text] = chunk.places[chunk.texts(self._name).index(text)]
        self.counts.update(counts if self.is_complete else self._sampled(counts))
        while len(self.counts) > self._most:
            self._limit //= 2
            self.counts = self._sampled(self.counts)
            # No id or class has a fraction, and to hash them all would double the time.
            self.is_abandoned = all(_has_fraction(text) for text in self.examples)

    def _sampled(self, counts: Counter[str]) -> Counter[str]:
        return Counter({text: n for text, n in counts.items() if _hash(text) < self._limit})


def _has_fraction(text: str) -> bool:
    whole, _, fraction = text.lstrip("-").partition(".")
    return whole.isdecimal() and fraction.isdecimal() and int(fraction[:20]) > 0


def _counts(chunk: Chunk, name: str) -> Counter[str]:
    """The values of a chunk's column that are not missing."""
    cells = chunk.cells(name)
    if isinstance(cells, np.ndarray):  # it is slow to make a text of every number
        values, times = np.unique(cells, return_counts=True)
        texts = column_chunk(chunk, name, values).texts(name)
        counts = Counter(dict(zip(texts, times.tolist(), strict=True)))
    else:
        counts = Counter(chunk.texts(name))
    for text in [text for text in counts if text.casefold() in chunk.table.missing]:
        del counts[text]
    return counts


def column_chunk(
    like: Chunk, name: str, cells: Cells, places: Sequence[int | str] | None = None
) -> Chunk:
    """A chunk of the same table in which only one column can be read."""
    columns: Any = {like.table.position(name): cells}
    return Chunk(like.table, columns, places or range(len(cells)))
