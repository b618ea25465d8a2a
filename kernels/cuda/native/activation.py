"""Activations and their gradients."""

from __future__ import annotations

import math

from numba import cuda

from oarlock.kernels.cuda.native.arguments import Floats
from oarlock.kernels.cuda.native.blocks import (
    LOWEST,
    ZERO,
    along_x,
    along_y,
    first_rows,
    in_row,
    row_max,
    row_sum,
)
from oarlock.kernels.cuda.native.formulas import (
    activate,
    activate_keeping_input,
    back_from_input,
    back_from_output,
    needs_input,
    value_and_slope,
)
from oarlock.kernels.cuda.native.jit import kernel


@kernel
def forward(name: int, x: Floats, y: Floats, size: int, slope: float) -> None:
    for i in along_x(size):
        if needs_input(name):
            y[i] = activate_keeping_input(name, x[i], slope)
        else:
            y[i] = activate(name, x[i])


@kernel
def backward(
    name: int, x: Floats, y: Floats, dy: Floats, dx: Floats, size: int, slope: float
) -> None:
    for i in along_x(size):
        if needs_input(name):
            dx[i] = back_from_input(name, x[i], dy[i], slope)
        else:
            dx[i] = back_from_output(name, y[i], dy[i])


@kernel
def with_slopes(name: int, x: Floats, y: Floats, slopes: Floats, size: int) -> None:
    for i in along_x(size):
        y[i], slopes[i] = value_and_slope(name, x[i])


@kernel
def glu(name: int, a: Floats, b: Floats, step: int, y: Floats, rows: int, width: int) -> None:
    for column in along_x(width):
        for row in along_y(rows):
            i = row * step + column
            y[row * width + column] = value_and_slope(name, a[i])[0] * b[i]


@kernel
def glu_backward(
    name: int,
    a: Floats,
    b: Floats,
    step: int,
    dy: Floats,
    da: Floats,
    db: Floats,
    rows: int,
    width: int,
) -> None:
    for column in along_x(width):
        for row in along_y(rows):
            i = row * step + column
            gate, slope = value_and_slope(name, a[i])
            gradient = dy[row * width + column]
            da[i] = gradient * b[i] * slope
            db[i] = gradient * gate


@kernel
def softmax(x: Floats, y: Floats, rows: int, width: int) -> None:
    for first in first_rows(rows):
        row = first + cuda.threadIdx.y
        top = LOWEST
        for i in in_row(row, rows, width):
            top = max(top, x[i])
        top = row_max(top)
        total = ZERO
        for i in in_row(row, rows, width):
            total += math.exp(x[i] - top)
        total = row_sum(total)
        for i in in_row(row, rows, width):
            y[i] = math.exp(x[i] - top) / total


@kernel
def softmax_backward(y: Floats, dy: Floats, dx: Floats, rows: int, width: int) -> None:
    for first in first_rows(rows):
        row = first + cuda.threadIdx.y
        total = ZERO
        for i in in_row(row, rows, width):
            total += dy[i] * y[i]
        total = row_sum(total)
        for i in in_row(row, rows, width):
            dx[i] = y[i] * (dy[i] - total)
