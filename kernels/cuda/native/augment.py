"""Moving and recolouring images, which are [N, C, H, W]."""

from __future__ import annotations

from typing import Any

from numpy import float32, int64

from oarlock.kernels.cuda.native.arguments import Floats, Ints
from oarlock.kernels.cuda.native.blocks import (
    ONE,
    ZERO,
    along_x,
    along_y,
)
from oarlock.kernels.cuda.native.formulas import (
    clip,
)
from oarlock.kernels.cuda.native.jit import device, kernel
from oarlock.kernels.cuda.native.windows import locate

_HALF = float32(0.5)


@device
def _is_in_hole(holes: Ints, sample: int, i: int, j: int) -> Any:
    own = 4 * sample
    return holes[own] <= i < holes[own + 1] and holes[own + 2] <= j < holes[own + 3]


@device
def _source(maps: Floats, own: int, i: int, j: int, size: int) -> Any:
    """One coordinate. What is far outside is brought nearer, so that an integer can hold it."""
    place = maps[own] * float32(i) + maps[own + 1] * float32(j) + maps[own + 2]
    return clip(place, float32(-2), float32(size + 1))


@device
def _floor(place: float) -> Any:
    whole = int64(place)
    return whole - 1 if float32(whole) > place else whole


@kernel
def warp(
    x: Floats,
    y: Floats,
    maps: Floats,
    holes: Ints,
    samples: int,
    channels: int,
    height: int,
    width: int,
) -> None:
    for j in along_x(width):
        for line in along_y(samples * channels * height):
            sample, _, i = locate(line, channels, height)
            total = ZERO
            if not _is_in_hole(holes, sample, i, j):
                row = _source(maps, 6 * sample, i, j, height)
                column = _source(maps, 6 * sample + 3, i, j, width)
                top, left = _floor(row), _floor(column)
                for a in range(max(top, 0), min(top + 2, height)):
                    for b in range(max(left, 0), min(left + 2, width)):
                        share = (ONE - abs(row - float32(a))) * (ONE - abs(column - float32(b)))
                        total += share * x[(line - i + a) * width + b]
            y[line * width + j] = total


@kernel
def warp_ids(
    x: Ints,
    y: Ints,
    maps: Floats,
    holes: Ints,
    samples: int,
    channels: int,
    height: int,
    width: int,
) -> None:
    for j in along_x(width):
        for line in along_y(samples * channels * height):
            sample, _, i = locate(line, channels, height)
            a = _floor(_source(maps, 6 * sample, i, j, height) + _HALF)
            b = _floor(_source(maps, 6 * sample + 3, i, j, width) + _HALF)
            is_shown = 0 <= a < height and 0 <= b < width and not _is_in_hole(holes, sample, i, j)
            y[line * width + j] = x[(line - i + a) * width + b] if is_shown else 0


@kernel
def recolour(
    x: Floats,
    mixes: Floats,
    lifts: Floats,
    totals: Floats,
    lowest: float,
    highest: float,
    samples: int,
    bands: int,
    size: int,
) -> None:
    for place in along_x(size):
        for sample in along_y(samples):
            lift = lifts[sample] * (totals[sample] / float32(bands * size))
            start = sample * bands * size + place
            if bands == 1:
                x[start] = clip(mixes[sample] * x[start] + lift, lowest, highest)
                continue
            red, green, blue = x[start], x[start + size], x[start + 2 * size]
            for band in range(3):
                own = 9 * sample + 3 * band
                mixed = mixes[own] * red + mixes[own + 1] * green + mixes[own + 2] * blue
                x[start + band * size] = clip(mixed + lift, lowest, highest)
