"""Pooling and resampling, with vectors across the channels.

`rows` and `columns` hold a start and a stop for each output row and column: the cells it covers.
"""

from __future__ import annotations

from oarlock.kernels.cpu.arguments import ImageShapes
from oarlock.kernels.cpu.native.lowlevel import Floats, Ints, Offsets, share
from oarlock.kernels.cpu.native.simd import (
    add_scaled,
    as_floats,
    fill_zeros,
    greater_or_nan,
    load,
    splat,
    splat_bits,
    store,
    where,
)
from oarlock.kernels.cpu.target import LANES
from oarlock.kernels.reference.pool import EMPTY_MAXIMUM

_BELOW_ALL = float("-inf")


def maximum(
    task: int,
    tasks: int,
    scratch: Floats,
    images: ImageShapes,
    rows: Offsets,
    columns: Offsets,
    x: Floats,
    y: Floats,
    winners: Ints,
) -> None:
    channels = images.channels
    width = images.width
    start, stop = share(images.samples * images.out_height, task, tasks)
    for line in range(start, stop):
        image = x + line // images.out_height * images.height * width * channels
        top, bottom = rows[line % images.out_height * 2], rows[line % images.out_height * 2 + 1]
        for j in range(images.out_width):
            left, right = columns[2 * j], columns[2 * j + 1]
            empty = top >= bottom or left >= right
            at = (line * images.out_width + j) * channels
            for c in range(0, channels, LANES):
                best = splat(EMPTY_MAXIMUM if empty else _BELOW_ALL)
                winner = splat_bits(-1 if empty else top * width + left)
                for row in range(top, bottom):
                    for pixel in range(row * width + left, row * width + right):
                        value = load(image + (pixel * channels + c), channels - c)
                        # A tie must keep the first cell, as the reference does, or the gradients
                        # differ. Ties are common: ReLU leaves whole windows at zero.
                        better = greater_or_nan(value, best)
                        best = where(better, value, best)
                        winner = where(better, splat_bits(pixel), winner)
                store(y + (at + c), best, channels - c)
                store(as_floats(winners + (at + c)), winner, channels - c)


def maximum_backward(
    task: int,
    tasks: int,
    scratch: Floats,
    images: ImageShapes,
    dy: Floats,
    winners: Ints,
    dx: Floats,
) -> None:
    channels = images.channels
    windows = images.out_height * images.out_width
    size = images.height * images.width * channels
    start, stop = share(images.samples, task, tasks)
    for sample in range(start, stop):
        image = dx + sample * size
        fill_zeros(image, size)
        for window in range(sample * windows, (sample + 1) * windows):
            for c in range(channels):
                winner = winners[window * channels + c]
                if winner >= 0:
                    image[winner * channels + c] += dy[window * channels + c]


def weighted_sum(
    task: int,
    tasks: int,
    scratch: Floats,
    images: ImageShapes,
    rows: Offsets,
    columns: Offsets,
    x: Floats,
    x_weights: Floats,
    y: Floats,
    y_weights: Floats,
) -> None:
    """y = y_weights * the sum of x_weights * x over a box, with one weight for each pixel.

    Average pooling weights its outputs, and its gradient weights its inputs.
    """
    channels = images.channels
    width = images.width
    start, stop = share(images.samples * images.out_height, task, tasks)
    for line in range(start, stop):
        image = x + line // images.out_height * images.height * width * channels
        i = line % images.out_height
        top, bottom = rows[2 * i], rows[2 * i + 1]
        for j in range(images.out_width):
            left, right = columns[2 * j], columns[2 * j + 1]
            target = y + (line * images.out_width + j) * channels
            weight = y_weights[i * images.out_width + j]
            for c in range(0, channels, LANES):
                sums = splat(0)
                for row in range(top, bottom):
                    for pixel in range(row * width + left, row * width + right):
                        value = load(image + (pixel * channels + c), channels - c)
                        sums = sums + value * x_weights[pixel]
                store(target + c, sums * weight, channels - c)


def resample(
    task: int,
    tasks: int,
    scratch: Floats,
    images: ImageShapes,
    rows: Offsets,
    columns: Offsets,
    x: Floats,
    row_weights: Floats,
    column_weights: Floats,
    y: Floats,
) -> None:
    """Mixes rows of x into a line in scratch, and then that line's pixels into a row of y."""
    channels = images.channels
    length = images.width * images.channels
    start, stop = share(images.samples * images.out_height, task, tasks)
    for line in range(start, stop):
        image = x + line // images.out_height * images.height * length
        i = line % images.out_height
        fill_zeros(scratch, length)
        for row in range(rows[2 * i], rows[2 * i + 1]):
            add_scaled(image + row * length, row_weights[i * images.height + row], scratch, length)
        for j in range(images.out_width):
            target = y + (line * images.out_width + j) * channels
            weights = column_weights + j * images.width
            for c in range(0, channels, LANES):
                sums = splat(0)
                for column in range(columns[2 * j], columns[2 * j + 1]):
                    sums = (
                        sums
                        + load(scratch + (column * channels + c), channels - c) * weights[column]
                    )
                store(target + c, sums, channels - c)
