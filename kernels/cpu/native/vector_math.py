"""exp, log and the activations on vectors, to a few units in the last place."""

from __future__ import annotations

from oarlock.kernels.cpu.arguments import (
    ELU,
    GELU,
    GLU_RELU,
    GLU_SIGMOID,
    LEAKY_RELU,
    RELU,
    RELU6,
    SIGMOID,
    SILU,
    TANH,
)
from oarlock.kernels.cpu.native.lowlevel import helper
from oarlock.kernels.cpu.native.simd import (
    Vector,
    at_least,
    exponent_of,
    shift_to_exponent,
    splat,
    where,
)
from oarlock.kernels.reference.activation import GELU_CUBIC, GELU_LINEAR, RELU6_TOP, SIGMOID_FLOOR

_LOG2_E = 1.4426950408889634
_LN2_HIGH = 355 / 512  # so few bits that n times it is exact
_LN2_LOW = 0.6931471805599453 - _LN2_HIGH
# Adding this rounds to a whole number n, and leaves n + 127, a float's exponent, in the low bits.
_ROUNDER = 1.5 * 2**23 + 127
# 2^n is 0 at the lower limit, and still finite at the upper.
_LOWEST, _HIGHEST = -88.0, 88.0
_ROOT_TWO = 2**0.5
_ROOT_TWO_PI = 2.5066282746310002
_LOWEST_POWER = -127.0  # of 2, which gives 0


@helper
def _exp_parts(x: Vector) -> tuple[Vector, Vector]:
    """(2^n, e^r - 1), where x = n ln 2 + r and |r| <= ln 2 / 2."""
    x = at_least(where(x > _HIGHEST, splat(_HIGHEST), x), splat(_LOWEST))
    rounded = x * _LOG2_E + _ROUNDER
    n = rounded - _ROUNDER
    r = x - n * _LN2_HIGH - n * _LN2_LOW
    series = 1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040))))
    return shift_to_exponent(rounded), r + r * r * (0.5 + r * series)


@helper
def exp(x: Vector) -> Vector:
    """Levels off above 88, short of infinity."""
    scale, excess = _exp_parts(x)
    return scale * excess + scale


@helper
def _exp2(x: Vector) -> Vector:
    """2^x, for x up to 127. It is quicker than `exp`, but passes on any rounding of x."""
    x = at_least(x, splat(_LOWEST_POWER))
    rounded = x + _ROUNDER
    r = x - (rounded - _ROUNDER)
    # The minimax polynomial for |r| <= 1/2, whose relative error is 9e-8.
    series = 0.240222421 + r * (0.0555073374 + r * (0.00967151266 + r * 0.00132647269))
    return shift_to_exponent(rounded) * (1 + r * (0.693146978 + r * series))


@helper
def log(x: Vector) -> Vector:
    """The natural logarithm, of positive, normal numbers."""
    n = exponent_of(x * _ROOT_TWO)
    near_one = x / shift_to_exponent(n + _ROUNDER)
    s = (near_one - 1) / (near_one + 1)
    q = s * s
    series = 2 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7 + q * (2 / 9))))
    return n * _LN2_HIGH + (n * _LN2_LOW + s * series)


@helper
def _exp_less_one(x: Vector) -> Vector:
    """Keeps the precision near 0."""
    scale, excess = _exp_parts(x)
    return scale * excess + (scale - 1)


@helper
def sigmoid(x: Vector) -> Vector:
    return 1 / (1 + exp(0 - at_least(x, splat(SIGMOID_FLOOR))))


@helper
def tanh(x: Vector) -> Vector:
    less_one = _exp_less_one(x + x)
    return less_one / (less_one + 2)


@helper
def activate(kind: int, x: Vector) -> Vector:
    if kind == SIGMOID:
        return sigmoid(x)
    if kind == TANH:
        return tanh(x)
    return at_least(x, splat(0)) if kind == RELU else x


@helper
def activate_backward(kind: int, y: Vector, dy: Vector) -> Vector:
    """The gradient of an activation's input, from its output and that one's gradient."""
    if kind == SIGMOID:
        return dy * y * (1 - y)
    if kind == TANH:
        return dy * (1 - y * y)
    return where(y > 0, dy, splat(0)) if kind == RELU else dy


@helper
def _normal(x: Vector) -> tuple[Vector, Vector]:
    """The share of a standard normal distribution below x, to 1e-7, and its density there.

    The coefficients are those of Abramowitz and Stegun, 26.2.17.
    """
    density = _exp2(x * x * (-0.5 * _LOG2_E)) * (1 / _ROOT_TWO_PI)
    t = 1 / (1 + 0.2316419 * at_least(x, 0 - x))
    series = 0.319381530 + t * (
        -0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))
    )
    tail = density * t * series
    return where(x > 0, 1 - tail, tail), density


@helper
def gate_and_slope(kind: int, x: Vector) -> tuple[Vector, Vector]:
    """For an activation x * gate, one of GATED_CODES: the gate, and the slope of the product."""
    if kind == GELU:
        below, density = _normal(x)
        return below, below + x * density
    if kind == SILU:
        gate = 1 / (1 + _exp2(at_least(x, splat(SIGMOID_FLOOR)) * -_LOG2_E))
        return gate, gate * (1 + x * (1 - gate))
    square = x * x
    power = x * (-2 * _LOG2_E * GELU_LINEAR - 2 * _LOG2_E * GELU_CUBIC * square)
    gate = 1 / (1 + _exp2(where(power > -_LOWEST_POWER, splat(-_LOWEST_POWER), power)))
    return gate, gate + x * gate * (1 - gate) * (2 * GELU_LINEAR + 6 * GELU_CUBIC * square)


@helper
def glu_activation(kind: int, x: Vector) -> tuple[Vector, Vector]:
    """The value and the slope of one of GLU_CODES."""
    if kind == GLU_RELU:
        return at_least(x, splat(0)), where(x > 0, splat(1), splat(0))
    if kind == GLU_SIGMOID:
        y = sigmoid(x)
        return y, y * (1 - y)
    gate, slope = gate_and_slope(kind, x)
    return x * gate, slope


@helper
def rectify(kind: int, slope: Vector, x: Vector) -> Vector:
    """The relatives of ReLU. They are apart from `activate`, which every recurrence inlines."""
    if kind == LEAKY_RELU:
        return where(x > 0, x, slope * x)
    if kind == RELU6:
        return where(x > RELU6_TOP, splat(RELU6_TOP), at_least(x, splat(0)))
    if kind == ELU:
        return where(x > 0, x, _exp_less_one(x))
    return x * gate_and_slope(kind, x)[0]


@helper
def rectifier_slope(kind: int, slope: Vector, known: Vector) -> Vector:
    """`known` is the output of an activation that can run in place, and otherwise its input."""
    if kind == LEAKY_RELU:
        return where(known > 0, splat(1), slope)
    if kind == RELU6:
        return where(known > 0, where(splat(RELU6_TOP) > known, splat(1), splat(0)), splat(0))
    if kind == ELU:
        return where(known > 0, splat(1), known + 1)
    return gate_and_slope(kind, known)[1]
