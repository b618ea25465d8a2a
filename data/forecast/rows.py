"""Sorts the rows of a table into series, each in time order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

from oarlock.data.cells import Floats
from oarlock.data.dataset import Indexes
from oarlock.data.forecast.clock import HOUR, Step, hour_of, month_of
from oarlock.data.forecast.times import example_of, read_times, spelled
from oarlock.data.spelling import value_key
from oarlock.data.table import Chunk, Table
from oarlock.errors import DataError

Key: TypeAlias = tuple[str, ...]  # a series' values in the group columns, however they are spelled

_EXAMPLES = 400  # of the latest times, to learn their spelling from
_MONTHS_OF_CLOCK_CHANGES = (2, 3, 8, 9, 10)  # from 0
_HOURS_OF_CLOCK_CHANGES = (23, 0, 1, 2, 3)


def key_of(names: Sequence[str]) -> Key:
    return tuple(value_key(name, keep_case=True) for name in names)


class SeriesRows:
    """The series and the time of each row. With no time column, a row's time is its number."""

    def __init__(self, table: Table, groups: Sequence[str], time_column: str, step: Step) -> None:
        self.table = table
        self.names: list[tuple[str, ...]] = []  # of each series, as the file has them first
        self._groups = groups
        self._time_column = time_column
        self._step = step
        self._numbers: dict[Key, int] = {}
        self._by_names: dict[tuple[str, ...], int] = {}
        self._series: list[int] = []
        self._times: list[Floats] = []
        self._places: list[int | str] = []
        self._examples: dict[float, str] = {}

    def __len__(self) -> int:
        return len(self._series)

    def add(self, chunk: Chunk) -> None:
        rows = (
            zip(*map(chunk.texts, self._groups), strict=True) if self._groups else [()] * len(chunk)
        )
        for names in rows:
            if names not in self._by_names:
                number = self._numbers.setdefault(key_of(names), len(self._numbers))
                self._by_names[names] = number
                if number == len(self.names):
                    self.names.append(names)
            self._series.append(self._by_names[names])
        self._places += chunk.places
        if self._time_column:
            times = read_times(chunk, self._time_column, self._step)
            self._times.append(times)
            self._examples |= zip(times.tolist(), chunk.texts(self._time_column), strict=True)
            self._examples = dict(sorted(self._examples.items())[-_EXAMPLES:])

    def place(self, row: int) -> str:
        return Chunk(self.table, [], self._places).place(row)

    @property
    def example(self) -> str:
        """A cell that shows how the times are written."""
        return example_of(list(self._examples.values()))

    @property
    def day_order(self) -> str:
        options = self.table.options
        shown = self.table.parser.settled().get("date_order", "")
        return options.date_order or shown or options.usual_date_order

    def series(self) -> Iterator[tuple[tuple[str, ...], Indexes, Floats]]:
        """Each series' names, its rows in time order, and their times."""
        owners = np.array(self._series, np.intp)
        times = np.concatenate(self._times) if self._times else np.arange(len(owners), dtype=float)
        order = np.lexsort((times, owners))
        parts = np.split(order, np.cumsum(np.bincount(owners))[:-1]) if len(order) else []
        for names, rows in zip(self.names, parts, strict=True):
            own = times[rows] if self._times else np.arange(len(rows), dtype=float)
            self._refuse_repeats(rows, own)
            yield names, rows, own

    def _is_clock_change(self, times: Floats, repeats: Indexes) -> npt.NDArray[np.bool_]:
        """Where a time comes twice as a local one does in the night when the clocks go back."""
        own = times[repeats]
        is_fine = self._step.unit == "seconds" and self._step.size <= HOUR
        is_in_season = np.isin(month_of(own) % 12, _MONTHS_OF_CLOCK_CHANGES) if is_fine else False
        # It lasts for an hour, and then not again for most of a year.
        waits = np.diff(own, prepend=-np.inf)
        starts = own[np.maximum.accumulate(np.arange(len(own)) * (waits > 200 * 24 * HOUR))]
        is_alone = (own - starts < HOUR) & (waits > 0)
        return is_in_season & is_alone & np.isin(hour_of(own), _HOURS_OF_CLOCK_CHANGES)

    def _refuse_repeats(self, rows: Indexes, times: Floats) -> None:
        repeats = np.flatnonzero(np.diff(times) == 0)
        if not len(repeats):
            return
        are_changes = self._is_clock_change(times, repeats)
        first = repeats[np.argmin(are_changes)]
        (text,) = spelled([times[first]], self.example, self._step, self.day_order)
        twice = f"{self.place(rows[first + 1])}: the time {text!r} comes twice"
        if are_changes.all():
            problem = "as when the clocks go back, so its rows are averaged."
            self.table.warnings.add("clock change", f"{twice}, {problem}")
            return
        further = "further " if self._groups else ""
        raise DataError(
            f"{twice} in one series, here and at {self.place(rows[first])}. Remove a row, or add "
            f"the two up; if they are of different series, name the {further}column that tells "
            "those apart (init --group)."
        )
