"""Convolution by Winograd's method, on tiles of 6 by 6 cells.

A tile and a filter are each turned into values at 6 by 6 points. There the convolution is one
matrix product for each point, over the channels, and the sums are turned back into 4 by 4 outputs
of a 3x3 filter, or 2 by 2 of a 5x5. That takes 36 multiplications in place of 144 or 100.
"""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cpu.arguments import FAR, NEAR, NO_FLOOR, POINTS, TILING_BLOCK, Tiling
from oarlock.kernels.cpu.native.gemm import multiply
from oarlock.kernels.cpu.native.lowlevel import Floats, Offsets, Routine, helper, share
from oarlock.kernels.cpu.native.packing import panel_width
from oarlock.kernels.cpu.native.simd import (
    Vector,
    at_least,
    load,
    padded_width,
    prefetch_part,
    splat,
    store,
)
from oarlock.kernels.cpu.target import LANES, PANEL

_SQUARE = POINTS * POINTS
_LINE = POINTS * LANES  # a row of the tile in scratch, between its two passes
_NEAR2 = NEAR**2
_NEAR3 = NEAR**3
_FAR2 = FAR**2
_FAR3 = FAR**3


@helper
def _cells_to_points(d: Any) -> Any:
    """Each value weights the cells by the polynomial that is zero at all the other points."""
    near_even, near_odd = d[4] - _FAR2 * d[2], d[3] - _FAR2 * d[1]
    far_even, far_odd = d[4] - _NEAR2 * d[2], d[3] - _NEAR2 * d[1]
    return (
        d[4] - (_NEAR2 + _FAR2) * d[2] + (_NEAR2 * _FAR2) * d[0],
        near_even + NEAR * near_odd,
        near_even - NEAR * near_odd,
        far_even + FAR * far_odd,
        far_even - FAR * far_odd,
        d[5] - (_NEAR2 + _FAR2) * d[3] + (_NEAR2 * _FAR2) * d[1],
    )


@helper
def _points_to_outputs(m: Any, span: int) -> Any:
    """Output j weights each value by its point to the power j. The last also gets infinity's."""
    near_even = m[1] + m[2]
    near_odd = m[1] - m[2]
    far_even = m[3] + m[4]
    far_odd = m[3] - m[4]
    second = NEAR * near_odd + FAR * far_odd
    return (
        m[0] + near_even + far_even,
        second + m[5] if span == 2 else second,
        _NEAR2 * near_even + _FAR2 * far_even,
        m[5] + _NEAR3 * near_odd + _FAR3 * far_odd,
    )


@helper
def _outputs_to_points(y: Any, span: int) -> Any:
    """The adjoint of _points_to_outputs."""
    near_even, near_odd = y[0] + _NEAR2 * y[2], NEAR * y[1] + _NEAR3 * y[3]
    far_even, far_odd = y[0] + _FAR2 * y[2], FAR * y[1] + _FAR3 * y[3]
    last = y[1] if span == 2 else y[3]
    return (
        y[0], near_even + near_odd, near_even - near_odd, far_even + far_odd, far_even - far_odd,
        last,
    )  # fmt: skip


@helper
def _cell(line: Floats, step: int, j: int, first: int, stop: int, lanes: int) -> Vector:
    return load(line + j * step, lanes) if first <= j < stop else splat(0)


@helper
def _read(line: Floats, step: int, first: int, stop: int, lanes: int) -> Any:
    """Six vectors, with zeros for those that are not from `first` to `stop`."""
    return (
        _cell(line, step, 0, first, stop, lanes), _cell(line, step, 1, first, stop, lanes),
        _cell(line, step, 2, first, stop, lanes), _cell(line, step, 3, first, stop, lanes),
        _cell(line, step, 4, first, stop, lanes), _cell(line, step, 5, first, stop, lanes),
    )  # fmt: skip


@helper
def _write(line: Floats, step: int, values: Any) -> None:
    for j in range(len(values)):
        store(line + j * step, values[j], LANES)


@helper
def _corner(tiling: Tiling, tile: int) -> tuple[int, int, int]:
    """The sample, row and column of a tile's first output."""
    line = tile // tiling.across
    sample = line // tiling.down
    row, column = line - sample * tiling.down, tile - line * tiling.across
    return sample, row * tiling.span, column * tiling.span


@helper
def _next_corner(tiling: Tiling, sample: int, row: int, column: int) -> tuple[int, int, int]:
    if column + tiling.span < tiling.out_width:
        return sample, row, column + tiling.span
    return (
        (sample, row + tiling.span, 0)
        if row + tiling.span < tiling.out_height
        else (sample + 1, 0, 0)
    )


