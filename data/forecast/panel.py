"""All the series on their grids, one after another, with their gaps filled from the past alone."""

from __future__ import annotations

import logging
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from oarlock.data.cells import Floats
from oarlock.data.dataset import Indexes
from oarlock.data.encoders.numbers import calendar_features
from oarlock.data.forecast.history import History, TimeSeries
from oarlock.errors import DataError

_MOST_CROWDED = 0.05  # the share of a series' rows that may share a step with another
_MOST_STEPS_FOR_A_ROW, _SPARE_STEPS = 50, 10_000
_log = logging.getLogger(__name__)


class _Grid(NamedTuple):
    """One series, with a row for each step."""

    times: Floats
    values: Floats
    known: Any  # float32
    past: Any
    has_row: npt.NDArray[np.bool_]


def _carried_on(values: Floats) -> Floats:
    """The values, with each gap filled by the last before it. Those at the start stay."""
    newest = np.arange(len(values))[:, None] * ~np.isnan(values)
    return np.take_along_axis(values, np.maximum.accumulate(newest), 0)


def _filled(values: Floats, season: int) -> Floats:
    """The values, with each gap filled from a season before, or else by the last before it."""
    earlier = np.full_like(values, np.nan)
    earlier[season:] = values[:-season]
    return _carried_on(np.where(np.isnan(values), earlier, values))


def naive_error(values: Floats, season: int) -> Floats:
    """For each column, the mean error of repeating the value a season before: MASE's unit.

    Where that is nothing, it is the error of repeating the last value, and else NaN.
    """
    found = np.full(values.shape[1], np.nan)
    for lag in (1, season):
        errors = abs(values[lag:] - values[:-lag])
        own = np.nansum(errors, 0) / np.maximum((~np.isnan(errors)).sum(0), 1)
        found = np.where(own > 0, own, found)
    return found


