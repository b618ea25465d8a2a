"""The activations: one table of their formulas and facts, and the operations that apply them.

A row of the table is all that a new activation needs. The compiled back ends and the ONNX exporter
have formulas of their own for some of them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from oarlock.kernels.recording import Family, recorded
from oarlock.kernels.types import Array

STANH_HEIGHT = 1.7159
STANH_SLOPE = 2 / 3
SIGMOID_FLOOR = -40  # of x, so that the logarithm of a sigmoid is finite
BRELU_TOP = 24
RELU6_TOP = 6
SOFTRELU_LIMIT = 40
# gelu_tanh is x * (1 + tanh(u)) / 2, where u = GELU_LINEAR * x + GELU_CUBIC * x^3.
GELU_LINEAR = math.sqrt(2 / math.pi)
GELU_CUBIC = 0.044715 * GELU_LINEAR
GLU_ACTIVATIONS = ("silu", "gelu", "gelu_tanh", "sigmoid", "relu")


def softmax(x: Array) -> Array:
    """The softmax along the last axis."""
    powers: Array = np.exp(x - x.max(-1, keepdims=True))
    powers /= powers.sum(-1, keepdims=True)
    return powers


def softmax_gradient(y: Array, dy: Array) -> Array:
    """The gradient of a softmax's input, from its output y."""
    dx: Array = y * (dy - (dy * y).sum(-1, keepdims=True))
    return dx


def _sigmoid(x: Array) -> Array:
    y: Array = 1 / (1 + np.exp(-np.maximum(x, SIGMOID_FLOOR)))
    return y


def _normal_cdf(x: Array) -> Array:
    """The standard normal distribution function. NumPy has no erfc, so CuPy cannot run this."""
    # A memoryview gives Python's floats, in half the time that np.vectorize takes.
    doubled = map(math.erfc, (-x / math.sqrt(2)).ravel().data)
    return np.fromiter(doubled, x.dtype, x.size).reshape(x.shape) / 2


def _tanh_gate(x: Array) -> Array:
    """(1 + tanh(u)) / 2 as a sigmoid, which keeps its precision where it is near 0."""
    gate: Array = 1 / (1 + np.exp(-2 * x * (GELU_LINEAR + GELU_CUBIC * x * x)))
    return gate


def _gelu_tanh_gradient(x: Array, y: Array, dy: Array) -> Array:
    gate = _tanh_gate(x)
    dx: Array = dy * (gate + 2 * x * gate * (1 - gate) * (GELU_LINEAR + 3 * GELU_CUBIC * x * x))
    return dx


class ActivationSpec(NamedTuple):
    """An activation's formulas, and what the rest of Oarlock needs to know about it."""

    value: Callable[[Array], Array]  # y, from x
    gradient: Callable[[Array, Array, Array], Array]  # dx, from x, y and dy
    in_place: bool = False  # its gradient does not read x, so y may overwrite x
    keeps_slope: bool = False  # its slope is costly, so the forward pass of training saves it
    is_rectifier: bool = False  # the weights before it start by He's rule
    is_signed: bool = False  # it is meant to give negative values too, so never probabilities


def _clamped(top: float) -> ActivationSpec:
    return ActivationSpec(
        lambda x: np.clip(x, 0, top),
        lambda x, y, dy: np.where((y > 0) & (y < top), dy, 0),
        in_place=True,
        is_rectifier=True,
    )


def _leaky(slope: float) -> ActivationSpec:
    return ActivationSpec(
        lambda x: np.where(x > 0, x, slope * x),
        lambda x, y, dy: np.where(x > 0, dy, slope * dy),
        is_rectifier=True,
        is_signed=True,
    )


