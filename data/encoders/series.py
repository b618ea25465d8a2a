"""Series of numbers: one in each cell, or a window over the rows before."""

from __future__ import annotations

import functools
import re
from collections import defaultdict

import numpy as np
import numpy.typing as npt

from oarlock.data.cells.names import value_key
from oarlock.data.dataset import Stored
from oarlock.data.encoders.base import Encoder, EntryError, Moments, Role, standardized
from oarlock.data.encoders.numbers import Number, times
from oarlock.data.table import Chunk, Floats
from oarlock.errors import DataError
from oarlock.proto import ColumnConfig, DataConfig
from oarlock.ragged import Ragged
from oarlock.spec import Spec

_LONGEST_WINDOW = 100_000
_NO_VALUE = re.compile(r"\?|#?n/?a\b|null|none", re.IGNORECASE)
_LONG_GAP = 5  # usual steps; a weekend with a holiday is shorter


def steps_of(cell: object) -> Floats:
    """[steps, channels]. Raises ValueError or TypeError."""
    if isinstance(cell, str):
        cell = re.findall(r"[^\s,;\[\]()]+", _NO_VALUE.sub("nan", cell))
    steps = np.array(cell, np.float64)
    if steps.ndim not in (1, 2) or np.isinf(steps).any():
        raise ValueError("not a series")
    return steps[:, None] if steps.ndim == 1 else steps


class Series(Encoder):
    takes_several = True
    _channels = 0

    @functools.cached_property
    def _moments(self) -> Moments:
        return Moments()

    def _values(self, chunk: Chunk) -> tuple[Floats, list[int]]:
        found, self._channels = [], self._channels or len(self.entry.fitted)
        for row, cells in enumerate(zip(*map(chunk.cells, self.columns), strict=True)):
            try:
                steps = np.hstack([steps_of(cell) for cell in cells])
            except (ValueError, TypeError):
                problem = "is not a list of numbers, with as many steps in each channel."
                raise DataError(chunk.about(row, self.columns[0], problem)) from None
            self._channels = self._channels or (steps.shape[1] if len(steps) else 0)
            if len(steps) and steps.shape[1] != self._channels:
                raise DataError(
                    f"{chunk.place(row)}: this series has {steps.shape[1]} channels, and the "
                    f"others have {self._channels}."
                )
            found.append(steps)
        filled = [steps for steps in found if len(steps)] or [np.zeros((0, self._channels or 1))]
        return np.concatenate(filled), list(map(len, found))

    def observe(self, chunk: Chunk) -> None:
        self._moments.add(self._values(chunk)[0])

    def finish(self) -> None:
        self._moments.write(self.entry)

    def spec(self) -> Spec:
        flags = 0 if self.role.is_target else sum(fit.has_missing for fit in self.entry.fitted)
        return Spec((len(self.entry.fitted) + flags,), sequence=True)

    def encode(self, chunk: Chunk) -> Stored:
        values, lengths = self._values(chunk)
        for channel, fit in enumerate(self.entry.fitted):
            if (self.role.is_target or not fit.has_missing) and (
                gaps := np.isnan(values[:, channel])
            ).any():
                rows = np.isin(
                    np.arange(len(chunk)), np.repeat(np.arange(len(chunk)), lengths)[gaps]
                )
                chunk.note(
                    "missing", self.columns[0], rows, "has gaps. The mean stands in for them."
                )
        return Ragged(
            standardized(values, self.entry, not self.role.is_target), np.array(lengths, np.int64)
        )

    def blanks(self, chunk: Chunk) -> npt.NDArray[np.bool_]:
        return np.zeros(len(chunk), bool)


