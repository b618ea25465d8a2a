"""A convolution and the max pool after it, for images that fit in the cache.

A sample's convolution goes to scratch, in whole vectors of filters, and is pooled from there.
"""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cpu.arguments import NO_FLOOR, ConvSplit, Frame
from oarlock.kernels.cpu.native.conv import framed
from oarlock.kernels.cpu.native.gemm import multiply
from oarlock.kernels.cpu.native.lowlevel import Floats, Ints, Offsets, Routine, helper, share
from oarlock.kernels.cpu.native.simd import (
    Vector,
    as_floats,
    at_least,
    copy,
    fill_zeros,
    greater_or_nan,
    load,
    splat,
    splat_bits,
    store,
    where,
)
from oarlock.kernels.cpu.target import LANES

_WINDOWS_AT_ONCE = 32  # whose gradients and winners stay in the L1 cache for all the filters


@helper
def _cell(image: Floats, width: int, pixel: int) -> tuple[Vector, Vector]:
    return load(image + pixel * width, LANES), splat_bits(pixel)


@helper
def _better(best: Any, cell: Any) -> tuple[Vector, Vector]:
    """Of two (value, pixel), the larger. A tie keeps the first, as the reference does."""
    is_better = greater_or_nan(cell[0], best[0])
    return where(is_better, cell[0], best[0]), where(is_better, cell[1], best[1])


@helper
def _pool(image: Floats, width: int, filters: int, pool: Any, result: Any) -> None:
    """Takes two windows at a time, so that one's comparisons run while the other's wait."""
    cells, count, area = pool
    y, winners, floor = result
    for first in range(0, count, 2):
        second = min(first + 1, count - 1)
        first_cells = cells + first * area
        second_cells = cells + second * area
        for f in range(0, filters, LANES):
            a = _cell(image + f, width, first_cells[0])
            b = _cell(image + f, width, second_cells[0])
            for i in range(1, area):
                a = _better(a, _cell(image + f, width, first_cells[i]))
                b = _better(b, _cell(image + f, width, second_cells[i]))
            left = filters - f
            store(y + (first * filters + f), at_least(a[0], floor), left)
            store(y + (second * filters + f), at_least(b[0], floor), left)
            store(as_floats(winners + (first * filters + f)), a[1], left)
            store(as_floats(winners + (second * filters + f)), b[1], left)


def forward(
    task: int,
    tasks: int,
    scratch: Floats,
    gemm: Routine,
    batch: ConvSplit,
    frame: Frame,
    copies: int,
    windows: Offsets,
    taps: Offsets,
    x: Floats,
    packed: Floats,
    width: int,
    bias: Floats,
    rows: Offsets,
    columns: Offsets,
    cells: Offsets,
    pooled: int,
    area: int,
    floor: float,
    y: Floats,
    winners: Ints,
) -> None:
    """`cells` are the `area` pixels of the convolution under each of the `pooled` windows."""
    wide_bias = scratch + frame.size
    convolved = wide_bias + width
    fill_zeros(scratch, frame.size + width)
    copy(bias, wide_bias, batch.filters)
    start, stop = share(batch.pieces, task, tasks)
    for sample in range(start, stop):
        image = framed(x + sample * frame.image_size, 1, frame, 0, copies, scratch)
        result = convolved, rows, columns, wide_bias, NO_FLOOR, False
        multiply(gemm, (image, windows, taps, batch.taps), batch.pixels, packed, width, result)
        at = sample * pooled * batch.filters
        outputs = y + at, winners + at, splat(floor)
        _pool(convolved, width, batch.filters, (cells, pooled, area), outputs)


@helper
def _add_patches(image: Floats, vectors: Offsets, won: Any, sums: Floats) -> None:
    """Adds five vectors of the patch under each winner, times its gradient, to five sums."""
    windows, winners, dy, count, step = won
    x0 = image + vectors[0]
    x1 = image + vectors[1]
    x2 = image + vectors[2]
    x3 = image + vectors[3]
    x4 = image + vectors[4]
    s0 = s1 = s2 = s3 = s4 = splat(0)
    for i in range(count):
        at = windows[winners[i * step]]
        gradient = splat(dy[i * step])
        s0 = s0 + load(x0 + at, LANES) * gradient
        s1 = s1 + load(x1 + at, LANES) * gradient
        s2 = s2 + load(x2 + at, LANES) * gradient
        s3 = s3 + load(x3 + at, LANES) * gradient
        s4 = s4 + load(x4 + at, LANES) * gradient
    totals = s0, s1, s2, s3, s4
    for v in range(len(totals)):
        store(sums + v * LANES, load(sums + v * LANES, LANES) + totals[v], LANES)


def weight_gradient(
    task: int,
    tasks: int,
    scratch: Floats,
    batch: ConvSplit,
    frame: Frame,
    windows: Offsets,
    tap_vectors: Offsets,
    vectors: int,
    x: Floats,
    pooled: int,
    dy: Floats,
    winners: Ints,
    sums: Floats,
) -> None:
    """sums[task, filter, vector of taps], from the winners alone: no other pixel has a gradient.

    `vectors` is a multiple of five. Lanes past the end of a run of taps get sums that nobody reads.
    """
    filters = batch.filters
    own = sums + task * filters * vectors * LANES
    fill_zeros(own, filters * vectors * LANES)
    fill_zeros(scratch, frame.size)
    start, stop = share(batch.pieces, task, tasks)
    for sample in range(start, stop):
        image = framed(x + sample * frame.image_size, 1, frame, 0, True, scratch)
        for block in range(0, pooled, _WINDOWS_AT_ONCE):
            count = min(_WINDOWS_AT_ONCE, pooled - block)
            for f in range(filters):
                at = (sample * pooled + block) * filters + f
                won = windows, winners + at, dy + at, count, filters
                for v in range(0, vectors, 5):
                    _add_patches(image, tap_vectors + v, won, own + (f * vectors + v) * LANES)


def collect_weight_gradient(
    task: int,
    tasks: int,
    scratch: Floats,
    sums: Floats,
    shares: int,
    filters: int,
    width: int,
    taps: int,
    places: Offsets,
    dw: Floats,
) -> None:
    """dw[filter, i] = the sum over the shares of sums[share, filter, places[i]]."""
    start, stop = share(filters, task, tasks)
    for f in range(start, stop):
        for j in range(0, width, LANES):
            total = splat(0)
            for each in range(shares):
                total = total + load(sums + ((each * filters + f) * width + j), LANES)
            store(scratch + j, total, LANES)
        for i in range(taps):
            dw[f * taps + i] = scratch[places[i]]
