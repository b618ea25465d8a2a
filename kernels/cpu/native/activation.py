"""The activations that ordinary networks spend time in."""

from __future__ import annotations

import math

from oarlock.kernels.cpu.native.lowlevel import Floats, helper, share
from oarlock.kernels.cpu.native.simd import first_lanes, load, splat, store, total, where
from oarlock.kernels.cpu.native.vector_math import (
    activate,
    activate_backward,
    exp,
    rectifier_slope,
    rectify,
)
from oarlock.kernels.cpu.target import LANES


def forward(
    task: int, tasks: int, scratch: Floats, kind: int, x: Floats, y: Floats, size: int
) -> None:
    start, stop = share(size, task, tasks)
    for i in range(start, stop, LANES):
        store(y + i, activate(kind, load(x + i, stop - i)), stop - i)


def backward(
    task: int, tasks: int, scratch: Floats, kind: int, y: Floats, dy: Floats, dx: Floats, size: int
) -> None:
    start, stop = share(size, task, tasks)
    for i in range(start, stop, LANES):
        store(
            dx + i, activate_backward(kind, load(y + i, stop - i), load(dy + i, stop - i)), stop - i
        )


def rectifier(
    task: int, tasks: int, scratch: Floats, kind: int, slope: float, x: Floats, y: Floats, size: int
) -> None:
    start, stop = share(size, task, tasks)
    for i in range(start, stop, LANES):
        store(y + i, rectify(kind, splat(slope), load(x + i, stop - i)), stop - i)


def rectifier_backward(
    task: int,
    tasks: int,
    scratch: Floats,
    kind: int,
    slope: float,
    known: Floats,
    dy: Floats,
    dx: Floats,
    size: int,
) -> None:
    start, stop = share(size, task, tasks)
    for i in range(start, stop, LANES):
        gradient = rectifier_slope(kind, splat(slope), load(known + i, stop - i)) * load(
            dy + i, stop - i
        )
        store(dx + i, gradient, stop - i)


@helper
def softmax_row(x: Floats, y: Floats, width: int) -> tuple[float, float]:
    """Returns the largest x, and the logarithm of the sum of e^(x - largest)."""
    largest = x[0]
    for j in range(1, width):
        largest = max(largest, x[j])
    sums = splat(0)
    for j in range(0, width, LANES):
        powers = where(first_lanes(width - j), exp(load(x + j, width - j) - largest), splat(0))
        sums = sums + powers
        store(y + j, powers, width - j)
    divisor = total(sums)
    for j in range(0, width, LANES):
        store(y + j, load(y + j, width - j) / divisor, width - j)
    return largest, math.log(divisor)


def softmax(
    task: int, tasks: int, scratch: Floats, x: Floats, y: Floats, rows: int, width: int
) -> None:
    start, stop = share(rows, task, tasks)
    for row in range(start, stop):
        softmax_row(x + row * width, y + row * width, width)
