"""Scaling columns of numbers: their statistics, their bounds, and an earlier model's scale."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from oarlock.data.cells import Floats
from oarlock.proto import ColumnConfig
from oarlock.proto.trainer_config_pb2 import ColumnFit

_MARGIN = 0.5  # of the training range: how far past either end a network may extrapolate
_FARTHEST = 1000  # spreads from the mean, for an input with no range to be held within
# An earlier scale suits data that it makes neither larger nor narrower than this.
_LARGEST_SIZE, _SMALLEST_SPREAD = 3, 0.2
_SMALLEST_PART = 0.12  # the same, for data that is a part of the earlier range
_SMALLEST_FORECAST = 0.5  # what was learned of a series' changes holds on any scale


class Moments:
    """The mean and the standard deviation of each column, of the values that are not missing."""

    def __init__(self) -> None:
        self.rows = 0
        self._count: Any = 0
        self._mean: Any = 0.0
        self._squares: Any = 0.0
        self.lowest: Any = np.inf
        self.highest: Any = -np.inf

    def add(self, values: Floats) -> None:
        known = ~np.isnan(values)
        count = known.sum(0)
        mean = np.where(known, values, 0).sum(0) / np.maximum(count, 1)
        gap = mean - self._mean
        weight = count / np.maximum(self._count + count, 1)
        self._squares += (
            np.square(np.where(known, values - mean, 0)).sum(0) + gap**2 * self._count * weight
        )
        self._mean = self._mean + gap * weight
        self._count = self._count + count
        self.rows = self.rows + len(values)
        self.lowest = np.minimum(
            self.lowest, np.where(known, values, np.inf).min(0, initial=np.inf)
        )
        self.highest = np.maximum(
            self.highest, np.where(known, values, -np.inf).max(0, initial=-np.inf)
        )

    def write(self, entry: ColumnConfig, with_range: bool) -> None:
        """Adds a fit for each column. One that has a range is bounded by it."""
        spreads = np.sqrt(self._squares / np.maximum(self._count, 1))
        for mean, spread, count, lowest, highest in zip(
            self._mean, spreads, self._count, self.lowest, self.highest, strict=True
        ):
            fit = entry.fitted.add(mean=mean, spread=spread if lowest < highest else 1)
            if count < self.rows:
                fit.has_missing = True
            if with_range:
                fit.lowest = lowest if count else mean
                fit.highest = highest if count else mean


def bounds(fits: Sequence[ColumnFit]) -> tuple[Floats, Floats]:
    """The least and the most that each column is read as."""
    lowest = np.array([fit.lowest if fit.HasField("lowest") else -np.inf for fit in fits])
    highest = np.array([fit.highest if fit.HasField("highest") else np.inf for fit in fits])
    margin = _MARGIN * (highest - lowest)
    return lowest - margin, highest + margin


class ColumnScales:
    """The fits of an entry's columns as arrays, to apply to values of the shape [rows, columns]."""

    def __init__(self, entry: ColumnConfig) -> None:
        fits = entry.fitted
        self._least, self._most = bounds(fits)
        self._means = np.array([fit.mean for fit in fits])
        self._spreads = np.array([fit.spread for fit in fits])
        is_bounded = [fit.HasField("lowest") for fit in fits]
        self._reach = np.where(is_bounded, np.inf, _FARTHEST * self._spreads)
        self._soft_clip = entry.soft_clip
        self.had_gaps = np.array([fit.has_missing for fit in fits], bool)

    def is_far(self, values: Floats) -> npt.NDArray[np.bool_]:
        """Where the values are beyond their columns' bounds."""
        return (values < self._least) | (values > self._most)

    def is_beyond_reach(self, values: Floats) -> npt.NDArray[np.bool_]:
        """Where a column that has no bounds is too far from its mean to predict from."""
        return np.asarray(abs(values - self._means) > self._reach)

    def standardized(self, values: Floats, flags: bool) -> npt.NDArray[np.float32]:
        """The values within their bounds, less the mean and over the spread.

        What is missing becomes the mean. `flags` adds a column for each that had gaps.
        """
        scaled = (values.clip(self._least, self._most) - self._means) / self._spreads
        if self._soft_clip:
            scaled /= np.hypot(1, scaled / self._soft_clip)
        gaps = np.isnan(values)
        filled = np.where(gaps, 0, scaled).clip(-1e30, 1e30)
        return np.concatenate([filled, gaps[:, self.had_gaps & flags]], 1, dtype=np.float32)


def without_leaps(windows: Floats, fits: Sequence[ColumnFit]) -> Floats:
    """Windows [rows, steps, columns] of a series that may leave its training range by degrees.

    A step is no farther from the mean than the range's width, plus twice the step before it.
    """
    means = np.array([fit.mean for fit in fits])
    spans = np.array([fit.span or np.inf for fit in fits])
    distances = np.nan_to_num(abs(windows - means))
    if (distances <= spans).all():
        return windows
    held = windows.copy()
    before = np.median(distances, 1)
    for step in range(windows.shape[1]):
        reach = spans + 2 * before
        held[:, step] = held[:, step].clip(means - reach, means + reach)
        before = np.minimum(distances[:, step], reach)
    return held


def inherit_scale(fit: ColumnFit, earlier: ColumnFit, is_forecast: bool = False) -> bool:
    """Takes an earlier model's scale, which its weights go with, if that suits the new data.

    Returns whether it does. Data in other units, or at another level, keeps its own.
    """
    if earlier.has_missing:
        fit.has_missing = True
    has_range = fit.HasField("lowest")
    is_constant = has_range and fit.lowest == fit.highest
    spread = 0 if is_constant else fit.spread / earlier.spread
    size = math.hypot((fit.mean - earlier.mean) / earlier.spread, spread)
    # A change of unit shrinks the mean as much as the spread.
    is_in_other_unit = abs(fit.mean - spread * earlier.mean) < fit.spread
    smallest = _SMALLEST_SPREAD if is_in_other_unit else _SMALLEST_PART
    if is_forecast:
        smallest = _SMALLEST_FORECAST
    if fit.unit != earlier.unit or size > _LARGEST_SIZE or 0 < spread < smallest:
        return False
    if earlier.span:
        fit.span = max(fit.span, earlier.span)
    fit.mean = earlier.mean
    fit.spread = earlier.spread
    if has_range and earlier.HasField("lowest"):
        fit.lowest = min(fit.lowest, earlier.lowest)
        fit.highest = max(fit.highest, earlier.highest)
    elif has_range:  # the earlier model kept no range, and its data had about this one
        fit.lowest = min(fit.lowest, earlier.mean - 2 * earlier.spread)
        fit.highest = max(fit.highest, earlier.mean + 2 * earlier.spread)
    return True
