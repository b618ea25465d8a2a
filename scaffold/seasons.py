"""Finds the season of some series: the number of steps after which they repeat."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock.data.cells import Floats
from oarlock.data.encoders.numbers import DAY
from oarlock.data.forecast.clock import HOUR, WEEK, Step
from oarlock.proto.trainer_config_pb2 import ForecastConfig

_LONGEST = 400
_MOST_STEPS = 5000  # of each series, the latest
_NEARLY_AS_STRONG = 0.75  # a season, beside its multiples


def _autocorrelations(series: Sequence[Floats], lags: int) -> Floats:
    """The mean over the series, for the lags from 0. A gap counts as the mean."""
    sums = np.zeros(lags)
    for each in series:
        size = 2 * max(len(each), lags)
        own = np.fft.irfft(abs(np.fft.rfft(np.nan_to_num(each), size)) ** 2, size)[:lags]
        sums += own / own[0] * len(each) if own[0] > 0 else 0
    return sums / (sums[0] or 1)


def _without_trend(values: Floats) -> Floats:
    steps = np.flatnonzero(~np.isnan(values))
    line = np.polyfit(steps, values[steps], 1)
    return np.asarray(values - np.polyval(line, np.arange(len(values))))


def _by_calendar(config: ForecastConfig, step: Step) -> list[int]:
    """The seasons that series with this step usually have, the shortest first."""
    if step.unit == "months":
        return [round(12 / step.size)]
    if step.unit != "seconds":
        return []
    open_hours = len(config.hours) * HOUR or DAY
    day = round(open_hours / step.size) if step.size < DAY else DAY / step.size
    year = [round(52 * WEEK / step.size)] if step.size >= WEEK else []
    return [
        round(each) for each in (day, day * (len(config.weekdays) or 7), *year) if each % 1 == 0
    ]


def season_of(series: Sequence[Floats], config: ForecastConfig, step: Step) -> int:
    """The season of some series on their grids, with NaN for a gap; 1 if they show none."""
    usable = [each[-_MOST_STEPS:] for each in series if (~np.isnan(each[-_MOST_STEPS:])).sum() > 4]
    if not usable:
        return 1
    lags = min(int(np.median(list(map(len, usable)))) * 3 // 5, 4 * _LONGEST) + 2
    changes = [np.diff(each) for each in usable]
    of_changes = _autocorrelations([each - np.mean(np.nan_to_num(each)) for each in changes], lags)
    of_levels = _autocorrelations(list(map(_without_trend, usable)), lags)
    # How far the levels' correlation has come back from its dip, where it is positive.
    rebounds = np.where(of_levels > 0, of_levels - np.minimum.accumulate(of_levels), 0)
    chance = 1 / np.sqrt(sum(map(len, usable)))

    def peak(values: Floats, least: float) -> int | None:
        """The first peak that is nearly as high as any, among those with three whole cycles."""
        found = [
            lag
            for lag in range(2, min(lags * 5 // 9, _LONGEST, lags - 2) + 1)
            if values[lag] >= max(least, values[lag - 1], values[lag + 1])
        ]
        best = max((values[lag] for lag in found), default=0)
        return next((lag for lag in found if values[lag] >= _NEARLY_AS_STRONG * best), None)

    for lag in (each for each in _by_calendar(config, step) if 1 < each < lags - 1):
        is_peak = of_changes[lag] >= max(0.08, 2 * chance, *of_changes[[lag - 1, lag + 1]])
        if is_peak or rebounds[lag] >= max(0.15, 2 * chance):
            return lag
    by_levels = peak(rebounds, 0.7) if step.size < DAY or not step.is_of_dates else None
    return peak(of_changes, max(0.25, 4 * chance)) or by_levels or 1
