"""Statistics, scales and slopes for each channel of [rows, width].

Sums take a block of rows at a time, so that they stay in registers and the block in the L1 cache.
"""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cpu.native.lowlevel import Floats, helper, share
from oarlock.kernels.cpu.native.simd import (
    Vector,
    at_least,
    fill_zeros,
    load,
    padded_width,
    splat,
    sqrt,
    store,
    where,
)
from oarlock.kernels.cpu.target import LANES

_BLOCK = 16
_INFINITY = float("inf")


@helper
def _two_rows(sums: Floats, part: int, width: int) -> Any:
    """One task's two sums for each channel."""
    return sums + 2 * part * padded_width(width), sums + (2 * part + 1) * padded_width(width)


@helper
def _merged(
    mean: Vector, squares: Vector, count: int, other: Vector, others: Vector, added: int
) -> Any:
    """The mean and the squared distances from it of two groups together, by Chan's formula.

    Plain sums of x and x^2 would cancel where the mean is large beside the spread.
    """
    gap = other - mean
    weight = added / (count + added)
    return mean + gap * weight, squares + others + gap * (gap * (count * weight))


@helper
def _inverse_spread(variance: Floats, epsilon: float, left: int) -> Vector:
    return 1 / sqrt(load(variance, left) + epsilon)


def moments(
    task: int, tasks: int, scratch: Floats, x: Floats, rows: int, width: int, sums: Floats
) -> None:
    start, stop = share(rows, task, tasks)
    means, squares = _two_rows(sums, task, width)
    fill_zeros(means, 2 * padded_width(width))
    for block in range(start, stop, _BLOCK):
        count = min(_BLOCK, stop - block)
        for c in range(0, width, LANES):
            # Distances from the block's first row are small, so their sums do not cancel.
            source = x + (block * width + c)
            first = load(source, width - c)
            plain = splat(0)
            squared = splat(0)
            for row in range(1, count):
                distance = load(source + row * width, width - c) - first
                plain = plain + distance
                squared = squared + distance * distance
            shift = plain * (1 / count)
            mean, total = _merged(
                load(means + c, LANES), load(squares + c, LANES), block - start,
                first + shift, squared - plain * shift, count,
            )  # fmt: skip
            store(means + c, mean, LANES)
            store(squares + c, total, LANES)


def merge_moments(
    task: int,
    tasks: int,
    scratch: Floats,
    sums: Floats,
    parts: int,
    rows: int,
    width: int,
    mean: Floats,
    variance: Floats,
) -> None:
    for c in range(0, width, LANES):
        centre = splat(0)
        total = splat(0)
        for part in range(parts):
            start, stop = share(rows, part, parts)
            means, squares = _two_rows(sums, part, width)
            centre, total = _merged(
                centre, total, start, load(means + c, LANES), load(squares + c, LANES), stop - start
            )
        store(mean + c, centre, width - c)
        store(variance + c, at_least(total, splat(0)) / rows, width - c)


def follow(
    task: int,
    tasks: int,
    scratch: Floats,
    statistic: Floats,
    moving: Floats,
    gain: float,
    factor: float,
    width: int,
) -> None:
    for c in range(width):
        if -_INFINITY < statistic[c] < _INFINITY:
            moving[c] += gain * (factor * statistic[c] - moving[c])


def normalize(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    rows: int,
    width: int,
    mean: Floats,
    variance: Floats,
    epsilon: float,
    scale: Floats,
    shift: Floats,
    floor: float,
    y: Floats,
) -> None:
    for c in range(0, width, LANES):
        store(
            scratch + c,
            load(scale + c, width - c) * _inverse_spread(variance + c, epsilon, width - c),
            LANES,
        )
    start, stop = share(rows, task, tasks)
    for row in range(start, stop):
        for c in range(0, width, LANES):
            at = row * width + c
            left = width - c
            value = (load(x + at, left) - load(mean + c, left)) * load(scratch + c, LANES)
            store(y + at, at_least(value + load(shift + c, left), splat(floor)), left)


