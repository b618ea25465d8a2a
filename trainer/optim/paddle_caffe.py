"""The updates of PaddlePaddle v1 and of Caffe, where they are not PyTorch's.

Both keep the learning rate inside the velocity, so a change of rate takes effect gradually.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from oarlock.kernels.types import Array
from oarlock.proto import OptimizerConfig


class Turn(NamedTuple):
    """One update of some parameters."""

    config: OptimizerConfig
    number: int  # from 1
    rate: float
    l2: float
    l1: float
    momentum: float


def _scale(xp: Any, turn: Turn, g: Array, slots: Sequence[Array]) -> Any:
    """What PaddlePaddle's method multiplies the rate by, value by value."""
    method, rou, epsilon = turn.config.learning_method, turn.config.ada_rou, turn.config.ada_epsilon
    if method in ("momentum", "torch_momentum"):
        return 1 - turn.momentum if method == "torch_momentum" and turn.number > 1 else 1
    square, other = slots[0], slots[-1]
    if method == "adagrad":
        square += g * g
        return 1 / xp.sqrt(square + epsilon)
    square[...] = (
        rou * square + (1 if turn.number == 1 and method != "adadelta" else 1 - rou) * g * g
    )
    if method == "decayed_adagrad":
        return 1 / xp.sqrt(square + epsilon)
    if method == "rmsprop":
        other += (1 - rou) * (g - other)
        return 1 / xp.sqrt(xp.maximum(square - other * other, 0) + epsilon)
    scale = xp.sqrt((other + epsilon) / (square + epsilon))  # adadelta
    other += (1 - rou) * (xp.square(scale * g) - other)
    return scale


def _adam_step(xp: Any, turn: Turn, g: Array, slots: Sequence[Array]) -> Any:
    (mean, size), beta1, beta2 = slots, turn.config.adam_beta1, turn.config.adam_beta2
    mean += (1 - beta1) * (g - mean)
    rate = turn.rate / (1 - beta1**turn.number)
    if turn.config.learning_method == "adamax":
        xp.maximum(beta2 * size, abs(g), out=size)
        return rate * mean / xp.where(size == 0, 1, size)  # the old engine made a NaN of 0 / 0
    size += (1 - beta2) * (g * g - size)
    rate *= math.sqrt(1 - beta2**turn.number)
    return rate * mean / (xp.sqrt(size) + turn.config.adam_epsilon)


def _paddle(xp: Any, turn: Turn, w: Array, g: Array, slots: Sequence[Array]) -> None:
    rate = turn.rate
    if turn.config.learning_method in ("adam", "adamax"):
        w -= _adam_step(xp, turn, g, slots)
    else:
        velocity, rate = slots[0], rate * _scale(xp, turn, g, slots[1:])
        velocity *= turn.momentum
        velocity += rate * (g + turn.l2 * w if turn.l2 and not turn.l1 else g)
        w -= velocity
    if turn.l1:
        w[...] = xp.sign(w) * xp.maximum(abs(w) - rate * turn.l1, 0) / (1 + rate * turn.l2)


def _caffe(xp: Any, turn: Turn, w: Array, g: Array, slots: Sequence[Array]) -> None:
    g = g + turn.l2 * w + (turn.l1 * xp.sign(w) if turn.l1 else 0)
    if turn.config.learning_method == "adam":
        w -= _adam_step(xp, turn, g, slots)
        return
    velocity, g = slots[0], turn.rate * g
    velocity *= turn.momentum
    velocity += g
    w -= turn.momentum * velocity + g if turn.config.learning_method == "nesterov" else velocity


OLD_RULES: dict[str, Callable[[Any, Turn, Array, Array, Sequence[Array]], None]] = {
    "paddle": _paddle,
    "caffe": _caffe,
}
