"""The updates and schedules of PaddlePaddle v1 and of Caffe, where they are not PyTorch's.

Both keep the learning rate inside the velocity, so a change of rate takes effect gradually.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from oarlock.kernels.types import Array
from oarlock.model.settings.optimizer import MANUAL_SCHEDULES, manual_pieces
from oarlock.proto import OptimizerConfig


class Update(NamedTuple):
    """The settings of one update of some parameters."""

    config: OptimizerConfig
    number: int  # from 1
    rate: float
    l2: float
    l1: float
    momentum: float


def _scale(xp: Any, update: Update, g: Array, slots: Sequence[Array]) -> Any:
    """What PaddlePaddle's method multiplies the rate by, value by value."""
    method = update.config.learning_method
    rou = update.config.ada_rou
    epsilon = update.config.ada_epsilon
    if method in ("momentum", "torch_momentum"):
        return 1 - update.momentum if method == "torch_momentum" and update.number > 1 else 1
    square = slots[0]
    other = slots[-1]
    if method == "adagrad":
        square += g * g
        return 1 / xp.sqrt(square + epsilon)
    gain = 1 if update.number == 1 and method != "adadelta" else 1 - rou
    square[...] = rou * square + gain * g * g
    if method == "decayed_adagrad":
        return 1 / xp.sqrt(square + epsilon)
    if method == "rmsprop":
        other += (1 - rou) * (g - other)
        return 1 / xp.sqrt(xp.maximum(square - other * other, 0) + epsilon)
    scale = xp.sqrt((other + epsilon) / (square + epsilon))  # adadelta
    other += (1 - rou) * (xp.square(scale * g) - other)
    return scale


def _adam_step(xp: Any, update: Update, g: Array, slots: Sequence[Array]) -> Any:
    mean, size = slots
    beta1 = update.config.adam_beta1
    beta2 = update.config.adam_beta2
    mean += (1 - beta1) * (g - mean)
    rate = update.rate / (1 - beta1**update.number)
    if update.config.learning_method == "adamax":
        xp.maximum(beta2 * size, abs(g), out=size)
        return rate * mean / xp.where(size == 0, 1, size)  # the old engine made a NaN of 0 / 0
    size += (1 - beta2) * (g * g - size)
    rate *= math.sqrt(1 - beta2**update.number)
    return rate * mean / (xp.sqrt(size) + update.config.adam_epsilon)


def _paddle(xp: Any, update: Update, w: Array, g: Array, slots: Sequence[Array]) -> None:
    rate = update.rate
    if update.config.learning_method in ("adam", "adamax"):
        w -= _adam_step(xp, update, g, slots)
    else:
        rate = rate * _scale(xp, update, g, slots[1:])
        velocity = slots[0]
        velocity *= update.momentum
        velocity += rate * (g + update.l2 * w if update.l2 and not update.l1 else g)
        w -= velocity
    if update.l1:
        w[...] = xp.sign(w) * xp.maximum(abs(w) - rate * update.l1, 0) / (1 + rate * update.l2)


def _caffe(xp: Any, update: Update, w: Array, g: Array, slots: Sequence[Array]) -> None:
    g = g + update.l2 * w + (update.l1 * xp.sign(w) if update.l1 else 0)
    if update.config.learning_method == "adam":
        w -= _adam_step(xp, update, g, slots)
        return
    g = update.rate * g
    velocity = slots[0]
    velocity *= update.momentum
    velocity += g
    if update.config.learning_method == "nesterov":
        w -= update.momentum * velocity + g
    else:
        w -= velocity


UPDATE_RULES: dict[str, Callable[[Any, Update, Array, Array, Sequence[Array]], None]] = {
    "paddle": _paddle,
    "caffe": _caffe,
}

# The rate, from the first one, learning_rate_decay_a and _b, and the progress n.
_RATES: dict[str, Callable[[float, float, float, float], float]] = {
    "poly": lambda top, a, b, n: top * math.pow(1 + a * n, -b),
    "caffe_poly": lambda top, a, b, n: top * math.pow(1 - n / a, b) if n <= a else 0,
    "exp": lambda top, a, b, n: top * math.pow(a, n / b),
    "discexp": lambda top, a, b, n: top * math.pow(a, n // b),
    "linear": lambda top, a, b, n: max(top - a * n, b),
    "sigmoid": lambda top, a, b, n: top * (1 + math.tanh(a * (n - b) / 2)) / 2,
}


def scheduled_rate(config: OptimizerConfig, n: float) -> float:
    """The learning rate after n samples, updates or passes, whichever the schedule counts."""
    if config.learning_rate_schedule in MANUAL_SCHEDULES:
        pieces = manual_pieces(config.learning_rate_args)
        factor = next((factor for last, factor in pieces if n <= last), pieces[-1][1])
        return config.learning_rate * factor
    formula = _RATES[config.learning_rate_schedule]
    try:
        return formula(
            config.learning_rate, config.learning_rate_decay_a, config.learning_rate_decay_b, n
        )
    except OverflowError:
        return math.inf  # training then says that it diverged
