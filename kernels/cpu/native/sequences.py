"""The softmax, the maximum and the votes of filters over the steps of each sequence."""

from __future__ import annotations

from oarlock.kernels.cpu.native.activation import softmax_row
from oarlock.kernels.cpu.native.lowlevel import Floats, Ints, helper, share
from oarlock.kernels.cpu.native.simd import (
    at_least,
    copy,
    fill_zeros,
    load,
    splat,
    sqrt,
    store,
    total,
    where,
)
from oarlock.kernels.cpu.target import LANES
from oarlock.kernels.reference.sequences import LEAST_BAND, RIVALS, ROOT_OFFSET, TAPS, TIE


def softmax(
    task: int, tasks: int, scratch: Floats, offsets: Ints, sequences: int, x: Floats, y: Floats
) -> None:
    start, stop = share(sequences, task, tasks)
    for k in range(start, stop):
        first = offsets[k]
        if offsets[k + 1] > first:
            softmax_row(x + first, y + first, offsets[k + 1] - first)


def softmax_backward(
    task: int,
    tasks: int,
    scratch: Floats,
    offsets: Ints,
    sequences: int,
    y: Floats,
    dy: Floats,
    dx: Floats,
) -> None:
    start, stop = share(sequences, task, tasks)
    for k in range(start, stop):
        end = offsets[k + 1]
        sums = splat(0)
        for i in range(offsets[k], end, LANES):
            sums = sums + load(y + i, end - i) * load(dy + i, end - i)
        along = total(sums)
        for i in range(offsets[k], end, LANES):
            store(dx + i, load(y + i, end - i) * (load(dy + i, end - i) - along), end - i)


def maximum(
    task: int,
    tasks: int,
    scratch: Floats,
    offsets: Ints,
    sequences: int,
    width: int,
    x: Floats,
    y: Floats,
    winners: Ints,
) -> None:
    start, stop = share(sequences, task, tasks)
    for k in range(start, stop):
        first = offsets[k]
        largest = y + k * width
        rows = winners + k * width
        if offsets[k + 1] == first:
            fill_zeros(largest, width)
            continue
        copy(x + first * width, largest, width)
        for j in range(width):
            rows[j] = first
        for row in range(first + 1, offsets[k + 1]):
            values = x + row * width
            for j in range(width):
                # The first NaN wins, and stays. With no branch, the compiler makes vectors of this.
                old = largest[j]
                wins = (old == old) & (not values[j] <= old)
                largest[j] = values[j] if wins else old
                rows[j] = row if wins else rows[j]


def maximum_backward(
    task: int,
    tasks: int,
    scratch: Floats,
    offsets: Ints,
    sequences: int,
    width: int,
    dy: Floats,
    winners: Ints,
    dx: Floats,
) -> None:
    start, stop = share(sequences, task, tasks)
    for k in range(start, stop):
        steps = offsets[k + 1] - offsets[k]
        if steps:
            fill_zeros(dx + offsets[k] * width, steps * width)
            for j in range(width):
                dx[winners[k * width + j] * width + j] = dy[k * width + j]


@helper
def _value(x: Floats, step: int, length: int, channels: int, of_changes: int) -> float:
    """One channel's value at a step, or its change from the step before; 0 outside the series."""
    if step < of_changes or step >= length:
        return 0.0
    value: float = x[step * channels] - (x[(step - 1) * channels] if of_changes else 0.0)
    return value


@helper
def _vote(answers: Floats, votes: Floats, groups: int, count: int) -> None:
    """Adds one step's votes. `answers` has a vector for each rival, of `count` groups."""
    zero = splat(0)
    highest = lowest = load(answers, LANES)
    for rival in range(1, RIVALS):
        own = load(answers + rival * LANES, LANES)
        highest = at_least(own, highest)
        lowest = where(lowest > own, own, lowest)
    band = (highest - lowest) * TIE
    inverse = where(band > LEAST_BAND, 1 / band, zero)
    for rival in range(RIVALS):
        own = load(answers + rival * LANES, LANES)
        as_highest = at_least((own - highest + band) * inverse, zero) * at_least(own, zero)
        as_lowest = at_least((lowest - own + band) * inverse, zero)
        first = votes + rival * groups
        second = first + RIVALS * groups
        store(first, load(first, count) + as_highest, count)
        store(second, load(second, count) + as_lowest, count)


def compete(
    task: int,
    tasks: int,
    scratch: Floats,
    offsets: Ints,
    sequences: int,
    x: Floats,
    filters: Floats,
    y: Floats,
    levels: int,
    channels: int,
    groups: int,
    of_changes: int,
) -> None:
    answers = scratch
    taps = scratch + RIVALS * LANES
    depth = TAPS * channels
    size = 2 * RIVALS * groups
    start, stop = share(sequences * levels, task, tasks)
    for item in range(start, stop):
        level = item % levels
        own = x + offsets[item // levels] * channels
        length = offsets[item // levels + 1] - offsets[item // levels]
        bank = filters + level * depth * RIVALS * groups
        votes = y + item * size
        fill_zeros(votes, size)
        for step in range(length):
            for channel in range(channels):
                middle = _value(own + channel, step, length, channels, of_changes)
                for tap in range(TAPS):
                    at = step + (tap - TAPS // 2) * (1 << level)
                    found = _value(own + channel, at, length, channels, of_changes)
                    taps[tap * channels + channel] = found - middle
            for group in range(0, groups, LANES):
                for rival in range(RIVALS):
                    answer = splat(0)
                    for j in range(depth):
                        weights = bank + (j * RIVALS + rival) * groups + group
                        answer = answer + load(weights, groups - group) * taps[j]
                    store(answers + rival * LANES, answer, LANES)
                _vote(answers, votes + group, groups, groups - group)
        for i in range(0, size, LANES):
            store(
                votes + i, sqrt(load(votes + i, size - i) / max(length, 1) + ROOT_OFFSET), size - i
            )
