"""Slopes and gates for each channel of [rows, width].

Sums take a block of rows at a time, so that they stay in registers and the block in the L1 cache.
"""

from __future__ import annotations

from oarlock.kernels.cpu.native.lowlevel import Floats, share
from oarlock.kernels.cpu.native.simd import fill_zeros, load, splat, store, where
from oarlock.kernels.cpu.target import LANES

_BLOCK = 16


def prelu(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    rows: int,
    width: int,
    slopes: Floats,
    y: Floats,
) -> None:
    start, stop = share(rows, task, tasks)
    for row in range(start, stop):
        for c in range(0, width, LANES):
            at = row * width + c
            left = width - c
            value = load(x + at, left)
            store(y + at, where(value > 0, value, value * load(slopes + c, left)), left)


def prelu_backward(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    rows: int,
    width: int,
    slopes: Floats,
    dy: Floats,
    dx: Floats,
    sums: Floats,
) -> None:
    start, stop = share(rows, task, tasks)
    own = sums + task * width
    fill_zeros(own, width)
    for block in range(start, stop, _BLOCK):
        for c in range(0, width, LANES):
            left = width - c
            slope = load(slopes + c, left)
            total = splat(0)
            for row in range(block, min(block + _BLOCK, stop)):
                at = row * width + c
                value = load(x + at, left)
                gradient = load(dy + at, left)
                total = total + where(value > 0, splat(0), value * gradient)
                store(dx + at, where(value > 0, gradient, slope * gradient), left)
            store(own + c, load(own + c, left) + total, left)


def gate_backward(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    samples: int,
    pixels: int,
    width: int,
    gate: Floats,
    dy: Floats,
    dx: Floats,
    dgate: Floats,
) -> None:
    start, stop = share(samples, task, tasks)
    for sample in range(start, stop):
        own = dgate + sample * width
        fill_zeros(own, width)
        for row in range(sample * pixels, (sample + 1) * pixels):
            for c in range(0, width, LANES):
                left = width - c
                at = row * width + c
                gradient = load(dy + at, left)
                store(own + c, load(own + c, left) + gradient * load(x + at, left), left)
                store(dx + at, gradient * load(gate + (sample * width + c), left), left)
