"""Costs, one value for each row."""

from __future__ import annotations

import math

from oarlock.kernels.cpu.native.largest import largest_of, place_of
from oarlock.kernels.cpu.native.lowlevel import Floats, Ints, helper, share
from oarlock.kernels.cpu.native.simd import first_lanes, load, splat, store, total, where
from oarlock.kernels.cpu.native.vector_math import exp
from oarlock.kernels.cpu.target import LANES

_BLOCK = 1024  # terms that are summed apart, so that a long row's sum keeps its precision


@helper
def _divisor(x: Floats, largest: float, width: int) -> float:
    """The sum of e^(x - largest)."""
    divisor = 0.0
    for start in range(0, width, _BLOCK):
        stop = min(start + _BLOCK, width)
        whole = stop & -LANES
        sums = splat(0)
        for j in range(start, whole, LANES):
            sums = sums + exp(load(x + j, LANES) - largest)
        if whole < stop:
            powers = exp(load(x + whole, stop - whole) - largest)
            sums = sums + where(first_lanes(stop - whole), powers, splat(0))
        divisor += total(sums)
    return divisor


@helper
def _spread_cost(x: Floats, largest: float, log_sum: float, spread: Floats, width: int) -> float:
    cost = 0.0
    for start in range(0, width, _BLOCK):
        sums = splat(0)
        for j in range(start, min(start + _BLOCK, width), LANES):
            surprise = log_sum + (largest - load(x + j, width - j))
            sums = sums + surprise * load(spread + j, width - j)
        cost += total(sums)
    return cost


def softmax_cross_entropy(
    task: int,
    tasks: int,
    scratch: Floats,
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
    start, stop = share(rows, task, tasks)
    for row in range(start, stop):
        scores = x + row * width
        largest = largest_of(scores, width)
        winners[row] = place_of(largest, scores, width)
        statistics[2 * row] = largest
        statistics[2 * row + 1] = _divisor(scores, largest, width)
        log_sum = math.log(statistics[2 * row + 1])
        cost[row] = log_sum + (largest - scores[ids[row]])
        if has_own:
            cost[row] *= own[ids[row]]
        if has_spread:
            cost[row] += _spread_cost(scores, largest, log_sum, spread, width)


def softmax_cross_entropy_backward(
    task: int,
    tasks: int,
    scratch: Floats,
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
    start, stop = share(rows, task, tasks)
    total_spread = 0.0
    if has_spread:
        for j in range(0, width, LANES):
            total_spread += total(load(spread + j, width - j))
    for row in range(start, stop):
        at = row * width
        own_share = own[ids[row]] if has_own else 1
        largest = splat(statistics[2 * row])
        scale = splat(dcost[row] * (own_share + total_spread) / statistics[2 * row + 1])
        spread_scale = splat(dcost[row])
        for j in range(0, width, LANES):
            left = width - j
            gradient = exp(load(x + at + j, left) - largest) * scale
            if has_spread:
                gradient = gradient - load(spread + j, left) * spread_scale
            store(dx + at + j, gradient, left)
        dx[at + ids[row]] -= dcost[row] * own_share


def square_error(
    task: int,
    tasks: int,
    scratch: Floats,
    a: Floats,
    b: Floats,
    cost: Floats,
    rows: int,
    width: int,
) -> None:
    start, stop = share(rows, task, tasks)
    for row in range(start, stop):
        sums = splat(0)
        end = (row + 1) * width
        for i in range(row * width, end, LANES):
            difference = load(a + i, end - i) - load(b + i, end - i)
            sums = sums + difference * difference
        cost[row] = total(sums)


def square_error_backward(
    task: int,
    tasks: int,
    scratch: Floats,
    a: Floats,
    b: Floats,
    dcost: Floats,
    da: Floats,
    rows: int,
    width: int,
) -> None:
    start, stop = share(rows, task, tasks)
    for row in range(start, stop):
        scale = splat(2 * dcost[row])
        end = (row + 1) * width
        for i in range(row * width, end, LANES):
            store(da + i, (load(a + i, end - i) - load(b + i, end - i)) * scale, end - i)
