"""The softmax and the maximum over the steps of each sequence."""

from __future__ import annotations

from oarlock.kernels.cpu.native.activation import softmax_row
from oarlock.kernels.cpu.native.lowlevel import Floats, Ints, share
from oarlock.kernels.cpu.native.simd import copy, fill_zeros, load, splat, store, total
from oarlock.kernels.cpu.target import LANES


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