class Window(Number):
    """A gap takes the value before it, and a short history repeats its first row."""

    fields = ("log", "scale", "window", "horizon")
    reads_neighbours = True

    def __init__(self, entry: ColumnConfig, role: Role, data: DataConfig) -> None:
        super().__init__(entry, role, data)
        for key in ("window", "horizon"):
            if not 1 <= getattr(entry, key) <= _LONGEST_WINDOW:
                raise EntryError(f"{key} is a number of rows, from 1 to {_LONGEST_WINDOW:,}.", key)
        self._reach = entry.window + entry.horizon - 1
        self._before: dict[str, Floats] = {}  # by group, the last rows so far
        self._last_times: dict[str, Floats] = {}
        self.has_history = np.zeros(0, bool)  # for each row of the last chunk
        self.latest = np.zeros((0, len(entry.column)))  # the newest row of each of its windows

    def spec(self) -> Spec:
        if self.role.is_sequence:
            return Spec((len(self.columns),), sequence=True)
        return Spec((self.entry.window * len(self.columns),))

    @property
    def is_fitted(self) -> bool:
        """One that takes over another model's scaling still needs the end of its own file."""
        return super().is_fitted and bool(self.data.column_names)

    def finish(self) -> None:
        if not self.entry.fitted:
            super().finish()
        is_one = list(self._last_times) == [""] and len(self._last_times[""]) > 1
        self.entry.recent_times[:] = self._last_times[""][-16:] if is_one else []
        for position, fit in enumerate(self.entry.fitted):
            fit.recent[:] = self._before[""][:, position] if is_one else []
        self._before, self._last_times = {}, {}

    def _groups(self, chunk: Chunk) -> dict[str, list[int]]:
        groups = defaultdict(list)
        names = chunk.texts(self.data.group_column) if self.data.group_column else [""] * len(chunk)
        for row, name in enumerate(names):
            groups[name and value_key(name)].append(row)
        return groups

    def _start(self, first_time: float) -> Floats:
        """The end of the training file, if this one goes on from there."""
        known = np.array(self.entry.recent_times)
        if len(known) and 0 < first_time - known[-1] <= 2 * np.diff(known).max():
            return np.array([list(fit.recent) for fit in self.entry.fitted]).T
        return np.zeros((0, len(self.columns)))

    def _require_order(self, chunk: Chunk, group: str, rows: list[int], own: Floats) -> None:
        before = self._last_times.get(group, np.zeros(0))
        known = np.concatenate([before, own[~np.isnan(own)]])
        if (back := np.diff(known) <= 0).any():
            row = np.array(rows)[~np.isnan(own)][int(back.argmax()) + 1 - len(before)]
            problem = (
                "is not later than the row before. Sort the rows, oldest first; if they are of "
                "several series, name the column that tells those apart (init --group)."
            )
            raise DataError(chunk.about(int(row), self.data.time_column, problem))
        if len(steps := np.diff(known)) > 2:
            late = known[1:][steps > _LONG_GAP * np.median(steps)]
            chunk.note(
                "gap",
                self.data.time_column,
                np.isin(np.arange(len(chunk)), np.array(rows)[np.isin(own, late)]),
                "comes long after the row before, and a window takes them for neighbours.",
            )
        self._last_times[group] = known[-16:]

    def follow(self, chunk: Chunk) -> Floats:
        """[rows, window, columns], with NaN where there is no history."""
        values = self._values(chunk)
        moments = (
            times(chunk, self.data.time_column)
            if self.data.time_column
            else np.full(len(chunk), np.nan)
        )
        windows = np.empty((len(chunk), self.entry.window, len(self.columns)))
        stale = np.zeros(len(chunk), bool)
        for group, rows in self._groups(chunk).items():
            before = self._before[group] if group in self._before else self._start(moments[rows[0]])
            self._require_order(chunk, group, rows, moments[rows])
            series = np.concatenate([before, values[rows]])
            newest_known = np.maximum.accumulate(
                np.arange(len(series))[:, None] * ~np.isnan(series)
            )
            is_gap = np.isnan(series).all(1)
            series = np.take_along_axis(series, newest_known, 0)
            places = (
                np.arange(len(before), len(series))[:, None]
                - self._reach
                + np.arange(self.entry.window)
            )
            windows[rows] = np.where(places[:, -1:, None] < 0, np.nan, series[places.clip(0)])
            stale[rows] = (places[:, -1] >= 0) & is_gap[places[:, -1].clip(0)]
            self._before[group] = series[-self._reach :]
        if stale.any():
            chunk.table.notes.add(
                ("missing", self.columns[0]),
                f"{chunk.place(int(stale.argmax()))}: the newest {self.columns[0]!r} that this row "
                "is predicted from is missing, and an earlier one stands in. To look further "
                "ahead, train with a longer horizon.",
                int(stale.sum()),
            )
        return windows

    def encode(self, chunk: Chunk) -> Stored:
        windows = self.follow(chunk)
        self.latest = windows[:, -1]
        self.has_history = np.asarray(~np.isnan(self.latest).all(1))
        steps = standardized(windows.reshape(-1, len(self.columns)), self.entry, flags=False)
        if self.role.is_sequence:
            return Ragged(steps, np.full(len(chunk), self.entry.window))
        return steps.reshape(len(chunk), -1)
