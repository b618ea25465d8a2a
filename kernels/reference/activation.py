"""Activations and their derivatives."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oarlock.kernels.recording import Family, recorded
from oarlock.kernels.types import Array

# The activations whose derivative follows from their output, so that they can run in place.
IN_PLACE_ACTIVATIONS = (
    "relu",
    "sigmoid",
    "tanh",
    "softmax",
    "stanh",
    "brelu",
    "relu6",
    "elu",
    "exponential",
    "sqrt",
    "reciprocal",
)
ACTIVATIONS = (
    *IN_PLACE_ACTIVATIONS,
    "softrelu",
    "abs",
    "square",
    "log",
    "leaky_relu",
    "gelu",
    "silu",
)

_STANH_HEIGHT, _STANH_SLOPE = 1.7159, 2 / 3
SIGMOID_FLOOR = -40  # of x, so that the logarithm of a sigmoid is finite
_BRELU_TOP = 24
RELU6_TOP = 6
_SOFTRELU_LIMIT = 40


def softmax(x: Array) -> Array:
    powers: Array = np.exp(x - x.max(1, keepdims=True))
    powers /= powers.sum(1, keepdims=True)
    return powers


def _sigmoid(x: Array) -> Array:
    y: Array = 1 / (1 + np.exp(-np.maximum(x, SIGMOID_FLOOR)))
    return y


def _normal_share(x: Array) -> Array:
    """The share of a standard normal distribution that lies below x. NumPy has no erfc."""
    doubled: Array = np.vectorize(math.erfc, [x.dtype])(-x / math.sqrt(2))
    return doubled / 2


class _Formula(NamedTuple):
    value: Callable[[Array], Array]
    gradient: Callable[[Array, Array, Array], Array]  # from x, y and dy


def _clamped(top: float) -> _Formula:
    return _Formula(
        lambda x: np.clip(x, 0, top), lambda x, y, dy: np.where((y > 0) & (y < top), dy, 0)
    )


def _leaky(slope: float) -> _Formula:
    return _Formula(
        lambda x: np.where(x > 0, x, slope * x), lambda x, y, dy: np.where(x > 0, dy, slope * dy)
    )


FORMULAS = {
    "linear": _Formula(lambda x: x, lambda x, y, dy: dy),
    "relu": _Formula(lambda x: np.maximum(x, 0), lambda x, y, dy: np.where(y > 0, dy, 0)),
    "sigmoid": _Formula(_sigmoid, lambda x, y, dy: dy * y * (1 - y)),
    "tanh": _Formula(np.tanh, lambda x, y, dy: dy * (1 - y * y)),
    "softmax": _Formula(softmax, lambda x, y, dy: y * (dy - (dy * y).sum(1, keepdims=True))),
    "stanh": _Formula(
        lambda x: _STANH_HEIGHT * np.tanh(_STANH_SLOPE * x),
        lambda x, y, dy: dy * _STANH_SLOPE * (_STANH_HEIGHT - y * y / _STANH_HEIGHT),
    ),
    "brelu": _clamped(_BRELU_TOP),
    "relu6": _clamped(RELU6_TOP),
    "elu": _Formula(
        lambda x: np.where(x > 0, x, np.expm1(x)),
        lambda x, y, dy: np.where(y > 0, dy, dy * (y + 1)),
    ),
    "gelu": _Formula(
        lambda x: x * _normal_share(x),
        lambda x, y, dy: dy * (_normal_share(x) + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi)),
    ),
    "silu": _Formula(
        lambda x: x * _sigmoid(x), lambda x, y, dy: dy * _sigmoid(x) * (1 + x * _sigmoid(-x))
    ),
    "exponential": _Formula(np.exp, lambda x, y, dy: dy * y),
    "sqrt": _Formula(np.sqrt, lambda x, y, dy: dy / (2 * y)),
    "reciprocal": _Formula(np.reciprocal, lambda x, y, dy: -dy * y * y),
    "softrelu": _Formula(
        lambda x: np.log1p(np.exp(np.clip(x, -_SOFTRELU_LIMIT, _SOFTRELU_LIMIT))),
        lambda x, y, dy: np.where(np.abs(x) < _SOFTRELU_LIMIT, dy * _sigmoid(x), 0),
    ),
    "abs": _Formula(np.abs, lambda x, y, dy: dy * np.sign(x)),
    "square": _Formula(np.square, lambda x, y, dy: 2 * dy * x),
    "log": _Formula(np.log, lambda x, y, dy: dy / x),
}


def _formula(name: str, slope: float) -> _Formula:
    return _leaky(slope) if name == "leaky_relu" else FORMULAS[name]


class ActivationKernels(Family):
    """Arrays are [rows, size]. For IN_PLACE_ACTIVATIONS, y may be x and dx may be dy."""

    @recorded
    def forward(self, name: str, x: Array, y: Array, slope: float = 0) -> None:
        """`slope` is leaky_relu's."""
        y[...] = _formula(name, slope).value(x)

    @recorded
    def backward(
        self, name: str, x: Array, y: Array, dy: Array, dx: Array, slope: float = 0
    ) -> None:
        dx[...] = _formula(name, slope).gradient(x, y, dy)
