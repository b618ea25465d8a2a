"""Rotary positions."""

from __future__ import annotations

from oarlock.kernels.cpu.native.lowlevel import Floats, Ints, share
from oarlock.kernels.cpu.native.simd import copy, load, store
from oarlock.kernels.cpu.target import LANES


def rotate(
    task: int,
    tasks: int,
    scratch: Floats,
    offsets: Ints,
    sequences: int,
    table: Floats,
    heads: int,
    size: int,
    sign: int,
    x: Floats,
    y: Floats,
    width: int,
) -> None:
    """A row of `table` has the cosines of one step's angles, and then their sines."""
    start, stop = share(offsets[sequences], task, tasks)
    half = size // 2
    sequence = 0
    for row in range(start, stop):
        while offsets[sequence + 1] <= row:
            sequence += 1
        cosines = table + (row - offsets[sequence]) * size
        for i in range(0, half, LANES):
            left = half - i
            cos = load(cosines + i, left)
            sin = load(cosines + (half + i), left) * sign
            for head in range(heads):
                at = row * width + head * size + i
                first = load(x + at, left)
                second = load(x + (at + half), left)
                store(y + at, first * cos - second * sin, left)
                store(y + (at + half), second * cos + first * sin, left)
        rest = row * width + heads * size
        copy(x + rest, y + rest, width - heads * size)
