"""Holds one gradient to finite differences, and a float32 one to the float64 one."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oarlock.kernels.types import Array

TOLERANCE = 1e-6
FAST_TOLERANCE = 1e-4
_RANDOM_DIRECTIONS = 3
_SMALLEST_RETRY = 1e-8  # below this, round-off would hide a wrong gradient
_ROUND_OFF = 16 * float(np.finfo(np.float64).eps)  # of a cost, as a share of its terms' sizes
_FAST_ROUND_OFF = 1e-6  # of a float32 gradient, as a share of all the gradients' norm
_PLAIN_ERRORS = 8  # how many times the error of plain float32 arithmetic is still round-off
_FLUSHED = 1e-30  # the fast kernels flush denormals, and so lose what is this small


class Finding(NamedTuple):
    """Relative errors, each scaled so that round-off alone stays within its tolerance."""

    norm: float
    error: float
    fast_error: float

    @property
    def passed(self) -> bool:
        return self.error <= TOLERANCE and self.fast_error <= FAST_TOLERANCE


def norm(array: Array) -> float:
    return math.sqrt(np.square(array, dtype=np.float64).sum())


def _relative(difference: float, size: float, floor: float, tolerance: float) -> float:
    if not math.isfinite(difference + floor):
        return math.inf
    return difference and difference / (size + floor / tolerance)


def difference_error(
    cost: Callable[[], float],
    cost_scale: float,
    value: Array,
    gradient: Array,
    step: float,
    rng: np.random.Generator,
) -> float:
    """The worst error over a few directions. `cost` reads `value`, which is moved and put back."""
    if not np.isfinite(gradient).all():
        return math.inf
    start = value.copy()

    def error(direction: Array, step: float) -> float:
        value[...] = start + step * direction
        above = cost()
        value[...] = start - step * direction
        measured = (above - cost()) / (2 * step)
        claimed = float((gradient * direction).sum())
        size = max(abs(measured), abs(claimed))
        floor = _ROUND_OFF * cost_scale / step
        return _relative(abs(measured - claimed), size, floor, TOLERANCE)

    # The gradient's own direction shows a wrong scale best, and random ones show what it misses.
    directions = [gradient, *rng.standard_normal((_RANDOM_DIRECTIONS, *value.shape))]
    worst = 0.0
    for direction in directions:
        if length := norm(direction):
            errors = [error(direction / length, step)]
            smaller = step / 10
            # A smaller step may stay clear of a kink.
            while errors[-1] > TOLERANCE and smaller > _SMALLEST_RETRY / 2:
                errors.append(error(direction / length, smaller))
                smaller /= 10
            worst = max(worst, min(errors))
    value[...] = start
    return worst


def fast_error(exact: Array, fast: Array, plain: Array, all_norm: float) -> float:
    """The relative error of a float32 result.

    `plain` is the reference's result in float32. Its error shows how much the problem itself
    magnifies rounding, as a saturated tanh does.
    """
    floor = _FAST_ROUND_OFF * all_norm + _PLAIN_ERRORS * norm(plain - exact) + _FLUSHED
    return _relative(norm(fast - exact), norm(exact), floor, FAST_TOLERANCE)