ACTIVATIONS = {
    "relu": ActivationSpec(
        lambda x: np.maximum(x, 0),
        lambda x, y, dy: np.where(y > 0, dy, 0),
        in_place=True,
        is_rectifier=True,
    ),
    "sigmoid": ActivationSpec(_sigmoid, lambda x, y, dy: dy * y * (1 - y), in_place=True),
    "tanh": ActivationSpec(
        np.tanh, lambda x, y, dy: dy * (1 - y * y), in_place=True, is_signed=True
    ),
    "softmax": ActivationSpec(softmax, lambda x, y, dy: softmax_gradient(y, dy), in_place=True),
    "stanh": ActivationSpec(
        lambda x: STANH_HEIGHT * np.tanh(STANH_SLOPE * x),
        lambda x, y, dy: dy * STANH_SLOPE * (STANH_HEIGHT - y * y / STANH_HEIGHT),
        in_place=True,
        is_signed=True,
    ),
    "brelu": _clamped(BRELU_TOP),
    "relu6": _clamped(RELU6_TOP),
    "elu": ActivationSpec(
        lambda x: np.where(x > 0, x, np.expm1(x)),
        lambda x, y, dy: np.where(y > 0, dy, dy * (y + 1)),
        in_place=True,
        is_rectifier=True,
        is_signed=True,
    ),
    "exponential": ActivationSpec(np.exp, lambda x, y, dy: dy * y, in_place=True),
    "sqrt": ActivationSpec(np.sqrt, lambda x, y, dy: dy / (2 * y), in_place=True),
    "reciprocal": ActivationSpec(np.reciprocal, lambda x, y, dy: -dy * y * y, in_place=True),
    "softrelu": ActivationSpec(
        lambda x: np.log1p(np.exp(np.clip(x, -SOFTRELU_LIMIT, SOFTRELU_LIMIT))),
        lambda x, y, dy: np.where(np.abs(x) < SOFTRELU_LIMIT, dy * _sigmoid(x), 0),
        is_rectifier=True,
    ),
    "abs": ActivationSpec(np.abs, lambda x, y, dy: dy * np.sign(x)),
    "square": ActivationSpec(np.square, lambda x, y, dy: 2 * dy * x),
    "log": ActivationSpec(np.log, lambda x, y, dy: dy / x, is_signed=True),
    "leaky_relu": _leaky(0),  # `activation_spec` gives it the layer's slope
    "gelu": ActivationSpec(
        lambda x: x * _normal_cdf(x),
        lambda x, y, dy: dy * (_normal_cdf(x) + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi)),
        keeps_slope=True,
        is_rectifier=True,
        is_signed=True,
    ),
    "gelu_tanh": ActivationSpec(
        lambda x: x * _tanh_gate(x),
        _gelu_tanh_gradient,
        keeps_slope=True,
        is_rectifier=True,
        is_signed=True,
    ),
    "silu": ActivationSpec(
        lambda x: x * _sigmoid(x),
        lambda x, y, dy: dy * _sigmoid(x) * (1 + x * _sigmoid(-x)),
        keeps_slope=True,
        is_rectifier=True,
        is_signed=True,
    ),
}
_LINEAR = ActivationSpec(lambda x: x, lambda x, y, dy: dy, in_place=True, is_signed=True)


def activation_spec(name: str, slope: float = 0) -> ActivationSpec:
    """The row of the table with this name, or the identity for "linear"."""
    if name == "linear":
        return _LINEAR
    return _leaky(slope) if name == "leaky_relu" else ACTIVATIONS[name]


def _glu_sides(inputs: Sequence[Array]) -> Sequence[Array]:
    """The two arrays, or the left and right halves of one."""
    if len(inputs) == 2:
        return inputs
    half = inputs[0].shape[1] // 2
    return inputs[0][:, :half], inputs[0][:, half:]


class ActivationKernels(Family):
    """Activations, on arrays [rows, size]. For one that is `in_place`, y may be x, and dx dy."""

    @recorded
    def forward(self, name: str, x: Array, y: Array, slope: float = 0) -> None:
        """y = the activation of x. `slope` is leaky_relu's."""
        y[...] = activation_spec(name, slope).value(x)

    @recorded
    def backward(
        self, name: str, x: Array, y: Array, dy: Array, dx: Array, slope: float = 0
    ) -> None:
        dx[...] = activation_spec(name, slope).gradient(x, y, dy)

    @recorded
    def forward_with_slopes(self, name: str, x: Array, y: Array, slopes: Array) -> None:
        """`forward` of one that `keeps_slope`, and its derivative at each x. y may be x."""
        spec = ACTIVATIONS[name]
        value = spec.value(x)
        slopes[...] = spec.gradient(x, value, self.xp.ones_like(x))
        y[...] = value

    @recorded
    def glu(self, name: str, inputs: Sequence[Array], y: Array) -> None:
        """y = activation(a) * b, for one of GLU_ACTIVATIONS.

        `inputs` are a and b, or one array that has them side by side.
        """
        a, b = _glu_sides(inputs)
        y[...] = ACTIVATIONS[name].value(a) * b

    @recorded
    def glu_backward(
        self, name: str, inputs: Sequence[Array], dy: Array, dinputs: Sequence[Array]
    ) -> None:
        spec = ACTIVATIONS[name]
        a, b = _glu_sides(inputs)
        da, db = _glu_sides(dinputs)
        gate = spec.value(a)
        da[...] = spec.gradient(a, gate, dy * b)
        db[...] = dy * gate


def glu_operands(inputs: Sequence[Array]) -> tuple[Array, Array]:
    """Flat arrays that start at a GLU's a and b. Their rows are as far apart as the inputs'."""
    start = 0 if len(inputs) == 2 else inputs[0].shape[1] // 2
    return inputs[0].reshape(-1), inputs[-1].reshape(-1)[start:]
