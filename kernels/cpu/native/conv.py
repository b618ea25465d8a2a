"""Convolutions. Each task takes its pieces a few at a time, through a padded copy if need be."""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cpu.arguments import NO_FLOOR, ConvSplit, Frame
from oarlock.kernels.cpu.native.gemm import multiply
from oarlock.kernels.cpu.native.lowlevel import Floats, Offsets, Routine, helper, share
from oarlock.kernels.cpu.native.packing import pack, transpose_matrix
from oarlock.kernels.cpu.native.simd import (
    at_least,
    copy,
    fill_zeros,
    load,
    splat,
    store,
)
from oarlock.kernels.cpu.target import LANES, PANEL


@helper
def _pad(images: Floats, count: int, frame: Frame, line: int, padded: Floats) -> None:
    """Fills the frames from this line of windows on, and leaves their sides as they are."""
    for sample in range(count):
        for i in range(frame.rows):
            row = line * frame.stride - frame.top + i
            source = images + (sample * frame.image_size + row * frame.runs * frame.run_step)
            target = padded + (sample * frame.size + i * frame.row_size + frame.left)
            if 0 <= row < frame.image_rows:
                for run in range(frame.runs):
                    copy(source + run * frame.run_step, target + run * frame.run, frame.run)
            else:
                fill_zeros(target, frame.runs * frame.run)


@helper
def framed(
    images: Floats, count: int, frame: Frame, line: int, copies: int, padded: Floats
) -> Floats:
    """Where this line of windows starts: in a padded copy, or in the images themselves."""
    if not copies:
        return images + line * frame.stride * frame.row_size
    _pad(images, count, frame, line, padded)
    return padded


@helper
def _crop(
    padded: Floats, count: int, frame: Frame, band: Any, bias: Floats, floor: float, images: Floats
) -> None:
    """The reverse of _pad, which adds a run's worth of bias on the way.

    `band` is the frame's first line of windows, and the start and stop of the image's rows.
    """
    line, start, stop = band
    for sample in range(count):
        for row in range(max(start, 0), min(stop, frame.image_rows)):
            i = row + frame.top - line * frame.stride
            source = padded + (sample * frame.size + i * frame.row_size + frame.left)
            target = images + (sample * frame.image_size + row * frame.runs * frame.run_step)
            for run in range(frame.runs):
                for j in range(0, frame.run, LANES):
                    left = frame.run - j
                    value = load(source + (run * frame.run + j), left) + load(bias + j, left)
                    store(target + (run * frame.run_step + j), at_least(value, splat(floor)), left)


@helper
def _place(batch: ConvSplit, piece: int) -> tuple[int, int, int]:
    """A piece's sample, and the start and stop of its lines."""
    sample = piece // batch.bands
    line, end = share(batch.lines, piece - sample * batch.bands, batch.bands)
    return sample, line, end


@helper
def _in_x(frame: Frame, sample: int, group: int) -> int:
    return sample * frame.image_size + group * frame.group_channels


@helper
def _in_y(batch: ConvSplit, sample: int, line: int, group: int) -> int:
    return ((sample * batch.pixels + line * batch.across) * batch.groups + group) * batch.filters


@helper
def _repeat_bias(bias: Floats, frame: Frame, run_bias: Floats) -> None:
    for pixel in range(frame.run // frame.group_channels):
        copy(bias, run_bias + pixel * frame.group_channels, frame.group_channels)


def forward(
    task: int,
    tasks: int,
    scratch: Floats,
    gemm: Routine,
    batch: ConvSplit,
    frame: Frame,
    copies: int,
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
    first, stop = share(batch.pieces, task, batch.shares)
    if copies:
        fill_zeros(scratch, batch.chunk * frame.size)
    while first < stop:
        count = min(batch.chunk, stop - first)
        sample, line, end = _place(batch, first)
        for group in range(batch.groups):
            images = framed(x + _in_x(frame, sample, group), count, frame, line, copies, scratch)
            out = y + _in_y(batch, sample, line, group)
            multiply(
                gemm,
                (images, windows, taps, batch.taps),
                count * (end - line) * batch.across,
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
    batch: ConvSplit,
    frame: Frame,
    band_lines: int,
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
    stride, and fills the vectors even when x has one channel. A band also takes the lines before
    it that reach into its rows.
    """
    first, stop = share(batch.pieces, task, batch.shares)
    run_bias = scratch + batch.chunk * frame.size
    while first < stop:
        count = min(batch.chunk, stop - first)
        sample, line, end = _place(batch, first)
        first_line = max(end - band_lines, 0)
        last_row = end * frame.stride - frame.top if end < batch.lines else frame.image_rows
        band = first_line, line * frame.stride - frame.top, last_row
        for group in range(batch.groups):
            fill_zeros(scratch, count * frame.size)
            source = y + _in_y(batch, sample, first_line, group)
            multiply(
                gemm,
                (source, y_rows, y_columns, batch.filters),
                count * band_lines * batch.across,
                packed + group * batch.filters * width,
                width,
                (scratch, windows, tap_vectors, bias, NO_FLOOR, True),
            )
            _repeat_bias(bias + group * frame.group_channels, frame, run_bias)
            _crop(scratch, count, frame, band, run_bias, floor, x + _in_x(frame, sample, group))
        first += count


def weight_gradient(
    task: int,
    tasks: int,
    scratch: Floats,
    gemm: Routine,
    batch: ConvSplit,
    frame: Frame,
    copies: int,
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

    Tasks split the pieces into shares and, when there are more tasks than shares, the taps too.
    """
    own_share = task % batch.shares
    parts = tasks // batch.shares
    first, stop = share(batch.pieces, own_share, batch.shares)
    tap, tap_stop = share(batch.taps, task // batch.shares, parts)
    own = sums + own_share * batch.groups * batch.taps * width
    for group in range(batch.groups):
        fill_zeros(own + (group * batch.taps + tap) * width, (tap_stop - tap) * width)
    if copies:
        fill_zeros(scratch, batch.chunk * frame.size)
    packed = scratch + batch.chunk * frame.size
    is_packed = batch.groups == 1 and batch.filters == width <= PANEL  # dy is then one panel
    while first < stop:
        count = min(batch.chunk, stop - first)
        sample, line, end = _place(batch, first)
        for group in range(batch.groups):
            images = framed(x + _in_x(frame, sample, group), count, frame, line, copies, scratch)
            source = dy + _in_y(batch, sample, line, group)
            depth = count * (end - line) * batch.across
            if not is_packed:
                pack(source, batch.groups * batch.filters, 0, depth, depth, batch.filters, packed)
            multiply(
                gemm,
                (images, taps + tap, windows, depth),
                tap_stop - tap,
                source if is_packed else packed,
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
    sums: Floats,
    shares: int,
    groups: int,
    filters: int,
    width: int,
    taps: int,
    sources: Offsets,
    dw: Floats,
) -> None:
    """dw[filter, i] = the sum of the shares, in a fixed order, at sources[i] + filter."""
    start, stop = share(taps, task, tasks)
    for group in range(groups):
        for block in range(start, stop, LANES):
            count = min(LANES, stop - block)
            for i in range(count):
                source = sums + (group * taps * width + sources[block + i])
                for f in range(0, width, LANES):
                    value = splat(0)
                    for each in range(shares):
                        value = value + load(source + (each * groups * taps * width + f), LANES)
                    store(scratch + (i * width + f), value, LANES)
            transpose_matrix(
                scratch, width, count, filters, dw + (group * filters * taps + block), taps
            )
