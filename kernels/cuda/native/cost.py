"""Costs, one value for each row."""

from __future__ import annotations

import math

from numba import cuda
from numpy import float32

from oarlock.kernels.cuda.native.activation import softmax_row
from oarlock.kernels.cuda.native.arguments import Floats, Ints
from oarlock.kernels.cuda.native.blocks import (
    ONE,
    ZERO,
    along_x,
    along_y,
    first_rows,
    in_row,
    row_sum,
)
from oarlock.kernels.cuda.native.jit import kernel


@kernel
def cross_entropy(p: Floats, ids: Ints, cost: Floats, rows: int, width: int) -> None:
    for row in along_x(rows):
        cost[row] = -math.log(p[row * width + ids[row]])


@kernel
def cross_entropy_backward(
    p: Floats, ids: Ints, dcost: Floats, dp: Floats, rows: int, width: int
) -> None:
    for column in along_x(width):
        for row in along_y(rows):
            i = row * width + column
            dp[i] = -dcost[row] / p[i] if column == ids[row] else ZERO


@kernel
def softmax_cross_entropy(
    x: Floats, ids: Ints, p: Floats, cost: Floats, rows: int, width: int
) -> None:
    for first in first_rows(rows):
        row = first + cuda.threadIdx.y
        labelled = x[row * width + ids[row]] if row < rows else ZERO
        top, total = softmax_row(x, p, row, rows, width)
        if cuda.threadIdx.x == 0 and row < rows:
            cost[row] = math.log(total) - (labelled - top)


@kernel
def softmax_cross_entropy_backward(
    p: Floats, ids: Ints, dcost: Floats, dx: Floats, rows: int, width: int
) -> None:
    for column in along_x(width):
        for row in along_y(rows):
            i = row * width + column
            dx[i] = (p[i] - ONE if column == ids[row] else p[i]) * dcost[row]


@kernel
def square_error(a: Floats, b: Floats, cost: Floats, rows: int, width: int) -> None:
    for first in first_rows(rows):
        row = first + cuda.threadIdx.y
        total = ZERO
        for i in in_row(row, rows, width):
            difference = a[i] - b[i]
            total += difference * difference
        total = row_sum(total)
        if cuda.threadIdx.x == 0 and row < rows:
            cost[row] = total


@kernel
def square_error_backward(
    a: Floats, b: Floats, dcost: Floats, da: Floats, rows: int, width: int
) -> None:
    for column in along_x(width):
        for row in along_y(rows):
            i = row * width + column
            da[i] = float32(2) * (a[i] - b[i]) * dcost[row]