@helper
def _transform_inputs(
    tiling: Tiling, first: int, count: int, x: Floats, channels: int, half: Floats, v: Floats
) -> None:
    """v[point, tile, channel], for so many channels of x."""
    step = tiling.channels
    width = padded_width(channels)
    sample, row, column = _corner(tiling, first)
    for tile in range(count):
        top, left = row - tiling.top, column - tiling.left
        corner = x + ((sample * tiling.height + top) * tiling.width + left) * step
        for c in range(0, channels, LANES):
            for i in range(POINTS):
                stop = tiling.width - left if 0 <= top + i < tiling.height else 0
                cells = _read(
                    corner + (i * tiling.width * step + c), step, -left, stop, channels - c
                )
                _write(half + i * _LINE, LANES, _cells_to_points(cells))
            for j in range(POINTS):
                points = _cells_to_points(_read(half + j * LANES, _LINE, 0, POINTS, LANES))
                _write(v + (j * tiling.x_step + tile * width + c), POINTS * tiling.x_step, points)
        sample, row, column = _next_corner(tiling, sample, row, column)


@helper
def _transform_outputs(
    tiling: Tiling, first: int, count: int, m: Floats, half: Floats, result: Any
) -> None:
    """Turns m[point, tile, filter] into so many filters of y."""
    y, filters, bias, floor = result
    step = tiling.filters
    span = tiling.span
    width = padded_width(min(step, TILING_BLOCK))
    sample, row, column = _corner(tiling, first)
    for tile in range(count):
        corner = y + ((sample * tiling.out_height + row) * tiling.out_width + column) * step
        columns = min(span, tiling.out_width - column)
        for f in range(0, filters, LANES):
            offset = load(bias + f, filters - f)
            for j in range(POINTS):
                source = m + (j * tiling.y_step + tile * width + f)
                sums = _read(source, POINTS * tiling.y_step, 0, POINTS, LANES)
                _write(half + j * LANES, _LINE, _points_to_outputs(sums, span))
            for i in range(min(span, tiling.out_height - row)):
                outputs = _points_to_outputs(_read(half + i * _LINE, LANES, 0, POINTS, LANES), span)
                for j in range(len(outputs)):
                    if j < columns:
                        target = corner + ((i * tiling.out_width + j) * step + f)
                        store(target, at_least(outputs[j] + offset, splat(floor)), filters - f)
        sample, row, column = _next_corner(tiling, sample, row, column)


@helper
def _transform_gradients(
    tiling: Tiling, first: int, count: int, dy: Floats, filters: int, half: Floats, z: Floats
) -> None:
    """z[point] is the packed matrix [tile, filter], for so many filters of dy."""
    step = tiling.filters
    span = tiling.span
    sample, row, column = _corner(tiling, first)
    for tile in range(count):
        corner = dy + ((sample * tiling.out_height + row) * tiling.out_width + column) * step
        rows, columns = min(span, tiling.out_height - row), min(span, tiling.out_width - column)
        for f in range(0, filters, LANES):
            panel = f & -PANEL
            target = z + (panel * count + tile * panel_width(filters - panel) + f - panel)
            for i in range(rows):
                line = corner + (i * tiling.out_width * step + f)
                cells = _read(line, step, 0, columns, filters - f)
                _write(half + i * _LINE, LANES, _outputs_to_points(cells, span))
            for j in range(POINTS):
                points = _outputs_to_points(_read(half + j * LANES, _LINE, 0, rows, LANES), span)
                _write(target + j * tiling.y_step, POINTS * tiling.y_step, points)
        sample, row, column = _next_corner(tiling, sample, row, column)


@helper
def _chunks(tiling: Tiling, task: int) -> tuple[int, int, int]:
    """A task's first tile, its count of them, and the even chunks that it takes them in."""
    start, stop = share(tiling.tiles, task % tiling.shares, tiling.shares)
    return start, stop - start, (stop - start + tiling.chunk - 1) // tiling.chunk


@helper
def _under_tiles(tiling: Tiling, images: Floats, size: int, first: int, count: int) -> Any:
    """The start and length of about those floats that these tiles are the first to reach."""
    per_tile = size // (tiling.down * tiling.across)
    first += tiling.across  # a tile reaches the rows below its place in the order
    sample = first // (tiling.down * tiling.across)
    start = sample * size + (first - sample * tiling.down * tiling.across) * per_tile
    return images + start, max(0, min(count, tiling.tiles - first)) * per_tile


