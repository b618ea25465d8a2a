"""Optimizer steps, each in one pass over the parameters."""

from __future__ import annotations

from oarlock.kernels.cpu.native.lowlevel import Floats, share
from oarlock.kernels.cpu.native.simd import load, sqrt, store
from oarlock.kernels.cpu.target import LANES


def momentum(
    task: int,
    tasks: int,
    scratch: Floats,
    w: Floats,
    dw: Floats,
    velocity: Floats,
    settings: Floats,
    size: int,
) -> None:
    rate, decay, kept = settings[0], settings[1], settings[2]
    start, stop = share(size, task, tasks)
    for i in range(start, stop, LANES):
        left = stop - i
        weights = load(w + i, left)
        speed = kept * load(velocity + i, left) + load(dw + i, left) + decay * weights
        store(velocity + i, speed, left)
        store(w + i, weights - rate * speed, left)


def adam(
    task: int,
    tasks: int,
    scratch: Floats,
    w: Floats,
    dw: Floats,
    mean: Floats,
    square: Floats,
    settings: Floats,
    size: int,
) -> None:
    rate, decay, epsilon = settings[0], settings[1], settings[4]
    mean_gain, square_gain = settings[2], settings[3]
    start, stop = share(size, task, tasks)
    for i in range(start, stop, LANES):
        left = stop - i
        weights, first, second = load(w + i, left), load(mean + i, left), load(square + i, left)
        gradient = load(dw + i, left) + decay * weights
        first = first + mean_gain * (gradient - first)
        second = second + square_gain * (gradient * gradient - second)
        store(mean + i, first, left)
        store(square + i, second, left)
        store(w + i, weights - rate * first / (sqrt(second) + epsilon), left)
