"""exp and the activations on vectors, to a few units in the last place."""

from __future__ import annotations

from oarlock.kernels.cpu.native.lowlevel import helper
from oarlock.kernels.cpu.native.simd import Vector, at_least, shift_to_exponent, splat, where
from oarlock.kernels.cpu.shapes import RELU, SIGMOID, TANH
from oarlock.kernels.reference.activation import SIGMOID_FLOOR

_LOG2_E = 1.4426950408889634
_LN2_HIGH = 355 / 512  # so few bits that n times it is exact
_LN2_LOW = 0.6931471805599453 - _LN2_HIGH
# Adding this rounds to a whole number n, and leaves n + 127, a float's exponent, in the low bits.
_ROUNDER = 1.5 * 2**23 + 127
# 2^n is 0 at the lower limit, and still finite at the upper.
_LOWEST, _HIGHEST = -88.0, 88.0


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
def sigmoid(x: Vector) -> Vector:
    return 1 / (1 + exp(0 - at_least(x, splat(SIGMOID_FLOOR))))


@helper
def tanh(x: Vector) -> Vector:
    # Going through e^2x - 1 keeps the precision near 0.
    scale, excess = _exp_parts(x + x)
    less_one = scale * excess + (scale - 1)
    return less_one / (less_one + 2)


@helper
def activate(kind: int, x: Vector) -> Vector:
    if kind == SIGMOID:
        return sigmoid(x)
    if kind == TANH:
        return tanh(x)
    return at_least(x, splat(0)) if kind == RELU else x


@helper
def pass_back(kind: int, y: Vector, dy: Vector) -> Vector:
    """The gradient of an activation's input, from its output and that one's gradient."""
    if kind == SIGMOID:
        return dy * y * (1 - y)
    if kind == TANH:
        return dy * (1 - y * y)
    return where(y > 0, dy, splat(0)) if kind == RELU else dy
