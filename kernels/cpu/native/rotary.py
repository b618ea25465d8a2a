"""Rotary positions."""

from __future__ import annotations

from oarlock.kernels.cpu.native.lowlevel import Floats, Ints, helper, share
from oarlock.kernels.cpu.native.simd import copy, load, store
from oarlock.kernels.cpu.target import LANES


@helper
def _turn(
    angles: Floats, heads: int, size: int, sign: int, x: Floats, y: Floats, width: int
) -> None:
    """Turns one row. `angles` has the cosines of its step's angles, and then their sines."""
    half = size // 2
    for i in range(0, half, LANES):
        left = half - i
        cos = load(angles + i, left)
        sin = load(angles + (half + i), left) * sign
        for head in range(heads):
            at = head * size + i
            first = load(x + at, left)
            second = load(x + (at + half), left)
            store(y + at, first * cos - second * sin, left)
            store(y + (at + half), second * cos + first * sin, left)
    copy(x + heads * size, y + heads * size, width - heads * size)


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
    start, stop = share(offsets[sequences], task, tasks)
    sequence = 0
    for row in range(start, stop):
        while offsets[sequence + 1] <= row:
            sequence += 1
        angles = table + (row - offsets[sequence]) * size
        _turn(angles, heads, size, sign, x + row * width, y + row * width, width)


def rotate_at(
    task: int,
    tasks: int,
    scratch: Floats,
    steps: Ints,
    rows: int,
    table: Floats,
    heads: int,
    size: int,
    x: Floats,
    y: Floats,
    width: int,
) -> None:
    start, stop = share(rows, task, tasks)
    for row in range(start, stop):
        _turn(table + steps[row] * size, heads, size, 1, x + row * width, y + row * width, width)
