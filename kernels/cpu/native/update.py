"""Optimizer steps, each in one pass over the parameters.

A rule gets the gradient, the values of two slots and its three settings. It returns the direction
and the slots' new values.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import types

from oarlock.kernels.cpu.native.lowlevel import (
    FLOATS,
    I32,
    Floats,
    Ints,
    call,
    emitted,
    helper,
    share,
)
from oarlock.kernels.cpu.native.simd import Vector, at_least, load, splat, sqrt, store, where
from oarlock.kernels.cpu.target import LANES, LINE

_CHUNK = 64  # floats, whose gradient is read or is known to be zero
_AHEAD = 512  # floats


@emitted(types.void(FLOATS))
def _prefetch_to_write(builder: Any, pointer: Any) -> None:
    """Asks for a line early, since a store must wait until other threads' caches let go of it."""
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(1), I32(3), I32(1))


@helper
def _is_in_used_row(used: Ints, rows: int, width: int, start: int) -> bool:
    """Whether any value of the chunk at `start` is in a marked row of a table."""
    row = start // width
    while row < rows and row * width < start + _CHUNK:
        if used[row]:
            return True
        row += 1
    return False


def _kernel(slots: int) -> Callable[[Callable[..., Any]], Callable[..., None]]:
    """Makes a kernel of a rule that uses one slot or both."""

    def decorate(function: Callable[..., Any]) -> Callable[..., None]:
        rule = helper(function)

        @helper
        def update(arrays: Any, i: int, count: int, gradient: Vector, numbers: Any) -> None:
            w, first, second = arrays
            rate, l2, l1, shrink, own = numbers
            weights = load(w + i, count)
            g = gradient + l2 * weights
            if l1:
                negative = where(splat(0) > weights, splat(-l1), splat(0))
                g = g + where(weights > 0, splat(l1), negative)
            direction, a, b = rule(g, load(first + i, count), load(second + i, count), own)
            store(first + i, a, count)
            if slots > 1:
                store(second + i, b, count)
            store(w + i, weights - (shrink * weights + rate * direction), count)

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
            used: Ints,
            rows: int,
            width: int,
        ) -> None:
            """One step. Unless `rows` is 0, dw is a table that is zero but in the `used` rows."""
            own = settings[4], settings[5], settings[6]
            numbers = settings[0], settings[1], settings[2], settings[3], own
            arrays = w, first, second
            start, stop = share(size // _CHUNK, task, tasks)
            for chunk in range(start * _CHUNK, stop * _CHUNK, _CHUNK):
                is_read = rows == 0 or _is_in_used_row(used, rows, width, chunk)
                for i in range(chunk, chunk + _CHUNK, LINE):
                    _prefetch_to_write(w + (i + _AHEAD))
                for i in range(chunk, chunk + _CHUNK, LANES):
                    update(arrays, i, LANES, load(dw + i, LANES) if is_read else splat(0), numbers)
            if task == tasks - 1:
                for i in range(stop * _CHUNK, size, LANES):
                    update(arrays, i, size - i, load(dw + i, size - i), numbers)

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
