"""Series of numbers: one in each cell, or a window over the rows before."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
import numpy.typing as npt

from oarlock.data.cells import Floats
from oarlock.data.dataset import Stored
from oarlock.data.encoders.base import Encoder, EntryError, Role
from oarlock.data.encoders.numbers import TOO_FAR, Number, times
from oarlock.data.encoders.scaling import ColumnScales, Moments, inherit_scale, without_leaps
from oarlock.data.spelling import column_key, value_key
from oarlock.data.table import Chunk
from oarlock.errors import DataError
from oarlock.proto import ColumnConfig, DataConfig
from oarlock.values.ragged import Ragged
from oarlock.values.spec import Spec

_LONGEST_WINDOW = 100_000
_LONG_GAP = 5  # usual steps; a weekend with a holiday is shorter


class Series(Encoder):
    """A sequence of numbers in each cell, standardized by channel."""

    takes_several = True
    _channels = 0

    @functools.cached_property
    def _moments(self) -> Moments:
        return Moments()

    def _values(self, chunk: Chunk) -> tuple[Floats, list[int]]:
        found = []
        self._channels = self._channels or len(self.entry.fitted)
        for row, cells in enumerate(zip(*map(chunk.series, self.columns), strict=True)):
            if len(lengths := {len(cell) for cell in cells}) > 1:
                raise DataError(
                    f"{chunk.place(row)}: the channels of this series have {min(lengths)} to "
                    f"{max(lengths)} steps. Fill them out with NaN."
                )
            steps = np.hstack(cells)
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
        self._moments.write(self.entry, with_range=not self.role.is_scored)

    def spec(self) -> Spec:
        flags = 0 if self.role.is_target else sum(fit.has_missing for fit in self.entry.fitted)
        return Spec((len(self.entry.fitted) + flags,), sequence=True)

    def encode(self, chunk: Chunk) -> Stored:
        values, lengths = self._values(chunk)
        owners = np.repeat(np.arange(len(chunk)), lengths)

        def warn(kind: str, places: npt.NDArray[np.bool_], problem: str) -> None:
            rows = np.isin(np.arange(len(chunk)), owners[places.any(1)])
            chunk.warn(kind, self.columns[0], rows, problem)

        scaling = ColumnScales(self.entry)
        unflagged = ~scaling.had_gaps | self.role.is_target
        warn("missing", np.isnan(values) & unflagged, "has gaps. The mean stands in for them.")
        far = "has steps far outside the training data. Nearer values stand in for them."
        warn("far", scaling.is_far(values), far)
        if chunk.table.options.is_unlabelled and not self.role.is_scored:
            beyond = owners[scaling.is_beyond_reach(values).any(1)]
            if len(beyond):
                raise DataError(chunk.about(int(beyond[0]), self.columns[0], TOO_FAR))
        return Ragged(
            scaling.standardized(values, not self.role.is_target), np.array(lengths, np.int64)
        )

    def blanks(self, chunk: Chunk) -> npt.NDArray[np.bool_]:
        return np.zeros(len(chunk), bool)

    def features(self) -> Sequence[Hashable]:
        fits = self.entry.fitted
        is_named = len(self.columns) == len(fits)
        names = list(map(column_key, self.columns) if is_named else map(str, range(len(fits))))
        flags = [
            (name, "missing") for name, fit in zip(names, fits, strict=True) if fit.has_missing
        ]
        return names if self.role.is_target else [*names, *flags]

    def inherit(self, earlier: Sequence[ColumnConfig]) -> Sequence[str]:
        pairs = zip(self.entry.fitted, self._same_layer(earlier).fitted, strict=False)
        are_kept = [inherit_scale(fit, old) for fit, old in pairs]
        return [] if all(are_kept) else [f"the scale of {self.columns[0]!r}"]


class LagWindow(Number):
    """The rows before each row, for a forecast.

    A gap takes the value before it, and a short history repeats its first row.
    """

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
        """Whether it is fitted. With another model's scaling, it still needs its file's end."""
        return super().is_fitted and bool(self.data.column_names)

    def _is_bounded(self) -> bool:
        """Whether to clip its values. The forecast series may grow past all that training saw."""
        return self._columns_of("number").isdisjoint(self.columns)

    def features(self) -> Sequence[Hashable]:
        names = list(map(column_key, self.columns))
        lags = range(self._reach, self.entry.horizon - 1, -1)
        return names if self.role.is_sequence else [(name, lag) for lag in lags for name in names]

    def owners(self) -> Sequence[str]:
        if self.role.is_sequence:
            return [", ".join(self.columns)]
        return list(self.columns) * self.entry.window

    def finish(self) -> None:
        if not self.entry.fitted:
            super().finish()
            spans = self._moments.highest - self._moments.lowest
            for fit, span in zip(self.entry.fitted, spans, strict=True):
                if span > 0 and not fit.HasField("lowest"):
                    fit.span = span
        is_one = list(self._last_times) == [""] and len(self._last_times[""]) > 1
        self.entry.recent_times[:] = self._last_times[""][-16:] if is_one else []
        for position, fit in enumerate(self.entry.fitted):
            fit.recent[:] = self._before[""][:, position] if is_one else []
        self._before = {}
        self._last_times = {}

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
            chunk.warn(
                "gap",
                self.data.time_column,
                np.isin(np.arange(len(chunk)), np.array(rows)[np.isin(own, late)]),
                "comes long after the row before, and a window takes them for neighbours.",
            )
        self._last_times[group] = known[-16:]

    def follow(self, chunk: Chunk) -> Floats:
        """The next rows' windows, as [rows, window, columns], with NaN for no history."""
        values = self.values(chunk)
        if self.is_fitted:
            self._warn_of_far(chunk, values)
            self._require_reach(chunk, values)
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
            chunk.table.warnings.add(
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
        held = without_leaps(windows, self.entry.fitted)
        if (leaps := (abs(held - windows) > 0).any((1, 2))).any():
            chunk.table.warnings.add(
                ("leap", self.columns[0]),
                f"{chunk.place(int(leaps.argmax()))}: a value that this row is predicted from "
                "leaps far outside the training data, so a nearer one stands in for it.",
                int(leaps.sum()),
            )
        steps = self._scaling.standardized(held.reshape(-1, len(self.columns)), flags=False)
        if self.role.is_sequence:
            return Ragged(steps, np.full(len(chunk), self.entry.window))
        return steps.reshape(len(chunk), -1)
