"""Optimizer steps. The reference names each rule's slots and settings."""

from __future__ import annotations

import math
from typing import Any

from oarlock.kernels.cuda.native.arguments import Floats
from oarlock.kernels.cuda.native.blocks import (
    ONE,
    along_x,
)
from oarlock.kernels.cuda.native.formulas import (
    sign_of,
)
from oarlock.kernels.cuda.native.jit import device, kernel

RULES = ("momentum", "nesterov", "adam", "adamax", "adagrad", "rmsprop", "adadelta")
_MOMENTUM, _NESTEROV, _ADAM, _ADAMAX, _ADAGRAD, _RMSPROP, _ADADELTA = range(len(RULES))


@device
def _follow(slot: Floats, i: int, gain: float, value: float) -> Any:
    mean = slot[i] + gain * (value - slot[i])
    slot[i] = mean
    return mean


@device
def _accumulate(slot: Floats, i: int, kept: float, value: float) -> Any:
    total = kept * slot[i] + value
    slot[i] = total
    return total


@device
def _direction(rule: int, g: float, first: Floats, second: Floats, i: int, own: Any) -> Any:
    for_first, for_second, epsilon = own
    if rule == _MOMENTUM:
        return _accumulate(first, i, for_first, g)
    if rule == _NESTEROV:
        return g + for_first * _accumulate(first, i, for_first, g)
    if rule == _ADAGRAD:
        return g / (math.sqrt(_accumulate(first, i, ONE, g * g)) + epsilon)
    if rule == _ADAMAX:
        peak = max(second[i] - for_second * second[i], abs(g) + epsilon)
        second[i] = peak
        return _follow(first, i, for_first, g) / peak
    square = _follow(second, i, for_second, g * g)
    if rule == _ADAM:
        return _follow(first, i, for_first, g) / (math.sqrt(square) + epsilon)
    if rule == _RMSPROP:
        return _accumulate(first, i, for_first, g / (math.sqrt(square) + epsilon))
    move = g * math.sqrt(first[i] + epsilon) / math.sqrt(square + epsilon)
    _follow(first, i, for_second, move * move)
    return move


@kernel
def step(
    rule: int, w: Floats, dw: Floats, first: Floats, second: Floats, settings: Floats, size: int
) -> None:
    rate, l2, l1, shrink = settings[0], settings[1], settings[2], settings[3]
    own = settings[4], settings[5], settings[6]
    for i in along_x(size):
        weight = w[i]
        g = dw[i] + l2 * weight + l1 * sign_of(weight)
        w[i] = weight - (shrink * weight + rate * _direction(rule, g, first, second, i, own))


@kernel
def blend(x: Floats, mean: Floats, gain: Floats, size: int) -> None:
    share = gain[0]
    for i in along_x(size):
        mean[i] = x[i] if share == ONE else mean[i] + share * (x[i] - mean[i])
