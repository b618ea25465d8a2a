"""Optimizer steps, each in one pass over the parameters.

A rule gets the gradient, the values of two slots and its three settings. It returns the direction
and the slots' new values.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock.kernels.cpu.native.lowlevel import Floats, helper, share
from oarlock.kernels.cpu.native.simd import Vector, at_least, load, splat, sqrt, store, where
from oarlock.kernels.cpu.target import LANES


def _kernel(slots: int) -> Callable[[Callable[..., Any]], Callable[..., None]]:
    """Makes a kernel of a rule that uses one slot or both."""

    def decorate(function: Callable[..., Any]) -> Callable[..., None]:
        rule = helper(function)

        def step(
            task: int,
            tasks: int,
            scratch: Floats,
            w: Floats,
            dw: Floats,
            first: Floats,
            second: Floats,
            settings: Floats,
            size: int,
        ) -> None:
            rate, l2, l1, shrink = settings[0], settings[1], settings[2], settings[3]
            own = settings[4], settings[5], settings[6]
            start, stop = share(size, task, tasks)
            for i in range(start, stop, LANES):
                left = stop - i
                weights = load(w + i, left)
                g = load(dw + i, left) + l2 * weights
                if l1:
                    g = g + where(
                        weights > 0, splat(l1), where(splat(0) > weights, splat(-l1), splat(0))
                    )
                direction, a, b = rule(g, load(first + i, left), load(second + i, left), own)
                store(first + i, a, left)
                if slots > 1:
                    store(second + i, b, left)
                store(w + i, weights - (shrink * weights + rate * direction), left)

        return step

    return decorate


@_kernel(slots=1)
def momentum(g: Vector, velocity: Vector, unused: Vector, own: Any) -> Any:
    velocity = own[0] * velocity + g
    return velocity, velocity, unused


@_kernel(slots=1)
def nesterov(g: Vector, velocity: Vector, unused: Vector, own: Any) -> Any:
    velocity = own[0] * velocity + g
    return g + own[0] * velocity, velocity, unused


@_kernel(slots=2)
def adam(g: Vector, mean: Vector, square: Vector, own: Any) -> Any:
    gain, square_gain, epsilon = own
    mean = mean + gain * (g - mean)
    square = square + square_gain * (g * g - square)
    return mean / (sqrt(square) + epsilon), mean, square


@_kernel(slots=2)
def adamax(g: Vector, mean: Vector, peak: Vector, own: Any) -> Any:
    gain, peak_gain, epsilon = own
    mean = mean + gain * (g - mean)
    peak = at_least(at_least(g, 0 - g) + epsilon, peak - peak_gain * peak)
    return mean / peak, mean, peak


@_kernel(slots=1)
def adagrad(g: Vector, square: Vector, unused: Vector, own: Any) -> Any:
    square = square + g * g
    return g / (sqrt(square) + own[2]), square, unused


@_kernel(slots=2)
def rmsprop(g: Vector, velocity: Vector, square: Vector, own: Any) -> Any:
    kept, gain, epsilon = own
    square = square + gain * (g * g - square)
    velocity = kept * velocity + g / (sqrt(square) + epsilon)
    return velocity, velocity, square


@_kernel(slots=2)
def adadelta(g: Vector, moved: Vector, square: Vector, own: Any) -> Any:
    _, gain, epsilon = own
    square = square + gain * (g * g - square)
    move = g * sqrt(moved + epsilon) / sqrt(square + epsilon)
    return move, moved + gain * (move * move - moved), square


def blend(
    task: int, tasks: int, scratch: Floats, x: Floats, mean: Floats, gain: Floats, size: int
) -> None:
    start, stop = share(size, task, tasks)
    weight = gain[0]
    for i in range(start, stop, LANES):
        new = load(x + i, stop - i)
        old = load(mean + i, stop - i)
        store(mean + i, new if weight == 1 else old + weight * (new - old), stop - i)
