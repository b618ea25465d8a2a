"""Pooling and resampling. In a gradient, each cell collects from the windows that hold it."""

from __future__ import annotations

import math

from numpy import float32

from oarlock.kernels.cuda.native.arguments import Axis, Floats, Ints
from oarlock.kernels.cuda.native.blocks import (
    ZERO,
    along_x,
    along_y,
)
from oarlock.kernels.cuda.native.jit import device, kernel
from oarlock.kernels.cuda.native.windows import locate, windows_over
from oarlock.kernels.reference.pool import EMPTY_MAXIMUM

_EMPTY_MAXIMUM = float32(EMPTY_MAXIMUM)


@device
def _cells_under(axis: Axis, window: int) -> range:
    start = window * axis.stride - axis.padding
    return range(max(start, 0), min(start + axis.taps, axis.cells))


@device
def _extent(axis: Axis, window: int) -> int:
    """A window's length, which counts the padding, but not what overhangs it."""
    return max(min(axis.taps, axis.cells + 2 * axis.padding - window * axis.stride), 1)


@kernel
def maximum(
    x: Floats, y: Floats, winners: Ints, samples: int, down: Axis, across: Axis, channels: int
) -> None:
    for channel in along_x(channels):
        for pixel in along_y(samples * down.windows * across.windows):
            sample, i, j = locate(pixel, down.windows, across.windows)
            best = _EMPTY_MAXIMUM
            winner = -1
            start = sample * down.cells * across.cells
            for row in _cells_under(down, i):
                for cell in _cells_under(across, j):
                    place = row * across.cells + cell
                    value = x[(start + place) * channels + channel]
                    # The first of tied cells wins, as on every back end, and so does the first NaN.
                    if winner < 0 or not (value <= best or math.isnan(best)):
                        best = value
                        winner = place
            y[pixel * channels + channel] = best
            winners[pixel * channels + channel] = winner


@kernel
def maximum_backward(
    dy: Floats, winners: Ints, dx: Floats, samples: int, down: Axis, across: Axis, channels: int
) -> None:
    for channel in along_x(channels):
        for pixel in along_y(samples * down.cells * across.cells):
            sample, row, cell = locate(pixel, down.cells, across.cells)
            total = ZERO
            columns = windows_over(across, cell)
            for i in windows_over(down, row):
                for j in columns:
                    source = ((sample * down.windows + i) * across.windows + j) * channels + channel
                    if winners[source] == row * across.cells + cell:
                        total += dy[source]
            dx[pixel * channels + channel] = total


@kernel
def average(x: Floats, y: Floats, samples: int, down: Axis, across: Axis, channels: int) -> None:
    for channel in along_x(channels):
        for pixel in along_y(samples * down.windows * across.windows):
            sample, i, j = locate(pixel, down.windows, across.windows)
            total = ZERO
            for row in _cells_under(down, i):
                start = (sample * down.cells + row) * across.cells
                for cell in _cells_under(across, j):
                    total += x[(start + cell) * channels + channel]
            y[pixel * channels + channel] = total / float32(_extent(down, i) * _extent(across, j))


@kernel
def average_backward(
    dy: Floats, dx: Floats, samples: int, down: Axis, across: Axis, channels: int
) -> None:
    for channel in along_x(channels):
        for pixel in along_y(samples * down.cells * across.cells):
            sample, row, cell = locate(pixel, down.cells, across.cells)
            total = ZERO
            columns = windows_over(across, cell)
            for i in windows_over(down, row):
                for j in columns:
                    source = ((sample * down.windows + i) * across.windows + j) * channels + channel
                    total += dy[source] / float32(_extent(down, i) * _extent(across, j))
            dx[pixel * channels + channel] = total


@kernel
def resample(
    x: Floats,
    y: Floats,
    row_starts: Ints,
    rows: Ints,
    row_weights: Floats,
    column_starts: Ints,
    columns: Ints,
    column_weights: Floats,
    samples: int,
    height: int,
    width: int,
    new_height: int,
    new_width: int,
    channels: int,
) -> None:
    """The two matrices come as their cells that are not zero, row by row."""
    for channel in along_x(channels):
        for pixel in along_y(samples * new_height * new_width):
            sample, i, j = locate(pixel, new_height, new_width)
            total = ZERO
            for a in range(row_starts[i], row_starts[i + 1]):
                start = (sample * height + rows[a]) * width
                line = ZERO
                for b in range(column_starts[j], column_starts[j + 1]):
                    line += column_weights[b] * x[(start + columns[b]) * channels + channel]
                total += row_weights[a] * line
            y[pixel * channels + channel] = total
