"""Moving and recolouring images, which here are [C, H, W]."""

from __future__ import annotations

from oarlock.kernels.cpu.arguments import ImageShapes
from oarlock.kernels.cpu.native.lowlevel import Floats, Ints, helper, share
from oarlock.kernels.cpu.native.simd import (
    at_least,
    copy,
    fill_zeros,
    load,
    splat,
    store,
    total,
    where,
)
from oarlock.kernels.cpu.target import LANES

_BORDER = 2  # of zeros around the copy of an image; a point outside is moved into it


@helper
def _shift(framed: Floats, images: ImageShapes, own: Floats, image: Floats) -> None:
    """A map that only flips and shifts by whole pixels, which is a copy of rows."""
    height = images.height
    width = images.width
    line = images.width + 2 * _BORDER
    down = int(own[0])
    top = int(own[2])
    left = int(own[5])
    first = -left if own[4] > 0 else left - width + 1  # the first column that is inside
    start, stop = max(first, 0), min(first + width, width)
    fill_zeros(image, images.channels * height * width)
    for c in range(images.channels):
        for i in range(height):
            row = down * i + top
            if 0 <= row < height:
                source = framed + (
                    (c * (height + 2 * _BORDER) + row + _BORDER) * line + _BORDER + left
                )
                target = image + (c * height + i) * width
                if own[4] > 0:
                    copy(source + start, target + start, stop - start)
                else:
                    for j in range(start, stop):
                        target[j] = source[-j]


@helper
def _resample(
    framed: Floats, images: ImageShapes, own: Floats, nearest: int, image: Floats
) -> None:
    height = images.height
    width = images.width
    line = images.width + 2 * _BORDER
    plane = (height + 2 * _BORDER) * line
    offset = _BORDER + 0.5 * nearest
    for i in range(height):
        for j in range(width):
            row = min(max(own[0] * i + own[1] * j + own[2] + offset, 0), height + _BORDER)
            column = min(max(own[3] * i + own[4] * j + own[5] + offset, 0), width + _BORDER)
            below, right = row - int(row), column - int(column)
            for c in range(images.channels):
                near = framed + (c * plane + int(row) * line + int(column))
                target = image + ((c * height + i) * width + j)
                if nearest:
                    target[0] = near[0]
                else:
                    upper = near[0] + right * (near[1] - near[0])
                    lower = near[line] + right * (near[line + 1] - near[line])
                    target[0] = upper + below * (lower - upper)


def warp(
    task: int,
    tasks: int,
    scratch: Floats,
    images: ImageShapes,
    x: Floats,
    nearest: int,
    maps: Floats,
    holes: Ints,
) -> None:
    channels = images.channels
    height = images.height
    width = images.width
    line = width + 2 * _BORDER
    lines = height + 2 * _BORDER
    fill_zeros(scratch, channels * lines * line)
    start, stop = share(images.samples, task, tasks)
    for sample in range(start, stop):
        image = x + sample * channels * height * width
        own = maps + 6 * sample
        hole = holes + 4 * sample
        for c in range(channels):
            for i in range(height):
                inside = scratch + ((c * lines + i + _BORDER) * line + _BORDER)
                copy(image + (c * height + i) * width, inside, width)
        is_upright = own[1] == 0 and own[3] == 0 and abs(own[0]) == 1 and abs(own[4]) == 1
        if is_upright and own[2] == int(own[2]) and own[5] == int(own[5]):
            _shift(scratch, images, own, image)
        else:
            _resample(scratch, images, own, nearest, image)
        for c in range(channels):
            for i in range(hole[0], hole[1]):
                fill_zeros(image + ((c * height + i) * width + hole[2]), hole[3] - hole[2])


def recolour(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    samples: int,
    bands: int,
    size: int,
    mixes: Floats,
    lifts: Floats,
    lowest: float,
    highest: float,
) -> None:
    start, stop = share(samples, task, tasks)
    for sample in range(start, stop):
        image = x + sample * bands * size
        sums = splat(0)
        for i in range(0, bands * size, LANES):
            sums = sums + load(image + i, bands * size - i)
        lift = splat(lifts[sample] * total(sums) / (bands * size))
        for i in range(0, size, LANES):
            left = size - i
            red = green = blue = load(image + i, left)
            if bands > 1:
                green, blue = load(image + (size + i), left), load(image + (2 * size + i), left)
            for band in range(bands):
                mix = mixes + (sample * bands + band) * bands
                value = lift + mix[0] * red
                if bands > 1:
                    value = value + mix[1] * green + mix[2] * blue
                value = where(value > highest, splat(highest), at_least(value, splat(lowest)))
                store(image + (band * size + i), value, left)