def forward(
    task: int,
    tasks: int,
    scratch: Floats,
    gemm: Routine,
    tiling: Tiling,
    x: Floats,
    u: Floats,
    zeros: Floats,
    bias: Floats,
    floor: float,
    y: Floats,
    v_rows: Offsets,
    m_rows: Offsets,
    units: Offsets,
    vectors: Offsets,
) -> None:
    """u[point] is the packed matrix [channel, filter]. With few tiles, tasks split the filters.

    The products run from the cache, so between them it prefetches what the next transforms need.
    """
    v = scratch + _SQUARE * LANES
    m = v + _SQUARE * tiling.x_step
    channels = tiling.channels
    width = padded_width(tiling.filters)
    blocks = (width + TILING_BLOCK - 1) // TILING_BLOCK
    first_block, last_block = share(blocks, task // tiling.shares, tasks // tiling.shares)
    start, tiles, chunks = _chunks(tiling, task)
    for chunk in range(chunks):
        first, stop = share(tiles, chunk, chunks)
        first, count = start + first, stop - first
        _transform_inputs(tiling, first, count, x, channels, scratch, v)
        next_x = _under_tiles(tiling, x, tiling.image_size, first + count, count)
        next_y = _under_tiles(tiling, y, tiling.out_size, first, count)
        for f in range(first_block * TILING_BLOCK, last_block * TILING_BLOCK, TILING_BLOCK):
            for point in range(_SQUARE):
                if f == first_block * TILING_BLOCK:
                    prefetch_part(next_x[0], next_x[1], point, _SQUARE)
                    prefetch_part(next_y[0], next_y[1], point, _SQUARE)
                multiply(
                    gemm,
                    (v + point * tiling.x_step, v_rows, units, channels),
                    count,
                    u + (point * width + f) * channels,
                    min(TILING_BLOCK, width - f),
                    (m + point * tiling.y_step, m_rows, vectors, zeros, NO_FLOOR, False),
                )
            result = (y + f, min(TILING_BLOCK, tiling.filters - f), bias + f, floor)
            _transform_outputs(tiling, first, count, m, scratch, result)


def weight_gradient(
    task: int,
    tasks: int,
    scratch: Floats,
    gemm: Routine,
    tiling: Tiling,
    x: Floats,
    dy: Floats,
    zeros: Floats,
    sums: Floats,
    v_rows: Offsets,
    last_v_rows: Offsets,
    sum_rows: Offsets,
    units: Offsets,
    vectors: Offsets,
) -> None:
    """sums[share, point, channel, filter]. A task has a share, and a block of each of the two."""
    v = scratch + _SQUARE * LANES
    z = v + _SQUARE * tiling.x_step
    width = padded_width(tiling.filters)
    blocks = (width + TILING_BLOCK - 1) // TILING_BLOCK
    block = task // tiling.shares
    c = block // blocks * TILING_BLOCK
    f = block % blocks * TILING_BLOCK
    channels = min(TILING_BLOCK, tiling.channels - c)
    filters = min(TILING_BLOCK, tiling.filters - f)
    tile_offsets = v_rows if channels == TILING_BLOCK else last_v_rows
    own = sums + (task % tiling.shares * _SQUARE * tiling.channels + c) * width + f
    start, tiles, chunks = _chunks(tiling, task)
    for chunk in range(chunks):
        first, stop = share(tiles, chunk, chunks)
        first, count = start + first, stop - first
        _transform_inputs(tiling, first, count, x + c, channels, scratch, v)
        _transform_gradients(tiling, first, count, dy + f, filters, scratch, z)
        next_x = _under_tiles(tiling, x, tiling.image_size, first + count, count)
        next_dy = _under_tiles(tiling, dy, tiling.out_size, first + count, count)
        for point in range(_SQUARE):
            if tiling.channels <= 2 * TILING_BLOCK:  # or else most of them are for other tasks
                prefetch_part(next_x[0], next_x[1], point, _SQUARE)
                prefetch_part(next_dy[0], next_dy[1], point, _SQUARE)
            target = own + point * tiling.channels * width
            multiply(
                gemm,
                (v + point * tiling.x_step, units, tile_offsets, count),
                channels,
                z + point * tiling.y_step,
                min(TILING_BLOCK, width - f),
                (target, sum_rows, vectors, zeros, NO_FLOOR, chunk > 0),
            )
