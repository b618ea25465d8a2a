"""Sums, copies and arithmetic element by element."""

from __future__ import annotations

from numba import cuda
from numpy import int32

from oarlock.kernels.cuda.native.arguments import Floats, Words
from oarlock.kernels.cuda.native.blocks import (
    ZERO,
    along_x,
    along_y,
    first_columns,
    first_rows,
    in_block,
    in_row,
    row_sum,
    split,
    store_part,
)
from oarlock.kernels.cuda.native.jit import device, kernel

SIGNS = ("+", "-", "*")
_PLUS, _MINUS = 0, 1
TILE = 32
_TILE_ROW = TILE + 1  # so that a column of a tile lies in different banks


@kernel
def clear(x: Words, size: int) -> None:
    for i in along_x(size):
        x[i] = 0


@kernel
def add_to_rows(x: Floats, y: Floats, rows: int, width: int) -> None:
    for column in along_x(width):
        value = x[column]
        for row in along_y(rows):
            y[row * width + column] += value


@device
def _combined(sign: int, a: float, b: float) -> float:
    if sign == _PLUS:
        return a + b
    return a - b if sign == _MINUS else a * b


@kernel
def elementwise(sign: int, a: Floats, b: Floats, c: Floats, size: int) -> None:
    for i in along_x(size):
        c[i] = _combined(sign, a[i], b[i])


@kernel
def broadcast(
    sign: int,
    a: Floats,
    a_sample: int,
    a_pixel: int,
    a_channel: int,
    b: Floats,
    b_sample: int,
    b_pixel: int,
    b_channel: int,
    c: Floats,
    samples: int,
    pixels: int,
    channels: int,
) -> None:
    """After a and after b come its strides, which are 0 along an axis that is repeated."""
    for channel in along_x(channels):
        for row in along_y(samples * pixels):
            sample, pixel = split(row, pixels)
            left = a[sample * a_sample + pixel * a_pixel + channel * a_channel]
            right = b[sample * b_sample + pixel * b_pixel + channel * b_channel]
            c[row * channels + channel] = _combined(sign, left, right)


@kernel
def sum_columns(
    x: Floats, samples: int, rows: int, width: int, divisor: float, parts: Floats
) -> None:
    """x: [samples, rows, width]   parts: [blocks along y, samples, width]."""
    for first in first_columns(samples * width):
        place = first + cuda.threadIdx.x
        total = ZERO
        if place < samples * width:
            sample, column = split(place, width)
            for row in along_y(rows):
                total += x[(sample * rows + row) * width + column]
        store_part(total / divisor, parts, place, samples * width)


@kernel
def sum_each_row(x: Floats, totals: Floats, rows: int, width: int) -> None:
    for first in first_rows(rows):
        row = first + cuda.threadIdx.y
        total = ZERO
        for i in in_row(row, rows, width):
            total += x[i]
        total = row_sum(total)
        if cuda.threadIdx.x == 0 and row < rows:
            totals[row] = total


@kernel
def transpose(x: Words, y: Words, samples: int, height: int, width: int) -> None:
    """A block turns a tile in shared memory, so that it both reads and writes along rows."""
    tile = cuda.shared.array((TILE, _TILE_ROW), int32)
    down, across = (height + TILE - 1) // TILE, (width + TILE - 1) // TILE
    for number in range(cuda.blockIdx.x, samples * down * across, cuda.gridDim.x):
        sample, place = split(number, down * across)
        top, left = split(place, across)
        top = top * TILE
        left = left * TILE
        start = sample * height * width
        rows, columns = min(TILE, height - top), min(TILE, width - left)
        for i in range(cuda.threadIdx.y, rows, cuda.blockDim.y):
            for j in in_block(0, columns):
                tile[i, j] = x[start + (top + i) * width + left + j]
        cuda.syncthreads()
        for j in range(cuda.threadIdx.y, columns, cuda.blockDim.y):
            for i in in_block(0, rows):
                y[start + (left + j) * height + top + i] = tile[i, j]
        cuda.syncthreads()


@kernel
def copy_columns(
    x: Words,
    x_start: int,
    x_width: int,
    y: Words,
    y_start: int,
    y_width: int,
    rows: int,
    count: int,
) -> None:
    for column in along_x(count):
        for row in along_y(rows):
            y[row * y_width + y_start + column] = x[row * x_width + x_start + column]
