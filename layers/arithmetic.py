"""Small arithmetic layers, most from PaddlePaddle v1, each a formula on rows with its gradients."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from oarlock.errors import out_of_range
from oarlock.kernels.types import Array
from oarlock.layers.base import Input, LayerError, require_numbers
from oarlock.layers.formula import Formula
from oarlock.layers.join import require_same_shape
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec

_ONE = Spec((1,))


def _row_sums(x: Array) -> Array:
    sums: Array = x.sum(1, keepdims=True)
    return sums


def _inverse_length(xp: Any, x: Array, epsilon: float = 0) -> Any:
    """1 over the length of each row, or 0 for a row of zeros."""
    length = xp.sqrt(_row_sums(x * x) + epsilon)
    return xp.where(length == 0, 0, 1 / length)


def _number(config: LayerConfig, key: str, default: float) -> float:
    value = float(getattr(config, key)) if config.HasField(key) else default
    if not math.isfinite(value):
        raise LayerError(f"{key} is {value}. Give a number.", key)
    return value


class _Formula(Formula):
    """A formula on inputs of one shape, perhaps after a weight."""

    fields: ClassVar[tuple[str, ...]] = ("active_type", "size")
    is_weighted: ClassVar[bool] = False  # the first input is one number for each row

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        if self.is_weighted and inputs[0].spec.size != 1:
            problem = f"its first input is one number for each row, but {inputs[0].name!r} is"
            raise LayerError(f"{problem} {inputs[0].spec}. List the weight first.", "inputs", 0)
        self.output = require_same_shape(inputs, first=int(self.is_weighted))
        self.reads = [self.output] * len(inputs)
        if self.is_weighted:
            self.reads = [_ONE, *self.reads[1:]]


@register
class SlopeIntercept(_Formula):
    """slope * x + intercept.

    Both are fixed numbers. For learned ones, use affine_channel.
    """

    type_names = ("slope_intercept",)
    fields = ("slope", "intercept", *_Formula.fields)
    example = "{type: slope_intercept, slope: 2, intercept: -1}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        self.slope = _number(config, "slope", 1)
        self.intercept = _number(config, "intercept", 0)

    def _value(self, xp: Any, inputs: list[Array]) -> Any:
        return self.slope * inputs[0] + self.intercept

    def _gradients(self, xp: Any, inputs: list[Array], dy: Array) -> Sequence[Any]:
        return [self.slope * dy]


@register
class Largest(_Formula):
    """The larger of a and b, value by value.

    They must have the same shape. In a tie, a gets the gradient.
    """

    type_names = ("elementwise_max",)
    input_counts = (2, 2)
    example = "{type: elementwise_max, inputs: [x, x]}"

    def _value(self, xp: Any, inputs: list[Array]) -> Any:
        return xp.maximum(*inputs)

    def _gradients(self, xp: Any, inputs: list[Array], dy: Array) -> Sequence[Any]:
        a, b = inputs
        return dy * (a >= b), dy * (a < b)


@register
class Scaling(_Formula):
    """w * x, with one w for each row.

    The inputs are w, of size 1, and x.
    """

    type_names = ("scaling",)
    input_counts = (2, 2)
    is_weighted = True
    example = "{type: scaling, inputs: [w, x]}"

    def _value(self, xp: Any, inputs: list[Array]) -> Any:
        return inputs[0] * inputs[1]

    def _gradients(self, xp: Any, inputs: list[Array], dy: Array) -> Sequence[Any]:
        w, x = inputs
        return _row_sums(dy * x), dy * w


@register
class Power(_Formula):
    """x to the power w, with one w for each row.

    The inputs are w, of size 1, and x. For w to learn, x must not be negative.
    """

    type_names = ("power",)
    input_counts = (2, 2)
    is_weighted = True
    example = "{type: power, inputs: [w, x]}"

    def _value(self, xp: Any, inputs: list[Array]) -> Any:
        return inputs[1] ** inputs[0]

    def _gradients(self, xp: Any, inputs: list[Array], dy: Array) -> Sequence[Any]:
        w, x = inputs
        return _row_sums(dy * xp.where(x == 0, 0, x**w * xp.log(x))), dy * w * x ** (w - 1)


@register
class Interpolation(_Formula):
    """w * a + (1 - w) * b, with one w for each row.

    The inputs are w, of size 1, then a and b.
    """

    type_names = ("interpolation",)
    input_counts = (3, 3)
    is_weighted = True
    example = "{type: interpolation, inputs: [w, x, x]}"

    def _value(self, xp: Any, inputs: list[Array]) -> Any:
        w, a, b = inputs
        return w * a + (1 - w) * b

    def _gradients(self, xp: Any, inputs: list[Array], dy: Array) -> Sequence[Any]:
        w, a, b = inputs
        return _row_sums(dy * (a - b)), dy * w, dy * (1 - w)


@register
class Cosine(_Formula):
    """The cosine of the angle between two rows, times cos_scale.

    It is 0, with no gradient, where either row is all zeros.
    """

    type_names = ("cos",)
    fields = ("cos_scale", *_Formula.fields)
    input_counts = (2, 2)
    example = "{type: cos, inputs: [x, x]}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        self.output = _ONE
        self.scale = _number(config, "cos_scale", 1)

    def _value(self, xp: Any, inputs: list[Array]) -> Any:
        (a, b) = inputs
        (over_a, over_b) = (_inverse_length(xp, x) for x in inputs)
        return self.scale * _row_sums(a * b) * over_a * over_b

    def _gradients(self, xp: Any, inputs: list[Array], dy: Array) -> Sequence[Any]:
        over_a, over_b = (_inverse_length(xp, x) for x in inputs)
        a = inputs[0] * over_a
        b = inputs[1] * over_b
        cosine = _row_sums(a * b)
        dcosine = self.scale * dy
        return dcosine * over_a * (b - cosine * a), dcosine * over_b * (a - cosine * b)


@register
class L2Normalize(_Formula):
    """Divides each row by its length, the root of the sum of its squares.

    A row of zeros stays as it is, with no gradient. With `axis: 1`, each pixel of an image is
    divided by the length of its own channels.
    """

    type_names = ("l2_normalize",)
    fields = ("axis", "length_epsilon", *_Formula.fields)
    example = "{type: l2_normalize}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        spec = self.output
        if config.HasField("axis") and (config.axis != 1 or len(spec.shape) not in (1, 3)):
            raise LayerError("it goes over an image's channels, axis 1, or the whole row.", "axis")
        if problem := out_of_range("length_epsilon", config.length_epsilon, 0, math.inf):
            raise LayerError(problem, "length_epsilon")
        self.epsilon = config.length_epsilon
        self.is_by_pixel = config.HasField("axis")
        self._width = spec.shape[0] if self.is_by_pixel else spec.size

    def _value(self, xp: Any, inputs: list[Array]) -> Any:
        x = inputs[0].reshape(-1, self._width)
        return (x * _inverse_length(xp, x, self.epsilon)).reshape(inputs[0].shape)

    def _gradients(self, xp: Any, inputs: list[Array], dy: Array) -> Sequence[Any]:
        x, dy = (each.reshape(-1, self._width) for each in (inputs[0], dy))
        inverse = _inverse_length(xp, x, self.epsilon)
        y = x * inverse
        return [((dy - y * _row_sums(dy * y)) * inverse).reshape(inputs[0].shape)]


@register
class SumToOne(_Formula):
    """Divides each row by its sum.

    The sum must be positive, as it is after a sigmoid.
    """

    type_names = ("sum_to_one_norm",)
    example = "{type: sum_to_one_norm}"

    def _value(self, xp: Any, inputs: list[Array]) -> Any:
        return inputs[0] / _row_sums(inputs[0])

    def _gradients(self, xp: Any, inputs: list[Array], dy: Array) -> Sequence[Any]:
        return [(dy - _row_sums(dy * self._value(xp, inputs))) / _row_sums(inputs[0])]
