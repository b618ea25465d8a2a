"""Local response normalization.

Each pixel gets a line of scratch with `size` zeros at both ends, so that a window is a few loads.
Several lines are written before any is read: a load that straddles two fresh stores would stall.
"""

from __future__ import annotations

from oarlock.kernels.cpu.arguments import RESPONSE_ROWS
from oarlock.kernels.cpu.native.lowlevel import Floats, helper, share
from oarlock.kernels.cpu.native.simd import Vector, fill_zeros, load, splat, store
from oarlock.kernels.cpu.native.vector_math import exp, log
from oarlock.kernels.cpu.target import LANES


@helper
def _square(x: Floats, count: int, width: int, lines: Floats, line: int) -> None:
    for row in range(count):
        for c in range(0, width, LANES):
            value = load(x + (row * width + c), width - c)
            store(lines + (row * line + c), value * value, LANES)


@helper
def _window_sum(first: Floats, size: int) -> Vector:
    sums = splat(0)
    for k in range(size):
        sums = sums + load(first + k, LANES)
    return sums


def forward(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    rows: int,
    width: int,
    size: int,
    before: int,
    line: int,
    scale: float,
    power: float,
    offset: float,
    y: Floats,
) -> None:
    start, stop = share(rows, task, tasks)
    fill_zeros(scratch, RESPONSE_ROWS * line)
    squares = scratch + size
    for block in range(start, stop, RESPONSE_ROWS):
        count = min(RESPONSE_ROWS, stop - block)
        _square(x + block * width, count, width, squares, line)
        for row in range(count):
            for c in range(0, width, LANES):
                at = (block + row) * width + c
                left = width - c
                base = offset + scale * _window_sum(squares + (row * line + c - before), size)
                store(y + at, load(x + at, left) * exp(-power * log(base)), left)


def backward(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    rows: int,
    width: int,
    size: int,
    before: int,
    line: int,
    scale: float,
    power: float,
    offset: float,
    dy: Floats,
    dx: Floats,
) -> None:
    start, stop = share(rows, task, tasks)
    fill_zeros(scratch, 2 * RESPONSE_ROWS * line)
    squares = scratch + size
    shares = scratch + (RESPONSE_ROWS * line + size)
    for block in range(start, stop, RESPONSE_ROWS):
        count = min(RESPONSE_ROWS, stop - block)
        _square(x + block * width, count, width, squares, line)
        for row in range(count):
            for c in range(0, width, LANES):
                at = (block + row) * width + c
                left = width - c
                base = offset + scale * _window_sum(squares + (row * line + c - before), size)
                direct = load(dy + at, left) * exp(-power * log(base))
                store(dx + at, direct, left)
                store(shares + (row * line + c), direct * load(x + at, left) / base, left)
        for row in range(count):
            for c in range(0, width, LANES):
                at = (block + row) * width + c
                left = width - c
                around = _window_sum(shares + (row * line + c - (size - 1 - before)), size)
                indirect = 2 * power * scale * load(x + at, left) * around
                store(dx + at, load(dx + at, left) - indirect, left)
