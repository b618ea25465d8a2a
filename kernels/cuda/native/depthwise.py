"""Convolutions whose filters each read one channel, so that a matrix product would be idle.

w: [channels * multiplier, fh, fw]
"""

from __future__ import annotations

from numba import cuda

from oarlock.kernels.cuda.native.arguments import Axis, Floats
from oarlock.kernels.cuda.native.blocks import (
    ZERO,
    along_x,
    along_y,
    first_columns,
    split,
    store_part,
)
from oarlock.kernels.cuda.native.jit import kernel
from oarlock.kernels.cuda.native.windows import cell_under, locate, tap_on, windows_over


@kernel
def forward(
    x: Floats,
    w: Floats,
    y: Floats,
    samples: int,
    down: Axis,
    across: Axis,
    channels: int,
    multiplier: int,
) -> None:
    filters = channels * multiplier
    for own in along_x(filters):
        channel = split(own, multiplier)[0]
        for pixel in along_y(samples * down.windows * across.windows):
            sample, i, j = locate(pixel, down.windows, across.windows)
            total = ZERO
            for a in range(down.taps):
                row = cell_under(down, i, a)
                for b in range(across.taps):
                    cell = cell_under(across, j, b)
                    value = ZERO
                    if row >= 0 and cell >= 0:
                        source = (sample * down.cells + row) * across.cells + cell
                        value = x[source * channels + channel]
                    total += value * w[(own * down.taps + a) * across.taps + b]
            y[pixel * filters + own] = total


@kernel
def transposed(
    y: Floats,
    w: Floats,
    x: Floats,
    samples: int,
    down: Axis,
    across: Axis,
    channels: int,
    multiplier: int,
) -> None:
    for channel in along_x(channels):
        for pixel in along_y(samples * down.cells * across.cells):
            sample, row, cell = locate(pixel, down.cells, across.cells)
            total = ZERO
            columns = windows_over(across, cell)
            for i in windows_over(down, row):
                a = tap_on(down, i, row)
                for j in columns:
                    b = tap_on(across, j, cell)
                    if a >= 0 and b >= 0:
                        source = (sample * down.windows + i) * across.windows + j
                        for own in range(channel * multiplier, (channel + 1) * multiplier):
                            weight = w[(own * down.taps + a) * across.taps + b]
                            total += y[source * channels * multiplier + own] * weight
            x[pixel * channels + channel] = total


@kernel
def weight_gradient(
    x: Floats,
    dy: Floats,
    samples: int,
    down: Axis,
    across: Axis,
    channels: int,
    multiplier: int,
    parts: Floats,
) -> None:
    """parts: [blocks along y, fh, fw, filters], so that neighbours read neighbouring channels."""
    filters = channels * multiplier
    width = down.taps * across.taps * filters
    for first in first_columns(width):
        column = first + cuda.threadIdx.x
        total = ZERO
        if column < width:
            a, b, own = locate(column, across.taps, filters)
            channel = split(own, multiplier)[0]
            for pixel in along_y(samples * down.windows * across.windows):
                sample, i, j = locate(pixel, down.windows, across.windows)
                row = cell_under(down, i, a)
                cell = cell_under(across, j, b)
                if row >= 0 and cell >= 0:
                    source = (sample * down.cells + row) * across.cells + cell
                    total += x[source * channels + channel] * dy[pixel * filters + own]
        store_part(total, parts, column, width)
