"""Statistics, scales and slopes for each channel, and normalization across channels."""

from __future__ import annotations

import math
from typing import Any

from numba import cuda
from numpy import float32

from oarlock.kernels.cuda.native.arguments import Floats
from oarlock.kernels.cuda.native.blocks import (
    ZERO,
    along_x,
    along_y,
    first_columns,
    store_part,
)
from oarlock.kernels.cuda.native.jit import device, kernel


@kernel
def variance_parts(x: Floats, mean: Floats, rows: int, width: int, parts: Floats) -> None:
    for first in first_columns(width):
        column = first + cuda.threadIdx.x
        total = ZERO
        if column < width:
            centre = mean[column]
            for row in along_y(rows):
                deviation = x[row * width + column] - centre
                total += deviation * deviation
        store_part(total / float32(rows), parts, column, width)


@kernel
def follow(statistic: Floats, moving: Floats, gain: float, factor: float, size: int) -> None:
    for i in along_x(size):
        if math.isfinite(statistic[i]):
            moving[i] += gain * (factor * statistic[i] - moving[i])


@kernel
def normalize(
    x: Floats,
    mean: Floats,
    variance: Floats,
    epsilon: float,
    scale: Floats,
    shift: Floats,
    y: Floats,
    rows: int,
    width: int,
) -> None:
    for column in along_x(width):
        centre = mean[column]
        lift = shift[column]
        factor = scale[column] / math.sqrt(variance[column] + epsilon)
        for row in along_y(rows):
            y[row * width + column] = factor * (x[row * width + column] - centre) + lift


@kernel
def normalize_parts(
    x: Floats,
    mean: Floats,
    variance: Floats,
    epsilon: float,
    dy: Floats,
    rows: int,
    width: int,
    scale_parts: Floats,
    shift_parts: Floats,
) -> None:
    for first in first_columns(width):
        column = first + cuda.threadIdx.x
        dscale = ZERO
        dshift = ZERO
        if column < width:
            centre = mean[column]
            for row in along_y(rows):
                i = row * width + column
                dscale += dy[i] * (x[i] - centre)
                dshift += dy[i]
            dscale /= math.sqrt(variance[column] + epsilon)
        store_part(dscale, scale_parts, column, width)
        store_part(dshift, shift_parts, column, width)


@kernel
def normalize_backward(
    x: Floats,
    mean: Floats,
    variance: Floats,
    epsilon: float,
    scale: Floats,
    dy: Floats,
    dscale: Floats,
    dshift: Floats,
    dx: Floats,
    rows: int,
    width: int,
) -> None:
    for column in along_x(width):
        centre = mean[column]
        spread = math.sqrt(variance[column] + epsilon)
        factor = scale[column] / spread
        lift = dshift[column] / float32(rows)
        slope = dscale[column] / (spread * float32(rows))
        for row in along_y(rows):
            i = row * width + column
            dx[i] = factor * (dy[i] - (lift + slope * (x[i] - centre)))


@kernel
def fold(
    mean: Floats,
    variance: Floats,
    epsilon: float,
    scale: Floats,
    shift: Floats,
    w: Floats,
    bias: Floats,
    new_w: Floats,
    new_bias: Floats,
    filters: int,
    size: int,
) -> None:
    for own in along_y(filters):
        factor = scale[own] / math.sqrt(variance[own] + epsilon)
        for place in along_x(size):
            new_w[own * size + place] = w[own * size + place] * factor
            if place == 0:
                new_bias[own] = (bias[own] - mean[own]) * factor + shift[own]


@kernel
def prelu(x: Floats, slopes: Floats, values: Floats, y: Floats, rows: int, width: int) -> None:
    """Scales `values` where x is not positive: x itself going forward, and dy going back."""
    for column in along_x(width):
        slope = slopes[column]
        for row in along_y(rows):
            i = row * width + column
            y[i] = values[i] if x[i] > ZERO else slope * values[i]


@kernel
def slope_parts(x: Floats, dy: Floats, rows: int, width: int, parts: Floats) -> None:
    for first in first_columns(width):
        column = first + cuda.threadIdx.x
        total = ZERO
        if column < width:
            for row in along_y(rows):
                i = row * width + column
                total += ZERO if x[i] > ZERO else x[i] * dy[i]
        store_part(total, parts, column, width)


@device
def _base(
    x: Floats,
    row: int,
    column: int,
    width: int,
    before: int,
    after: int,
    scale: float,
    offset: float,
) -> Any:
    total = ZERO
    for i in range(
        row * width + max(column - before, 0), row * width + min(column + after + 1, width)
    ):
        total += x[i] * x[i]
    return offset + scale * total


@kernel
def response(
    x: Floats,
    y: Floats,
    before: int,
    after: int,
    scale: float,
    power: float,
    offset: float,
    rows: int,
    width: int,
) -> None:
    for column in along_x(width):
        for row in along_y(rows):
            base = _base(x, row, column, width, before, after, scale, offset)
            y[row * width + column] = x[row * width + column] * math.pow(base, -power)


@kernel
def response_shares(
    x: Floats,
    dy: Floats,
    shares: Floats,
    dx: Floats,
    before: int,
    after: int,
    scale: float,
    power: float,
    offset: float,
    rows: int,
    width: int,
) -> None:
    """The gradient of each base, but for a constant, and the part of dx that does not pass one."""
    for column in along_x(width):
        for row in along_y(rows):
            i = row * width + column
            base = _base(x, row, column, width, before, after, scale, offset)
            direct = dy[i] * math.pow(base, -power)
            shares[i] = direct * x[i] / base
            dx[i] = direct


@kernel
def response_backward(
    x: Floats,
    shares: Floats,
    dx: Floats,
    before: int,
    after: int,
    factor: float,
    rows: int,
    width: int,
) -> None:
    for column in along_x(width):
        for row in along_y(rows):
            total = ZERO
            # The windows that hold a channel lie the other way round from its own.
            for other in range(max(column - after, 0), min(column + before + 1, width)):
                total += shares[row * width + other]
            dx[row * width + column] -= factor * x[row * width + column] * total
