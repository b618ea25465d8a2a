"""The activations that ordinary networks spend time in."""

from __future__ import annotations

import math

from oarlock.kernels.cpu.arguments import GELU, GELU_TANH, SILU
from oarlock.kernels.cpu.native.largest import largest_of
from oarlock.kernels.cpu.native.lowlevel import Floats, helper, share
from oarlock.kernels.cpu.native.simd import first_lanes, load, splat, store, total, where
from oarlock.kernels.cpu.native.vector_math import (
    activate,
    activate_backward,
    exp,
    gate_and_slope,
    glu_activation,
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
def _with_slopes(kind: int, x: Floats, y: Floats, slopes: Floats, start: int, stop: int) -> None:
    for i in range(start, stop, LANES):
        value = load(x + i, stop - i)
        gate, slope = gate_and_slope(kind, value)
        store(y + i, value * gate, stop - i)
        store(slopes + i, slope, stop - i)


def with_slopes(
    task: int,
    tasks: int,
    scratch: Floats,
    kind: int,
    x: Floats,
    y: Floats,
    slopes: Floats,
    rows: int,
    width: int,
) -> None:
    start, stop = share(rows * width, task, tasks)
    # A loop for each kind keeps its constants in registers, which is a fifth quicker for GELU.
    if kind == GELU:
        _with_slopes(GELU, x, y, slopes, start, stop)
    elif kind == GELU_TANH:
        _with_slopes(GELU_TANH, x, y, slopes, start, stop)
    else:
        _with_slopes(SILU, x, y, slopes, start, stop)


def glu(
    task: int,
    tasks: int,
    scratch: Floats,
    kind: int,
    a: Floats,
    b: Floats,
    step: int,
    y: Floats,
    rows: int,
    width: int,
) -> None:
    start, stop = share(rows, task, tasks)
    for row in range(start, stop):
        for j in range(0, width, LANES):
            i = row * step + j
            left = width - j
            gate = glu_activation(kind, load(a + i, left))[0]
            store(y + row * width + j, gate * load(b + i, left), left)


def glu_backward(
    task: int,
    tasks: int,
    scratch: Floats,
    kind: int,
    a: Floats,
    b: Floats,
    step: int,
    dy: Floats,
    da: Floats,
    db: Floats,
    rows: int,
    width: int,
) -> None:
    start, stop = share(rows, task, tasks)
    for row in range(start, stop):
        for j in range(0, width, LANES):
            i = row * step + j
            left = width - j
            gate, slope = glu_activation(kind, load(a + i, left))
            gradient = load(dy + row * width + j, left)
            store(da + i, gradient * load(b + i, left) * slope, left)
            store(db + i, gradient * gate, left)


@helper
def softmax_row(x: Floats, y: Floats, width: int) -> tuple[float, float]:
    """Returns the largest x, and the logarithm of the sum of e^(x - largest)."""
    largest = largest_of(x, width)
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
