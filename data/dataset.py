"""Samples in memory: splitting them, and dealing them out in batches."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from oarlock.ragged import Ragged

Column: TypeAlias = "npt.NDArray[Any] | Ragged"
Indexes: TypeAlias = npt.NDArray[np.intp]

_BATCHES_SORTED_TOGETHER = 32  # more would make the batches the same in every pass


def rows_of(column: Column) -> npt.NDArray[Any]:
    return column.values if isinstance(column, Ragged) else column


class Batch(dict[str, Column]):
    """A feed. `tags` spells out its labels, even those that have no id of their own."""

    tags: Mapping[str, Column] = MappingProxyType({})


class Dataset:
    """A column for each data layer, all with the same number of samples."""

    def __init__(self, columns: Mapping[str, Column]) -> None:
        self.columns = columns
        self._tags: Mapping[str, Column] = {}
        self._samples: Indexes = np.arange(len(next(iter(columns.values()))))
        self._ends = {n: c.lengths.cumsum() for n, c in columns.items() if isinstance(c, Ragged)}

    def __len__(self) -> int:
        return len(self._samples)

    def rows(self, name: str) -> npt.NDArray[Any]:
        """All the values of one column, whichever samples this part has."""
        return rows_of(self.columns[name])

    def whole(self) -> Mapping[str, Column]:
        """One feed, in which the file's sequences keep their numbers."""
        return self.columns

    def with_columns(self, columns: Mapping[str, Column], tags: Mapping[str, Column]) -> Dataset:
        """The same samples, with other values in the same rows."""
        other = copy.copy(self)
        other.columns, other._tags = columns, tags
        return other

    def split(self, count: int, rng: np.random.Generator | None) -> tuple[Dataset, Dataset]:
        """The rest, and `count` samples: drawn at random or, with no generator, the last."""
        drawn = self._samples[::-1] if rng is None else rng.permutation(self._samples)
        rest, held_out = copy.copy(self), copy.copy(self)
        rest._samples, held_out._samples = np.sort(drawn[count:]), np.sort(drawn[:count])
        return rest, held_out

    def batch_count(self, size: int, fewest: int = 1) -> int:
        return max(1, (len(self) + size - fewest) // size) if len(self) else 0

    def batches(
        self,
        size: int,
        rng: np.random.Generator | None = None,
        by_length: bool = False,
        fewest: int = 1,
    ) -> Iterator[Batch]:
        """Every sample once, shuffled if there is a generator.

        A last batch of less than `fewest` joins the one before.
        """
        order = self._samples if rng is None else rng.permutation(self._samples)
        starts = np.arange(self.batch_count(size, fewest)) * size
        last = starts.max(initial=0)
        lengths = next((c.lengths for c in self.columns.values() if isinstance(c, Ragged)), None)
        if by_length and lengths is not None:
            pools = np.arange(len(order)) // (size * _BATCHES_SORTED_TOGETHER)
            order = order[np.lexsort((lengths[order], pools))]
            starts = starts if rng is None else rng.permutation(starts)
        for start in starts.tolist():
            samples = order[start : None if start == last else start + size]
            batch = Batch(self._take(self.columns, samples))
            batch.tags = self._take(self._tags, samples)
            yield batch

    def _take(self, columns: Mapping[str, Column], samples: Indexes) -> dict[str, Column]:
        taken: dict[str, Column] = {}
        for name, column in columns.items():
            if isinstance(column, Ragged):
                lengths = column.lengths[samples]
                shifts = np.repeat(self._ends[name][samples] - lengths.cumsum(), lengths)
                taken[name] = Ragged(column.values[np.arange(len(shifts)) + shifts], lengths)
            else:
                taken[name] = column.take(samples, axis=0)
        return taken

    def fingerprint(self) -> int:
        """Changes when the data does."""
        checksum = 0
        for column in self.columns.values():
            for array in (
                (column.values, column.lengths) if isinstance(column, Ragged) else [column]
            ):
                checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
        return checksum
