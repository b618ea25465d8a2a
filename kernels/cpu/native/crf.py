"""The linear-chain CRF, in log space, with vectors across the tags. See reference/crf.py."""

from __future__ import annotations

import math

from oarlock.kernels.cpu.native.activation import softmax_row
from oarlock.kernels.cpu.native.lowlevel import Floats, Ints, helper, share
from oarlock.kernels.cpu.native.simd import at_least, fill_zeros, load, splat, store, total
from oarlock.kernels.cpu.native.vector_math import exp
from oarlock.kernels.cpu.target import LANES


@helper
def _arrivals(
    alpha: Floats, w: Floats, tags: int, tops: Floats, totals: Floats, powers: Floats
) -> None:
    """The scores from tag i to tag j: powers[i, j] = e^(alpha[i] + w[i, j] - tops[j])."""
    for j in range(0, tags, LANES):
        n = tags - j
        moves = w + (2 * tags + j)
        top = load(moves, n) + alpha[0]
        for i in range(1, tags):
            top = at_least(load(moves + i * tags, n) + alpha[i], top)
        sums = splat(0)
        for i in range(tags):
            power = exp(load(moves + i * tags, n) + alpha[i] - top)
            store(powers + (i * tags + j), power, n)
            sums = sums + power
        store(tops + j, top, n)
        store(totals + j, sums, n)


@helper
def _endings(alpha: Floats, w: Floats, tags: int, chances: Floats) -> float:
    """The chance of each last tag, and the logarithm of their divisor."""
    for j in range(tags):
        chances[j] = alpha[j] + w[tags + j]
    largest, log_sum = softmax_row(chances, chances, tags)
    return largest + log_sum


def forward(
    task: int,
    tasks: int,
    scratch: Floats,
    starts: Ints,
    sequences: int,
    tags: int,
    x: Floats,
    w: Floats,
    ids: Ints,
    alphas: Floats,
    cost: Floats,
) -> None:
    tops = scratch
    totals = scratch + tags
    powers = scratch + 3 * tags
    start, stop = share(sequences, task, tasks)
    for number in range(start, stop):
        first, end = starts[number], starts[number + 1]
        result = 0.0
        for row in range(first, end):
            alpha = alphas + row * tags
            if row == first:
                result -= w[ids[row]]
                for j in range(tags):
                    alpha[j] = w[j] + x[row * tags + j]
            else:
                result -= w[(2 + ids[row - 1]) * tags + ids[row]]
                _arrivals(alpha + -tags, w, tags, tops, totals, powers)
                for j in range(tags):
                    alpha[j] = tops[j] + math.log(totals[j]) + x[row * tags + j]
            largest = alpha[0]
            for j in range(1, tags):
                largest = max(largest, alpha[j])
            for j in range(tags):
                alpha[j] -= largest
            result += largest - x[row * tags + ids[row]]
        if first < end:
            result += _endings(alphas + (end - 1) * tags, w, tags, tops) - w[tags + ids[end - 1]]
        cost[number] = result


def backward(
    task: int,
    tasks: int,
    scratch: Floats,
    starts: Ints,
    sequences: int,
    tags: int,
    x: Floats,
    w: Floats,
    ids: Ints,
    alphas: Floats,
    dcost: Floats,
    dx: Floats,
    sums: Floats,
) -> None:
    """sums[task] gets the gradient of w from the task's sequences."""
    tops = scratch
    totals = scratch + tags
    chances = scratch + 2 * tags
    powers = scratch + 3 * tags
    dw = sums + task * (tags + 2) * tags
    fill_zeros(dw, (tags + 2) * tags)
    start, stop = share(sequences, task, tasks)
    for number in range(start, stop):
        first = starts[number]
        end = starts[number + 1]
        weight = dcost[number]
        if first == end:
            continue
        _endings(alphas + (end - 1) * tags, w, tags, chances)
        for row in range(end - 1, first - 1, -1):
            for j in range(tags):
                dx[row * tags + j] = weight * chances[j]
            dx[row * tags + ids[row]] -= weight
            if row > first:
                dw[(2 + ids[row - 1]) * tags + ids[row]] -= weight
                _arrivals(alphas + (row - 1) * tags, w, tags, tops, totals, powers)
                for j in range(tags):
                    totals[j] = chances[j] / totals[j]
                for i in range(tags):
                    leaving = splat(0)
                    for j in range(0, tags, LANES):
                        n = tags - j
                        target = dw + ((2 + i) * tags + j)
                        pairs = load(powers + (i * tags + j), n) * load(totals + j, n)
                        store(target, load(target, n) + pairs * weight, n)
                        leaving = leaving + pairs
                    chances[i] = total(leaving)
        for j in range(tags):
            dw[j] += dx[first * tags + j]
            dw[tags + j] += dx[(end - 1) * tags + j]
