"""The mean and the variance of each channel of [rows, width], and their moving averages."""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cpu.native.lowlevel import Floats, helper, share
from oarlock.kernels.cpu.native.simd import (
    Vector,
    at_least,
    fill_zeros,
    load,
    padded_width,
    prefetch,
    splat,
    store,
)
from oarlock.kernels.cpu.target import LANES

_BLOCK = 16
_PREFETCH_DISTANCE = 1024  # floats
_INFINITY = float("inf")


@helper
def two_rows(sums: Floats, part: int, width: int) -> Any:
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


def measure(
    task: int, tasks: int, scratch: Floats, x: Floats, rows: int, width: int, sums: Floats
) -> None:
    """Goes down the columns of a block of rows. No processor foresees that, so it prefetches."""
    start, stop = share(rows, task, tasks)
    means, squares = two_rows(sums, task, width)
    fill_zeros(means, 2 * padded_width(width))
    for block in range(start, stop, _BLOCK):
        count = min(_BLOCK, stop - block)
        ahead = x + ((block + count) * width + _PREFETCH_DISTANCE)
        for c in range(0, width, LANES):
            # Distances from the block's first row are small, so their sums do not cancel.
            source = x + (block * width + c)
            first = load(source, width - c)
            plain = splat(0)
            squared = splat(0)
            for row in range(count):
                prefetch(ahead + (c * count + row * LANES))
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


def merge(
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
            means, squares = two_rows(sums, part, width)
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
