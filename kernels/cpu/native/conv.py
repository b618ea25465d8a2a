"""Convolutions. Each task takes its samples a few at a time through a padded copy in scratch."""

from __future__ import annotations

from oarlock.kernels.cpu.native.gemm import multiply
from oarlock.kernels.cpu.native.lowlevel import Floats, Offsets, Routine, helper, share
from oarlock.kernels.cpu.native.packing import pack
from oarlock.kernels.cpu.native.simd import at_least, copy, fill_zeros, load, splat, store
from oarlock.kernels.cpu.shapes import NO_FLOOR, Batch, Frame
from oarlock.kernels.cpu.target import LANES


@helper
def pad(images: Floats, count: int, frame: Frame, padded: Floats) -> None:
    """Copies images into their frames, and leaves the borders as they are."""
    for sample in range(count):
        for row in range(frame.rows):
            source = images + (sample * frame.image_size + row * frame.runs * frame.run_step)
            target = padded + (sample * frame.size + frame.origin + row * frame.row_size)
            for run in range(frame.runs):
                for i in range(0, frame.run, LANES):
                    value = load(source + (run * frame.run_step + i), frame.run - i)
                    store(target + (run * frame.run + i), value, frame.run - i)


@helper
def crop(
    padded: Floats, count: int, frame: Frame, bias: Floats, floor: float, images: Floats
) -> None:
    """The reverse of pad. Adds a run's worth of bias on the way."""
    for sample in range(count):
        for row in range(frame.rows):
            source = padded + (sample * frame.size + frame.origin + row * frame.row_size)
            target = images + (sample * frame.image_size + row * frame.runs * frame.run_step)
            for run in range(frame.runs):
                for i in range(0, frame.run, LANES):
                    left = frame.run - i
                    value = load(source + (run * frame.run + i), left) + load(bias + i, left)
                    store(target + (run * frame.run_step + i), at_least(value, splat(floor)), left)


@helper
def repeat_bias(bias: Floats, frame: Frame, run_bias: Floats) -> None:
    for pixel in range(frame.run // frame.group_channels):
        copy(bias, run_bias + pixel * frame.group_channels, frame.group_channels)


def forward(
    task: int,
    tasks: int,
    scratch: Floats,
    gemm: Routine,
    batch: Batch,
    frame: Frame,
    windows: Offsets,
    taps: Offsets,
    x: Floats,
    packed: Floats,
    width: int,
    bias: Floats,
    floor: float,
    y: Floats,
    y_rows: Offsets,
    y_columns: Offsets,
) -> None:
    """y[window, filter] = sum over taps of x[window + tap] * w[tap, filter]."""
    first, stop = share(batch.samples, task, batch.shares)
    fill_zeros(scratch, batch.chunk * frame.size)
    while first < stop:
        count = min(batch.chunk, stop - first)
        for group in range(batch.groups):
            pad(
                x + (first * frame.image_size + group * frame.group_channels), count, frame, scratch
            )
            out = y + (first * batch.pixels * batch.groups + group) * batch.filters
            multiply(
                gemm,
                (scratch, windows, taps, batch.taps),
                count * batch.pixels,
                packed + group * batch.taps * width,
                batch.filters,
                (out, y_rows, y_columns, bias + group * batch.filters, floor, False),
            )
        first += count


def transposed(
    task: int,
    tasks: int,
    scratch: Floats,
    gemm: Routine,
    batch: Batch,
    frame: Frame,
    windows: Offsets,
    tap_vectors: Offsets,
    y: Floats,
    y_rows: Offsets,
    y_columns: Offsets,
    packed: Floats,
    width: int,
    bias: Floats,
    floor: float,
    x: Floats,
) -> None:
    """x[window + tap] += sum over filters of y[window, filter] * w[filter, tap].

    Adding each tile straight into the frame does no more arithmetic than the forward pass, at any
    stride, and fills the vectors even when x has one channel.
    """
    first, stop = share(batch.samples, task, batch.shares)
    run_bias = scratch + batch.chunk * frame.size
    while first < stop:
        count = min(batch.chunk, stop - first)
        for group in range(batch.groups):
            fill_zeros(scratch, count * frame.size)
            source = y + (first * batch.pixels * batch.groups + group) * batch.filters
            multiply(
                gemm,
                (source, y_rows, y_columns, batch.filters),
                count * batch.pixels,
                packed + group * batch.filters * width,
                width,
                (scratch, windows, tap_vectors, bias, NO_FLOOR, True),
            )
            channels = frame.group_channels
            repeat_bias(bias + group * channels, frame, run_bias)
            crop(
                scratch,
                count,
                frame,
                run_bias,
                floor,
                x + (first * frame.image_size + group * channels),
            )
        first += count


def weight_gradient(
    task: int,
    tasks: int,
    scratch: Floats,
    gemm: Routine,
    batch: Batch,
    frame: Frame,
    windows: Offsets,
    taps: Offsets,
    x: Floats,
    dy: Floats,
    sums: Floats,
    width: int,
    sum_rows: Offsets,
    sum_columns: Offsets,
) -> None:
    """sums[share, group, tap, filter] = sum over a share's windows of x[window + tap] * dy.

    Tasks split the samples into shares and, when there are more tasks than shares, the taps too.
    """
    own_share, parts = task % batch.shares, tasks // batch.shares
    first, stop = share(batch.samples, own_share, batch.shares)
    tap, tap_stop = share(batch.taps, task // batch.shares, parts)
    own = sums + own_share * batch.groups * batch.taps * width
    for group in range(batch.groups):
        fill_zeros(own + (group * batch.taps + tap) * width, (tap_stop - tap) * width)
    fill_zeros(scratch, batch.chunk * frame.size)
    packed = scratch + batch.chunk * frame.size
    while first < stop:
        count = min(batch.chunk, stop - first)
        for group in range(batch.groups):
            pad(
                x + (first * frame.image_size + group * frame.group_channels), count, frame, scratch
            )
            source = dy + (first * batch.pixels * batch.groups + group) * batch.filters
            depth = count * batch.pixels
            pack(source, batch.groups * batch.filters, 0, depth, depth, batch.filters, packed)
            multiply(
                gemm,
                (scratch, taps + tap, windows, depth),
                tap_stop - tap,
                packed,
                width,
                (
                    own + group * batch.taps * width,
                    sum_rows + tap,
                    sum_columns,
                    own,
                    NO_FLOOR,
                    True,
                ),
            )
        first += count


def collect_weight_gradient(
    task: int,
    tasks: int,
    scratch: Floats,
    batch: Batch,
    sums: Floats,
    width: int,
    places: Offsets,
    dw: Floats,
) -> None:
    """Adds up the shares, in a fixed order, and puts each tap in its place in dw."""
    start, stop = share(batch.taps, task, tasks)
    share_size = batch.groups * batch.taps * width
    for group in range(batch.groups):
        for tap in range(start, stop):
            source = sums + (group * batch.taps + tap) * width
            for f in range(0, width, LANES):
                value = load(source + f, LANES)
                for other in range(1, batch.shares):
                    value = value + load(source + (other * share_size + f), LANES)
                store(scratch + f, value, LANES)
            target = dw + (group * batch.filters * batch.taps + places[tap])
            for f in range(batch.filters):
                target[f * batch.taps] = scratch[f]
