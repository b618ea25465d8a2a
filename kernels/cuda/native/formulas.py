"""The activations of single values. All threads take the same branch, so the choice is cheap."""

from __future__ import annotations

import math
from typing import Any

from numpy import float32

from oarlock.kernels.cuda.native.blocks import (
    ONE,
    ZERO,
)
from oarlock.kernels.cuda.native.jit import device
from oarlock.kernels.reference.activation import (
    BRELU_TOP,
    GELU_CUBIC,
    GELU_LINEAR,
    RELU6_TOP,
    SIGMOID_FLOOR,
    SOFTRELU_LIMIT,
    STANH_HEIGHT,
    STANH_SLOPE,
)

# The activations that have a formula here, by their codes. CuPy runs any other.
NAMES = (
    "linear",
    "relu",
    "sigmoid",
    "tanh",
    "stanh",
    "brelu",
    "relu6",
    "elu",
    "exponential",
    "sqrt",
    "reciprocal",
    "softrelu",
    "abs",
    "square",
    "log",
    "leaky_relu",
    "gelu",
    "gelu_tanh",
    "silu",
)
_LINEAR, _RELU, _SIGMOID, _TANH, _STANH, _BRELU, _RELU6, _ELU, _EXP, _SQRT = range(10)
_RECIPROCAL, _SOFTRELU, _ABS, _SQUARE, _LOG, _LEAKY_RELU = range(10, 16)
_GELU, _GELU_TANH, _SILU = range(16, len(NAMES))

_HALF = float32(0.5)
_TWO = float32(2)
_THREE = float32(3)
_STANH_HEIGHT = float32(STANH_HEIGHT)
_STANH_SLOPE = float32(STANH_SLOPE)
_SIGMOID_FLOOR = float32(SIGMOID_FLOOR)
_SOFTRELU_LIMIT = float32(SOFTRELU_LIMIT)
_BRELU_TOP = float32(BRELU_TOP)
_RELU6_TOP = float32(RELU6_TOP)
_GELU_LINEAR = float32(GELU_LINEAR)
_GELU_CUBIC = float32(GELU_CUBIC)
_ROOT_OF_HALF = float32(math.sqrt(0.5))
_NORMAL_PEAK = float32(1 / math.sqrt(2 * math.pi))


@device
def clip(x: Any, low: Any, high: Any) -> Any:
    """Unlike min and max, it keeps a NaN."""
    if x < low:
        return low
    return high if x > high else x


@device
def sign_of(x: Any) -> Any:
    if x > ZERO:
        return ONE
    return -ONE if x < ZERO else x


@device
def _sigmoid(x: Any) -> Any:
    return ONE / (ONE + math.exp(-(_SIGMOID_FLOOR if x < _SIGMOID_FLOOR else x)))


@device
def _normal_cdf(x: Any) -> Any:
    return _HALF * math.erfc(-x * _ROOT_OF_HALF)


@device
def _tanh_gate(x: Any) -> Any:
    doubled = _TWO * x * (_GELU_LINEAR + _GELU_CUBIC * x * x)
    return ZERO if doubled < _SIGMOID_FLOOR else _sigmoid(doubled)


@device
def needs_input(name: int) -> bool:
    """Whether its derivative does. The others are those that can run in place."""
    return name >= _SOFTRELU


@device
def activate(name: int, x: Any) -> Any:
    """One that does not need its input."""
    if name == _RELU:
        return ZERO if x < ZERO else x
    if name == _SIGMOID:
        return _sigmoid(x)
    if name == _TANH:
        return math.tanh(x)
    if name == _STANH:
        return _STANH_HEIGHT * math.tanh(_STANH_SLOPE * x)
    if name == _BRELU:
        return clip(x, ZERO, _BRELU_TOP)
    if name == _RELU6:
        return clip(x, ZERO, _RELU6_TOP)
    if name == _ELU:
        return x if x > ZERO else math.expm1(x)
    if name == _EXP:
        return math.exp(x)
    if name == _SQRT:
        return math.sqrt(x)
    if name == _RECIPROCAL:
        return ONE / x
    return x


@device
def back_from_output(name: int, y: Any, dy: Any) -> Any:
    if name == _RELU:
        return dy if y > ZERO else ZERO
    if name == _SIGMOID:
        return dy * y * (ONE - y)
    if name == _TANH:
        return dy * (ONE - y * y)
    if name == _STANH:
        return dy * _STANH_SLOPE * (_STANH_HEIGHT - y * y / _STANH_HEIGHT)
    if name == _BRELU:
        return dy if ZERO < y < _BRELU_TOP else ZERO
    if name == _RELU6:
        return dy if ZERO < y < _RELU6_TOP else ZERO
    if name == _ELU:
        return dy if y > ZERO else dy * (y + ONE)
    if name == _EXP:
        return dy * y
    if name == _SQRT:
        return dy / (_TWO * y)
    if name == _RECIPROCAL:
        return -dy * y * y
    return dy


@device
def activate_keeping_input(name: int, x: Any, slope: Any) -> Any:
    if name == _SOFTRELU:
        return math.log1p(math.exp(clip(x, -_SOFTRELU_LIMIT, _SOFTRELU_LIMIT)))
    if name == _ABS:
        return abs(x)
    if name == _SQUARE:
        return x * x
    if name == _LOG:
        return math.log(x)
    if name == _LEAKY_RELU:
        return x if x > ZERO else slope * x
    if name == _GELU:
        return x * _normal_cdf(x)
    if name == _GELU_TANH:
        return x * _tanh_gate(x)
    return x * _sigmoid(x)


@device
def back_from_input(name: int, x: Any, dy: Any, slope: Any) -> Any:
    if name == _SOFTRELU:
        return dy * _sigmoid(x) if abs(x) < _SOFTRELU_LIMIT else ZERO
    if name == _ABS:
        return dy * sign_of(x)
    if name == _SQUARE:
        return _TWO * dy * x
    if name == _LOG:
        return dy / x
    if name == _LEAKY_RELU:
        return dy if x > ZERO else slope * dy
    if name == _GELU:
        return dy * (_normal_cdf(x) + x * math.exp(-x * x * _HALF) * _NORMAL_PEAK)
    if name == _GELU_TANH:
        gate = _tanh_gate(x)
        rise = _TWO * (_GELU_LINEAR + _THREE * _GELU_CUBIC * x * x)
        return dy * (gate + x * gate * (ONE - gate) * rise)
    return dy * _sigmoid(x) * (ONE + x * _sigmoid(-x))


@device
def value_and_slope(name: int, x: Any) -> tuple[Any, Any]:
    """Of any activation but leaky_relu."""
    if needs_input(name):
        return activate_keeping_input(name, x, ZERO), back_from_input(name, x, ONE, ZERO)
    y = activate(name, x)
    return y, back_from_output(name, y, ONE)
