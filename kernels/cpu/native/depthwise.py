"""Depthwise convolution, with vectors across the channels, on the tables of stencils.py.

Four pixels by two vectors go together, so that eight sums are in flight and each weight is loaded
once for four of them. The weights are [tap, channel]. Groups take the images too unevenly for a
processor to foresee, so each prefetches an even part of them.
"""

from __future__ import annotations

from typing import Any

from numba.core import types

from oarlock.kernels.cpu.native.lowlevel import FLOATS, Floats, Offsets, emitted, helper, share
from oarlock.kernels.cpu.native.simd import (
    Vector,
    at_least,
    emit_first_lanes,
    emit_masked_load,
    fill_zeros,
    load,
    prefetch_part,
    splat,
    store,
    vector,
)
from oarlock.kernels.cpu.stencils import COUNT, FIRST_TAP, GROUP_WORDS, SOURCES, STOP_TAP, TARGETS
from oarlock.kernels.cpu.target import LANES

_PAIR = 2 * LANES


@emitted(vector(FLOATS, types.int64))
def _masked_load(builder: Any, pointer: Any, count: Any) -> Any:
    return emit_masked_load(builder, pointer, emit_first_lanes(builder, count))


@helper
def _load_pair(source: Floats, left: int) -> tuple[Vector, Vector]:
    if left >= _PAIR:
        return load(source, LANES), load(source + LANES, LANES)
    return _masked_load(source, left), _masked_load(source + LANES, left - LANES)


@helper
def _store_pair(target: Floats, pair: Any, floor: Vector, left: int) -> None:
    store(target, at_least(pair[0], floor), left)
    if left > LANES:
        store(target + LANES, at_least(pair[1], floor), left - LANES)


@helper
def _add_products(sums: Any, source: Floats, factors: Any, left: int) -> tuple[Vector, Vector]:
    first, second = _load_pair(source, left)
    return sums[0] + first * factors[0], sums[1] + second * factors[1]


@helper
def _pixels(image: Floats, offsets: Offsets) -> Any:
    return image + offsets[0], image + offsets[1], image + offsets[2], image + offsets[3]


@helper
def _convolve_pair(
    group: Offsets, taps: Offsets, arrays: Any, floor: Vector, c: int, left: int
) -> None:
    x, w, bias, y = arrays
    x0, x1, x2, x3 = _pixels(x + c, group + SOURCES)
    y0 = y1 = y2 = y3 = _load_pair(bias + c, left)
    for tap in range(group[FIRST_TAP], group[STOP_TAP]):
        at = taps[2 * tap]
        weights = _load_pair(w + (taps[2 * tap + 1] + c), left)
        y0 = _add_products(y0, x0 + at, weights, left)
        y1 = _add_products(y1, x1 + at, weights, left)
        y2 = _add_products(y2, x2 + at, weights, left)
        y3 = _add_products(y3, x3 + at, weights, left)
    targets = _pixels(y + c, group + TARGETS)
    _store_pair(targets[0], y0, floor, left)
    _store_pair(targets[1], y1, floor, left)
    _store_pair(targets[2], y2, floor, left)
    _store_pair(targets[3], y3, floor, left)


def convolve(
    task: int,
    tasks: int,
    scratch: Floats,
    samples: int,
    channels: int,
    groups: Offsets,
    group_count: int,
    ahead: int,
    taps: Offsets,
    x: Floats,
    x_size: int,
    w: Floats,
    bias: Floats,
    floor: float,
    y: Floats,
    y_size: int,
) -> None:
    """y = bias + the sum over each pixel's taps of x * w. With other tables it is the transpose."""
    whole = channels & -_PAIR
    start, stop = share(samples * group_count, task, tasks)
    for piece in range(start, stop):
        sample = piece // group_count
        group = groups + (piece - sample * group_count) * GROUP_WORDS
        prefetch_part(x, x_size, piece + ahead, group_count)
        prefetch_part(y, y_size, piece + ahead, group_count)
        arrays = x + sample * x_size, w, bias, y + sample * y_size
        for c in range(0, whole, _PAIR):
            _convolve_pair(group, taps, arrays, splat(floor), c, _PAIR)
        if whole < channels:
            _convolve_pair(group, taps, arrays, splat(floor), whole, channels & (_PAIR - 1))


@helper
def _add_pair_gradient(group: Offsets, taps: Offsets, arrays: Any, c: int, left: int) -> None:
    x, dy, sums = arrays
    x0, x1, x2, x3 = _pixels(x + c, group + SOURCES)
    targets = _pixels(dy + c, group + TARGETS)
    zeros = splat(0), splat(0)
    dy0 = _load_pair(targets[0], left)
    dy1 = _load_pair(targets[1], left) if group[COUNT] > 1 else zeros
    dy2 = _load_pair(targets[2], left) if group[COUNT] > 2 else zeros
    dy3 = _load_pair(targets[3], left) if group[COUNT] > 3 else zeros
    for tap in range(group[FIRST_TAP], group[STOP_TAP]):
        at = taps[2 * tap]
        target = sums + (taps[2 * tap + 1] + c)
        total = _load_pair(target, _PAIR)
        total = _add_products(total, x0 + at, dy0, left)
        total = _add_products(total, x1 + at, dy1, left)
        total = _add_products(total, x2 + at, dy2, left)
        total = _add_products(total, x3 + at, dy3, left)
        store(target, total[0], LANES)
        store(target + LANES, total[1], LANES)


def weight_gradient(
    task: int,
    tasks: int,
    scratch: Floats,
    samples: int,
    channels: int,
    groups: Offsets,
    group_count: int,
    ahead: int,
    taps: Offsets,
    x: Floats,
    x_size: int,
    dy: Floats,
    y_size: int,
    sums: Floats,
    sums_size: int,
) -> None:
    """sums[task, tap, channel] = the sum of x * dy over the task's pixels, in whole pairs."""
    own = sums + task * sums_size
    fill_zeros(own, sums_size)
    whole = channels & -_PAIR
    start, stop = share(samples * group_count, task, tasks)
    for piece in range(start, stop):
        sample = piece // group_count
        group = groups + (piece - sample * group_count) * GROUP_WORDS
        prefetch_part(x, x_size, piece + ahead, group_count)
        prefetch_part(dy, y_size, piece + ahead, group_count)
        arrays = x + sample * x_size, dy + sample * y_size, own
        for c in range(0, whole, _PAIR):
            _add_pair_gradient(group, taps, arrays, c, _PAIR)
        if whole < channels:
            _add_pair_gradient(group, taps, arrays, whole, channels & (_PAIR - 1))
