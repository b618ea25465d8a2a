"""Costs, one value for each row."""

from __future__ import annotations

import math
from typing import Any

from numba import cuda
from numpy import float32, int64

from oarlock.kernels.cuda.native.arguments import Floats, Ints
from oarlock.kernels.cuda.native.blocks import (
    LOWEST,
    ONE,
    ZERO,
    along_x,
    along_y,
    first_rows,
    in_block,
    in_row,
    row_max,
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
    x: Floats,
    ids: Ints,
    has_own: int,
    own: Floats,
    has_spread: int,
    spread: Floats,
    statistics: Floats,
    winners: Ints,
    cost: Floats,
    rows: int,
    width: int,
) -> None:
    for first in first_rows(rows):
        row = first + cuda.threadIdx.y
        top = LOWEST
        for i in in_row(row, rows, width):
            top = max(top, x[i])
        top = row_max(top)
        divisor = ZERO
        # The largest of the negated columns is the first. A float32 holds them up to 2^24.
        negated: Any = float32(1 - width)
        for i in in_row(row, rows, width):
            divisor += math.exp(x[i] - top)
            if x[i] == top:
                negated = max(negated, float32(row * width - i))
        divisor = row_sum(divisor)
        negated = row_max(negated)
        log_sum = math.log(divisor) if row < rows else ZERO
        spread_cost = ZERO
        if has_spread:
            for i in in_row(row, rows, width):
                spread_cost += spread[i - row * width] * (log_sum - (x[i] - top))
        spread_cost = row_sum(spread_cost)
        if cuda.threadIdx.x == 0 and row < rows:
            statistics[2 * row] = top
            statistics[2 * row + 1] = divisor
            winners[row] = int64(-negated)
            own_share = own[ids[row]] if has_own else ONE
            cost[row] = own_share * (log_sum - (x[row * width + ids[row]] - top)) + spread_cost


@kernel
def softmax_cross_entropy_backward(
    x: Floats,
    ids: Ints,
    has_own: int,
    own: Floats,
    has_spread: int,
    spread: Floats,
    statistics: Floats,
    dcost: Floats,
    dx: Floats,
    rows: int,
    width: int,
) -> None:
    total_spread = ZERO
    if has_spread:
        for column in in_block(0, width):
            total_spread += spread[column]
    total_spread = row_sum(total_spread)
    for first in first_rows(rows):
        row = first + cuda.threadIdx.y
        for i in in_row(row, rows, width):
            column = i - row * width
            own_share = own[ids[row]] if has_own else ONE
            p = math.exp(x[i] - statistics[2 * row]) / statistics[2 * row + 1]
            gradient = p * (own_share + total_spread)
            if has_spread:
                gradient -= spread[column]
            if column == ids[row]:
                gradient -= own_share
            dx[i] = gradient * dcost[row]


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