class Panel:
    """Arrays with a row for each step of each series. Each has `extra` steps past its last row.

    `starts` and `ends` are each series' first step, and the one after its last value.
    """

    def __init__(self, history: History, extra: int) -> None:
        layout = self.layout = history.layout
        self.history = history
        self.leaps: list[tuple[str, float]] = []  # each series that has one, with its first's time
        self.series = list(history.series.values())
        positions = [self._positions(each) for each in self.series]
        grids = [self._grid(*each, extra) for each in zip(self.series, positions, strict=True)]
        lengths = np.array([len(each.times) for each in grids])
        self.offsets: Indexes = np.cumsum(lengths) - lengths
        self.owners = np.repeat(np.arange(len(grids)), lengths)
        self.steps = [own + offset for own, offset in zip(positions, self.offsets, strict=True)]
        self.times, self.values, _, _, self.has_row = map(np.concatenate, zip(*grids, strict=True))
        self.has_value = ~np.isnan(self.values).all(1)
        observed = [np.flatnonzero(~np.isnan(each.values).all(1)) for each in grids]
        self.starts = self.offsets + [own[0] if len(own) else 0 for own in observed]
        self.ends = self.offsets + [own[-1] + 1 if len(own) else 0 for own in observed]
        held = list(map(self._without_leaps, self.series, grids))
        self.filled = np.concatenate([_filled(each, layout.season) for each in held])
        self.known = np.nan_to_num(np.concatenate([_carried_on(each.known) for each in grids]))
        self.past = np.nan_to_num(np.concatenate([_carried_on(each.past) for each in grids]))
        self.known_before = np.cumsum(self.known, 0, float) - self.known  # the sum of earlier rows
        self.calendar = calendar_features(self.times[:, None], layout.config.calendar)
        self._describe(grids)

    @property
    def first_rows(self) -> Indexes:
        """The step of each series' first row in the file, after any that are remembered."""
        pairs = zip(self.steps, self.series, strict=True)
        return np.array([steps[series.rows >= 0][0] for steps, series in pairs])

    def _describe(self, grids: list[_Grid]) -> None:
        """Finds each series' scale and its floor, for each target."""
        scales, floors = [], []
        for series, grid in zip(self.series, grids, strict=True):
            own = naive_error(grid.values, self.layout.season)
            trained = own if series.scales is None else series.scales
            scales.append(np.where(np.isnan(trained), own, trained))
            was_negative = series.ranges is not None and series.ranges[0] < 0
            floors.append(np.where((grid.values < 0).any(0) | was_negative, -np.inf, 0))
        self.scales = np.array(scales)
        self.floors = np.array(floors)

    def _without_leaps(self, series: TimeSeries, grid: _Grid) -> Floats:
        """The values to forecast from. A series may leave its training range, but not leap.

        A step's distance from the middle of that range is held to its width, plus twice the
        median distance of the three steps before.
        """
        if series.ranges is None:
            return grid.values
        middles, widths = series.ranges.mean(0), np.ptp(series.ranges, axis=0)
        distances = _carried_on(abs(grid.values - middles))
        before = np.median(
            [distances[(np.arange(len(distances)) - n).clip(0)] for n in (1, 2, 3)], 0
        )
        reaches = np.where(widths > 0, widths + 2 * before, np.inf)
        if not (leaps := distances > reaches).any():
            return grid.values
        self.leaps.append((series.title, grid.times[leaps.any(1).argmax()]))
        return np.where(leaps, grid.values.clip(middles - reaches, middles + reaches), grid.values)

    def _refuse(self, series: TimeSeries, row: int, problem: str) -> DataError:
        (time,) = self.history.spelled(series.times[row : row + 1])
        place = self.history.place(int(series.rows[row]))
        return DataError(f"{place}: the time {time!r} {problem}")

    def _positions(self, series: TimeSeries) -> Indexes:
        """The step of each of a series' rows, which must suit the clock."""
        clock = self.layout.clock
        if not (is_open := clock.is_open(series.times)).all():
            problem = (
                "is on a day or in an hour that the model has no step for. Remove the row, or "
                "change data.forecast.weekdays or hours."
            )
            raise self._refuse(series, int(is_open.argmin()), problem)
        positions = clock.positions(series.times)
        gaps = np.diff(positions)
        is_crowded = (gaps == 0) & (np.diff(series.times) > 0)
        if is_crowded.sum() > _MOST_CROWDED * len(positions):
            problem = (
                f"is less than the model's step, {clock.step}, after the one before. Give one row "
                "for each step."
            )
            raise self._refuse(series, int(is_crowded.argmax()) + 1, problem)
        if positions[-1] > _MOST_STEPS_FOR_A_ROW * len(positions) + _SPARE_STEPS:
            problem = f"is {gaps.max():,} steps after the one before it. Correct one of the two."
            raise self._refuse(series, int(gaps.argmax()) + 1, problem)
        return positions

    def _grid(self, series: TimeSeries, positions: Indexes, extra: int) -> _Grid:
        count = positions[-1] + 1 + extra

        def on_grid(rows: Floats) -> Floats:
            """The mean of each step's rows."""
            sums, counts = np.zeros((2, count, rows.shape[1]))
            np.add.at(sums, positions, np.nan_to_num(rows))
            np.add.at(counts, positions, ~np.isnan(rows))
            return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)

        known, past = (on_grid(each).astype(np.float32) for each in (series.known, series.past))
        times = self.layout.clock.times(series.times, count)
        has_row = np.bincount(positions, minlength=count) > 0
        return _Grid(times, on_grid(series.values), known, past, has_row)

    def _where(self, title: str, time: float) -> str:
        (text,) = self.history.spelled(np.array([time]))
        at = f"at {text!r}" if self.layout.data.time_column else f"in row {time + 1:.0f}"
        return f"{at} of {title!r}" if title else at

    def warn_of_leaps(self) -> None:
        if self.leaps:
            _log.warning(
                "the value %s leaps far outside the training data, so a nearer one stands in for "
                "it. (%d series in all)",
                *(self._where(*self.leaps[0]), len(self.leaps)),
            )

    def warn_of_gaps(self) -> None:
        """Says how many of the steps that a file's series span have no value."""
        steps = np.arange(len(self.times))
        is_within = (steps >= self.first_rows[self.owners]) & (steps < self.ends[self.owners])
        gaps = np.flatnonzero(is_within & ~self.has_value)
        if len(gaps):
            _log.warning(
                "%s of %s steps have no value, the first %s. They count as unknown, not as 0.",
                f"{len(gaps):,}",
                f"{is_within.sum():,}",
                self._where(self.series[self.owners[gaps[0]]].title, self.times[gaps[0]]),
            )
