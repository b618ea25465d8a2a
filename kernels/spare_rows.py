"""Arrays with spare rows, which let one recording serve batches of any lengths that fit.

Such an array is recorded at a capacity, and each batch uses only its first rows. The others hold
anything, so no operation may read them. One that cannot promise that raises `NeedsExactRows` while
it is recorded, and the network then records a plan for that batch's own lengths.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from oarlock.kernels.types import Array

Tables: TypeAlias = tuple[Array, ...]


class NeedsExactRows(Exception):
    """What is being recorded would read spare rows, or holds only for these lengths."""


@dataclass(eq=False, slots=True)
class RowCount:
    """How many rows some arrays have, and how many of them the current batch uses."""

    capacity: int
    used: int


@dataclass(frozen=True, slots=True)
class InUse:
    """A number that is known only when an operation runs: `rows.used * per_row`."""

    rows: RowCount
    per_row: int

    def __index__(self) -> int:
        return self.rows.used * self.per_row


class _Declared(NamedTuple):
    rows: RowCount
    array: Array


def _memory_of(array: Array) -> int:
    """The same number for all the views of one block of memory."""
    return id(array if array.base is None else array.base)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | list):
        for each in value:
            yield from _leaves(each)
    else:
        yield value


def offsets_of(lengths: Array) -> Tables:
    """Where each sequence starts, and the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int32)
    offsets[1:] = lengths.cumsum()
    return (offsets,)


class SpareRows:
    """Which arrays of one recording have spare rows, and the tables that follow its lengths.

    With no lengths it has no such arrays, and leaves all that it is given as it is.
    """

    def __init__(self) -> None:
        self._lengths: list[tuple[Array, RowCount]] = []
        self._declared: dict[int, _Declared] = {}  # by their memory
        self._described: dict[int, RowCount] = {}  # by the memory of lengths, or of their tables
        self._tables: dict[Hashable, Tables] = {}
        self._refills: list[Callable[[], None]] = []

    def __bool__(self) -> bool:
        return bool(self._lengths)

    def add_lengths(self, lengths: Array, capacity: int) -> Array:
        """A copy of the lengths, which `bind` overwrites. Their rows are fewer than `capacity`."""
        own = lengths.copy()
        rows = RowCount(capacity, int(own.sum()))
        self._lengths.append((own, rows))
        self._described[_memory_of(own)] = rows
        return own

    def bind(self, all_lengths: list[Array]) -> None:
        """Takes on a batch's lengths, in the order in which they were added."""
        for (own, rows), lengths in zip(self._lengths, all_lengths, strict=True):
            own[...] = lengths
            rows.used = int(own.sum())
        for refill in self._refills:
            refill()

    def rows_for(self, lengths: Array | None) -> RowCount | None:
        """The rows of the sequences with these lengths, if `bind` changes them."""
        return None if lengths is None or not self else self._described.get(_memory_of(lengths))

    def declare(self, array: Array, rows: RowCount | None) -> None:
        """Says what an array's memory holds from now on: these rows, or with None no spare ones."""
        if rows:
            self._declared[_memory_of(array)] = _Declared(rows, array)
        elif self:
            self._declared.pop(_memory_of(array), None)

    def rows_of(self, array: Any) -> RowCount | None:
        """The rows of an array, or of any view of one, that has spare rows."""
        if self and isinstance(array, np.ndarray):
            declared = self._declared.get(_memory_of(array))
            return declared.rows if declared else None
        return None

    def could_be_rows(self, count: int) -> bool:
        """Whether a length may have been worked out from a capacity."""
        return count > 0 and any(count % rows.capacity == 0 for _, rows in self._lengths)

    def in_use(self, array: Array, count: int) -> int | InUse:
        """`count`, which is in proportion to the array's rows, for the rows that are in use."""
        rows = self.rows_of(array)
        if rows is None:
            return count
        if count % rows.capacity:
            raise NeedsExactRows(f"{count} is no multiple of {rows.capacity} rows")
        return InUse(rows, count // rows.capacity)

    def trimmer(self, value: Any) -> Callable[[], Any]:
        """A function that gives an array, or a tuple or a list of some, without the spare rows."""
        if not any(map(self.rows_of, _leaves(value))):
            return lambda: value
        if isinstance(value, tuple | list):
            parts = [self.trimmer(each) for each in value]
            make = getattr(value, "_make", type(value))
            return lambda: make(part() for part in parts)
        if len(value) * value.strides[0] != self._declared[_memory_of(value)].array.nbytes:
            raise NeedsExactRows("the first axis of a view does not go over the rows")
        length = self.in_use(value, len(value))
        return lambda: value[:length]

    def require_counts(self, operation: str, arguments: list[Any]) -> None:
        """Refuses a kernel that gets an array with spare rows, and cannot tell how many."""
        leaves = list(_leaves(arguments))
        known: set[RowCount | None] = {each.rows for each in leaves if isinstance(each, InUse)}
        known |= {self.rows_for(each) for each in leaves if isinstance(each, np.ndarray)}
        if any(rows and rows not in known for rows in map(self.rows_of, leaves)):
            raise NeedsExactRows(f"{operation} is not told how many rows are in use")

    def tables(
        self, make: Callable[..., Tables], lengths: Array, *settings: Hashable, most: int = 0
    ) -> Tables:
        """`make(lengths, *settings)`, in arrays that are filled again whenever the lengths change.

        If the tables' length changes too, they all have the same one, which is at most `most`.
        """
        rows = self.rows_for(lengths)
        if rows is None:
            return make(lengths, *settings)
        key = (make, rows, settings)
        if key in self._tables:
            return self._tables[key]
        first = make(lengths, *settings)
        tables = tuple(np.empty(most or len(each), each.dtype) for each in first)
        entries = RowCount(most, 0)

        def fill(made: Tables) -> None:
            entries.used = len(made[0])
            for table, values in zip(tables, made, strict=True):
                table[: len(values)] = values

        fill(first)
        for table in tables:
            self._described[_memory_of(table)] = rows
            self.declare(table, entries if most else None)
        self._refills.append(lambda: fill(make(lengths, *settings)))
        self._tables[key] = tables
        return tables


NO_SPARE_ROWS = SpareRows()