def normalize_sums(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    rows: int,
    width: int,
    mean: Floats,
    dy: Floats,
    sums: Floats,
) -> None:
    start, stop = share(rows, task, tasks)
    products, plains = _two_rows(sums, task, width)
    fill_zeros(products, 2 * padded_width(width))
    for block in range(start, stop, _BLOCK):
        for c in range(0, width, LANES):
            centre = load(mean + c, width - c)
            product = splat(0)
            plain = splat(0)
            for row in range(block, min(block + _BLOCK, stop)):
                gradient = load(dy + (row * width + c), width - c)
                product = product + gradient * (load(x + (row * width + c), width - c) - centre)
                plain = plain + gradient
            store(products + c, load(products + c, LANES) + product, LANES)
            store(plains + c, load(plains + c, LANES) + plain, LANES)


def merge_normalize_sums(
    task: int,
    tasks: int,
    scratch: Floats,
    sums: Floats,
    parts: int,
    width: int,
    variance: Floats,
    epsilon: float,
    dscale: Floats,
    dshift: Floats,
) -> None:
    for c in range(0, width, LANES):
        product = splat(0)
        plain = splat(0)
        for part in range(parts):
            products, plains = _two_rows(sums, part, width)
            product = product + load(products + c, LANES)
            plain = plain + load(plains + c, LANES)
        store(dscale + c, product * _inverse_spread(variance + c, epsilon, width - c), width - c)
        store(dshift + c, plain, width - c)


def normalize_backward(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    rows: int,
    width: int,
    mean: Floats,
    variance: Floats,
    epsilon: float,
    scale: Floats,
    dy: Floats,
    dscale: Floats,
    dshift: Floats,
    dx: Floats,
) -> None:
    factors = scratch
    slopes = scratch + padded_width(width)
    offsets = scratch + 2 * padded_width(width)
    for c in range(0, width, LANES):
        inverse = _inverse_spread(variance + c, epsilon, width - c)
        store(factors + c, load(scale + c, width - c) * inverse, LANES)
        store(slopes + c, load(dscale + c, width - c) * inverse / rows, LANES)
        store(offsets + c, load(dshift + c, width - c) / rows, LANES)
    start, stop = share(rows, task, tasks)
    for row in range(start, stop):
        for c in range(0, width, LANES):
            at = row * width + c
            left = width - c
            centred = load(x + at, left) - load(mean + c, left)
            through_statistics = centred * load(slopes + c, LANES) + load(offsets + c, LANES)
            store(
                dx + at, (load(dy + at, left) - through_statistics) * load(factors + c, LANES), left
            )


def fold(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    rows: int,
    width: int,
    mean: Floats,
    variance: Floats,
    epsilon: float,
    scale: Floats,
    shift: Floats,
    bias: Floats,
    y: Floats,
    new_bias: Floats,
) -> None:
    """Here each row is a filter."""
    start, stop = share(rows, task, tasks)
    for row in range(start, stop):
        store(scratch, scale[row] * _inverse_spread(variance + row, epsilon, 1), LANES)
        factor = scratch[0]
        new_bias[row] = (bias[row] - mean[row]) * factor + shift[row]
        for i in range(0, width, LANES):
            store(y + (row * width + i), load(x + (row * width + i), width - i) * factor, width - i)


def prelu(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    rows: int,
    width: int,
    slopes: Floats,
    y: Floats,
) -> None:
    start, stop = share(rows, task, tasks)
    for row in range(start, stop):
        for c in range(0, width, LANES):
            at = row * width + c
            left = width - c
            value = load(x + at, left)
            store(y + at, where(value > 0, value, value * load(slopes + c, left)), left)


def prelu_backward(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    rows: int,
    width: int,
    slopes: Floats,
    dy: Floats,
    dx: Floats,
    sums: Floats,
) -> None:
    start, stop = share(rows, task, tasks)
    own = sums + task * width
    fill_zeros(own, width)
    for block in range(start, stop, _BLOCK):
        for c in range(0, width, LANES):
            left = width - c
            slope = load(slopes + c, left)
            total = splat(0)
            for row in range(block, min(block + _BLOCK, stop)):
                at = row * width + c
                value = load(x + at, left)
                gradient = load(dy + at, left)
                total = total + where(value > 0, splat(0), value * gradient)
                store(dx + at, where(value > 0, gradient, slope * gradient), left)
            store(own + c, load(own + c, left) + total, left)
