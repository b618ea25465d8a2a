"""Optimizer steps.

A rule gets the gradient, its slots and its three settings. It updates the slots, and returns the
direction that the rate multiplies. A gain is 1 less a decay, since float32 holds that better.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.kernels.recording import Family, recorded
from oarlock.kernels.types import Array


class SparseTable(NamedTuple):
    """A flat gradient as a table, in which only the rows that `used` marks may be other than 0."""

    used: Array
    width: int


def _momentum(g: Array, velocity: Array, kept: float, *_: float) -> Any:
    velocity[...] = kept * velocity + g
    return velocity


def _nesterov(g: Array, velocity: Array, kept: float, *_: float) -> Any:
    return g + kept * _momentum(g, velocity, kept)


def _adam(
    g: Array, mean: Array, square: Array, gain: float, square_gain: float, epsilon: float
) -> Any:
    """The caller corrects the rate and epsilon for bias."""
    mean += gain * (g - mean)
    square += square_gain * (g * g - square)
    return mean / (np.sqrt(square) + epsilon)


def _adamax(
    g: Array, mean: Array, peak: Array, gain: float, peak_gain: float, epsilon: float
) -> Any:
    mean += gain * (g - mean)
    np.maximum(peak - peak_gain * peak, abs(g) + epsilon, out=peak)
    return mean / peak


def _adagrad(g: Array, square: Array, _: float, __: float, epsilon: float) -> Any:
    square += g * g
    return g / (np.sqrt(square) + epsilon)


def _rmsprop(
    g: Array, velocity: Array, square: Array, kept: float, gain: float, epsilon: float
) -> Any:
    square += gain * (g * g - square)
    return _momentum(g / (np.sqrt(square) + epsilon), velocity, kept)


def _adadelta(g: Array, moved: Array, square: Array, _: float, gain: float, epsilon: float) -> Any:
    square += gain * (g * g - square)
    move = g * np.sqrt(moved + epsilon) / np.sqrt(square + epsilon)
    moved += gain * (move * move - moved)
    return move


RULES: dict[str, Callable[..., Any]] = {
    "momentum": _momentum,
    "nesterov": _nesterov,
    "adam": _adam,
    "adamax": _adamax,
    "adagrad": _adagrad,
    "rmsprop": _rmsprop,
    "adadelta": _adadelta,
}


class UpdateKernels(Family):
    """Optimizer steps.

    Arrays are flat. The settings come in an array because they change between replays.
    """

    @recorded
    def step(
        self,
        rule: str,
        w: Array,
        dw: Array,
        slots: Sequence[Array],
        settings: Array,
        table: SparseTable | None = None,
    ) -> None:
        """One step of an optimizer. `slots` are what it remembers; the reference has each rule.

        settings: rate, L2 decay, L1 decay, the share of w that is taken off it, and three of the
        rule's own. `table` changes no result: it only spares a back end the reading of zeros.
        """
        rate, l2, l1, shrink, *own = settings
        w -= shrink * w + rate * RULES[rule](dw + l2 * w + l1 * np.sign(w), *slots, *own)

    @recorded
    def blend(self, x: Array, mean: Array, gain: Array) -> None:
        """mean += gain[0] * (x - mean). With a gain of 1 it is an exact copy."""
        mean[...] = x if gain[0] == 1 else mean + gain[0] * (x - mean)
