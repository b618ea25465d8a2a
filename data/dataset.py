"""Samples in memory: splitting them, and dealing them out in batches."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from oarlock.ragged import Ragged

Column: TypeAlias = "npt.NDArray[Any] | Ragged"
Indexes: TypeAlias = npt.NDArray[np.intp]


def _rows(column: Column) -> npt.NDArray[Any]:
    return column.values if isinstance(column, Ragged) else column


class Dataset:
    """A column for each data layer, all with the same number of samples."""

    def __init__(self, columns: Mapping[str, Column], samples: Indexes | None = None) -> None:
        self._columns = columns
        count = len(next(iter(columns.values())))
        self._samples = np.arange(count) if samples is None else samples
        self._ends = {n: c.lengths.cumsum() for n, c in columns.items() if isinstance(c, Ragged)}

    def __len__(self) -> int:
        return len(self._samples)

    def rows(self, name: str) -> npt.NDArray[Any]:
        """All the values of one column, whichever samples this part has."""
        return _rows(self._columns[name])

    def split(self, count: int, rng: np.random.Generator) -> tuple[Dataset, Dataset]:
        """The rest, and `count` samples drawn at random: files are often sorted by class."""
        drawn = rng.permutation(self._samples)
        rest, held_out = np.sort(drawn[count:]), np.sort(drawn[:count])
        return Dataset(self._columns, rest), Dataset(self._columns, held_out)

    def batch_count(self, size: int) -> int:
        return -(-len(self) // size)

    def batches(
        self, size: int, rng: np.random.Generator | None = None
    ) -> Iterator[dict[str, Column]]:
        """Every sample once, shuffled if there is a generator."""
        order = self._samples if rng is None else rng.permutation(self._samples)
        for start in range(0, len(order), size):
            batch = {name: self._take(name, order[start : start + size]) for name in self._columns}
            if any(len(_rows(column)) for column in batch.values()):  # sequences may all be empty
                yield batch

    def _take(self, name: str, samples: Indexes) -> Column:
        column = self._columns[name]
        if not isinstance(column, Ragged):
            return column.take(samples, axis=0)
        lengths = column.lengths[samples]
        shifts = np.repeat(self._ends[name][samples] - lengths.cumsum(), lengths)
        return Ragged(column.values[np.arange(len(shifts)) + shifts], lengths)

    def fingerprint(self) -> int:
        """Changes when the data does."""
        checksum = 0
        for column in self._columns.values():
            for array in (
                (column.values, column.lengths) if isinstance(column, Ragged) else [column]
            ):
                checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
        return checksum
