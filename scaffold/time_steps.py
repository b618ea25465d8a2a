"""Finds the step between the times of some series, and the days and hours that they have."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock.data.cells import Floats
from oarlock.data.encoders.numbers import DAY, YEAR
from oarlock.data.forecast.clock import HOUR, WEEK, WEEKDAYS, Step, hour_of, month_of, weekday_of
from oarlock.proto.trainer_config_pb2 import ForecastConfig

_ROUND_SECONDS = (1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1200, 1800, HOUR, DAY, WEEK)
_JITTER = 0.2  # of a step: how far from its place on the grid a time may be
_LEAST_REGULAR = 0.9  # the share of the gaps between rows that must be whole steps
_LEAST_FILLED = 0.1  # the share of the steps that must have a row
_FEWEST_WEEKS = 3  # in which a day must have had no row, to be one that has none


def _gaps(series: Sequence[Floats]) -> Floats:
    gaps = np.concatenate([np.diff(each) for each in series])
    return np.asarray(gaps[gaps > 0])


def _fits(gaps: Floats, size: float) -> bool:
    steps = gaps / size
    are_whole = (abs(steps - np.rint(steps)) <= _JITTER) & (steps > 1 / 2)
    return bool(are_whole.mean() >= _LEAST_REGULAR and (steps < 1 / 2).mean() < 0.02)


def _size(gaps: Floats, round_sizes: Sequence[float]) -> float | None:
    """The longest step of which nearly all the gaps are a whole number."""
    usual = np.median(gaps[gaps <= 1.5 * np.quantile(gaps, 0.1, method="lower")])
    near = [each for each in round_sizes if abs(each - usual) <= 0.05 * each]
    size = float(f"{near[0] if near else usual:.9g}")
    return size if _fits(gaps, size) and size >= _LEAST_FILLED * np.median(gaps) else None


def step_of(series: Sequence[Floats], are_dates: bool) -> Step:
    """The step of some series' times, each in order. It is a row, if they follow no grid."""
    gaps = _gaps(series)
    if not len(gaps):
        return Step("row")
    if are_dates and np.quantile(gaps, 0.1) >= 26 * DAY:
        is_weekly = not (gaps % WEEK).any() and len(set(gaps)) == 1
        months = _gaps([month_of(each).astype(float) for each in series])
        if not is_weekly and len(months) == len(gaps) and (size := _size(months, ())):
            return Step("months", round(size))
    size = _size(gaps, _ROUND_SECONDS if are_dates else ())
    return Step("seconds" if are_dates else "number", size) if size else Step("row")


def add_calendar(config: ForecastConfig, series: Sequence[Floats], step: Step) -> None:
    """Gives a forecast the days and the hours that have rows, and the cycles that it can learn."""
    if not step.is_of_dates:
        return
    times = np.unique(np.concatenate(series))
    span = np.ptp(times)
    size = step.size if step.unit == "seconds" else step.size * YEAR / 12
    if step.unit == "seconds" and size >= 1 and not DAY % size and span >= _FEWEST_WEEKS * WEEK:
        if len(days := np.unique(weekday_of(times))) < len(WEEKDAYS):
            config.weekdays[:] = [WEEKDAYS[day] for day in days]
        if size <= HOUR and len(hours := np.unique(hour_of(times))) < 24:
            config.hours[:] = hours.tolist()
    cycles = {"year": YEAR, "week": WEEK, "day": DAY}
    config.calendar[:] = [
        name for name, length in cycles.items() if 2 * size <= length and span >= 1.9 * length
    ]
