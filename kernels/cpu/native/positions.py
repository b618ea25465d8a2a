"""Positions. Each task takes an even share of the rows that the offsets cover."""

from __future__ import annotations

from oarlock.kernels.cpu.native.lowlevel import Floats, Ints, share
from oarlock.kernels.cpu.native.simd import add_scaled, fill_zeros, load, store
from oarlock.kernels.cpu.target import LANES


def add_sinusoids(
    task: int,
    tasks: int,
    scratch: Floats,
    offsets: Ints,
    sequences: int,
    coarse: Floats,
    fine: Floats,
    stride: int,
    alpha: float,
    beta: float,
    x: Floats,
    y: Floats,
    width: int,
) -> None:
    """`coarse` has the sinusoids of the multiples of `stride`, and `fine` of the steps below it."""
    start, stop = share(offsets[sequences], task, tasks)
    half = width // 2
    for sequence in range(sequences):
        first = offsets[sequence]
        for row in range(max(first, start), min(offsets[sequence + 1], stop)):
            a = coarse + (row - first) // stride * width
            b = fine + (row - first) % stride * width
            for j in range(0, half, LANES):
                left = half - j
                sin_a = load(a + j, left)
                cos_a = load(a + half + j, left)
                sin_b = load(b + j, left)
                cos_b = load(b + half + j, left)
                sine = sin_a * cos_b + cos_a * sin_b
                cosine = cos_a * cos_b - sin_a * sin_b
                i = row * width + j
                store(y + i, alpha * load(x + i, left) + beta * sine, left)
                store(y + half + i, alpha * load(x + half + i, left) + beta * cosine, left)


def add_learned(
    task: int,
    tasks: int,
    scratch: Floats,
    offsets: Ints,
    sequences: int,
    table: Floats,
    x: Floats,
    y: Floats,
    width: int,
) -> None:
    start, stop = share(offsets[sequences], task, tasks)
    for sequence in range(sequences):
        first = offsets[sequence] * width
        end = min(offsets[sequence + 1], stop) * width
        for i in range(max(first, start * width), end, LANES):
            store(y + i, load(x + i, end - i) + load(table + (i - first), end - i), end - i)


def add_learned_backward(
    task: int,
    tasks: int,
    scratch: Floats,
    offsets: Ints,
    sequences: int,
    dy: Floats,
    dtable: Floats,
    steps: int,
    width: int,
) -> None:
    """Each task owns some steps, and adds the sequences to them in order."""
    start, stop = share(steps, task, tasks)
    fill_zeros(dtable + start * width, (stop - start) * width)
    for sequence in range(sequences):
        first = offsets[sequence] + start
        count = min(stop - start, offsets[sequence + 1] - first)
        add_scaled(dy + first * width, 1.0, dtable + start * width, count * width)
