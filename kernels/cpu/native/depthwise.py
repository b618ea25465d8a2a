"""Depthwise convolution, with vectors across the channels, through a padded copy of each sample.

Four windows go together, so that four sums are in flight. Past the last channel, a vector reads the
next pixel of the copy, and has weights of zero.
"""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cpu.arguments import ConvSplit, Frame
from oarlock.kernels.cpu.native.conv import crop, pad, repeat_bias
from oarlock.kernels.cpu.native.lowlevel import Floats, Offsets, helper, share
from oarlock.kernels.cpu.native.simd import Vector, at_least, fill_zeros, load, splat, store
from oarlock.kernels.cpu.target import LANES


def pack(
    task: int, tasks: int, scratch: Floats, w: Floats, offsets: Offsets, size: int, packed: Floats
) -> None:
    for i in range(size):
        packed[i] = w[offsets[i]] if offsets[i] >= 0 else 0


@helper
def _four_windows(padded: Floats, windows: Offsets, first: int, count: int) -> Any:
    """Where they start. Past the end, the last one is repeated."""
    last = count - 1
    return (
        padded + windows[first],
        padded + windows[min(first + 1, last)],
        padded + windows[min(first + 2, last)],
        padded + windows[min(first + 3, last)],
    )


@helper
def _four_pixels(source: Floats, step: int, pixels_left: int, channels_left: int) -> Any:
    """Past the end, they are zero."""
    return (
        load(source, channels_left),
        load(source + step, channels_left if pixels_left > 1 else 0),
        load(source + 2 * step, channels_left if pixels_left > 2 else 0),
        load(source + 3 * step, channels_left if pixels_left > 3 else 0),
    )


@helper
def _add(target: Floats, value: Vector) -> None:
    store(target, load(target, LANES) + value, LANES)


def forward(
    task: int,
    tasks: int,
    scratch: Floats,
    batch: ConvSplit,
    frame: Frame,
    windows: Offsets,
    taps: Offsets,
    x: Floats,
    packed: Floats,
    bias: Floats,
    floor: float,
    y: Floats,
) -> None:
    channels = batch.filters
    floors = splat(floor)
    first, stop = share(batch.pieces, task, tasks)
    fill_zeros(scratch, frame.size)
    for sample in range(first, stop):
        pad(x + sample * frame.image_size, 1, frame, 0, scratch)
        for pixel in range(0, batch.pixels, 4):
            x0, x1, x2, x3 = _four_windows(scratch, windows, pixel, batch.pixels)
            for c in range(0, channels, LANES):
                left = channels - c
                y0 = y1 = y2 = y3 = load(bias + c, left)
                for tap in range(batch.taps):
                    at = taps[tap] + c
                    weights = load(packed + (c * batch.taps + tap * LANES), LANES)
                    y0 = y0 + load(x0 + at, LANES) * weights
                    y1 = y1 + load(x1 + at, LANES) * weights
                    y2 = y2 + load(x2 + at, LANES) * weights
                    y3 = y3 + load(x3 + at, LANES) * weights
                target = y + ((sample * batch.pixels + pixel) * channels + c)
                last = batch.pixels - 1 - pixel
                store(target, at_least(y0, floors), left)
                store(target + min(1, last) * channels, at_least(y1, floors), left)
                store(target + min(2, last) * channels, at_least(y2, floors), left)
                store(target + min(3, last) * channels, at_least(y3, floors), left)


def transposed(
    task: int,
    tasks: int,
    scratch: Floats,
    batch: ConvSplit,
    frame: Frame,
    windows: Offsets,
    taps: Offsets,
    y: Floats,
    packed: Floats,
    bias: Floats,
    floor: float,
    x: Floats,
) -> None:
    channels = batch.filters
    run_bias = scratch + frame.size
    first, stop = share(batch.pieces, task, tasks)
    repeat_bias(bias, frame, run_bias)
    for sample in range(first, stop):
        fill_zeros(scratch, frame.size)
        for pixel in range(0, batch.pixels, 4):
            x0, x1, x2, x3 = _four_windows(scratch, windows, pixel, batch.pixels)
            source = y + (sample * batch.pixels + pixel) * channels
            for c in range(0, channels, LANES):
                y0, y1, y2, y3 = _four_pixels(
                    source + c, channels, batch.pixels - pixel, channels - c
                )
                for tap in range(batch.taps):
                    at = taps[tap] + c
                    weights = load(packed + (c * batch.taps + tap * LANES), LANES)
                    _add(x0 + at, y0 * weights)
                    _add(x1 + at, y1 * weights)
                    _add(x2 + at, y2 * weights)
                    _add(x3 + at, y3 * weights)
        crop(
            scratch,
            1,
            frame,
            (0, 0, frame.image_rows),
            run_bias,
            floor,
            x + sample * frame.image_size,
        )


def weight_gradient(
    task: int,
    tasks: int,
    scratch: Floats,
    batch: ConvSplit,
    frame: Frame,
    windows: Offsets,
    taps: Offsets,
    x: Floats,
    dy: Floats,
    sums: Floats,
    width: int,
) -> None:
    """sums[task, tap, channel] = the sum over the task's windows of x[window + tap] * dy."""
    channels = batch.filters
    own = sums + task * batch.taps * width
    first, stop = share(batch.pieces, task, tasks)
    fill_zeros(own, batch.taps * width)
    fill_zeros(scratch, frame.size)
    for sample in range(first, stop):
        pad(x + sample * frame.image_size, 1, frame, 0, scratch)
        for pixel in range(0, batch.pixels, 4):
            x0, x1, x2, x3 = _four_windows(scratch, windows, pixel, batch.pixels)
            source = dy + (sample * batch.pixels + pixel) * channels
            for c in range(0, channels, LANES):
                y0, y1, y2, y3 = _four_pixels(
                    source + c, channels, batch.pixels - pixel, channels - c
                )
                for tap in range(batch.taps):
                    at = taps[tap] + c
                    early = load(x0 + at, LANES) * y0 + load(x1 + at, LANES) * y1
                    late = load(x2 + at, LANES) * y2 + load(x3 + at, LANES) * y3
                    _add(own + (tap * width + c), early + late)
