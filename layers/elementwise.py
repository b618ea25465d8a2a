"""Sums, differences and products of two values, one of which may be repeated to fit the other.

Kernels see each as [rows, pixels, channels], with a 1 where it is repeated.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Input, Layer, LayerError, require_numbers
from oarlock.layers.join import copy
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


def _broadcast_shape(part: Spec, whole: Spec) -> tuple[int, int] | None:
    """The pixels and channels of `part`, if it can be repeated to give `whole`."""
    channels = whole.stored_shape[-1]
    pixels = whole.size // channels
    if part.shape == whole.shape or part.shape == (whole.size,):
        return pixels, channels
    if part.size == 1:
        return 1, 1
    if part.size == channels and part.stored_shape[-1] == channels:
        return 1, channels
    if part.stored_shape == (*whole.stored_shape[:-1], 1):
        return pixels, 1
    return None


class Elementwise(Layer):
    """The base of a + b, a - b and a * b, with either side broadcast to the other."""

    fields: ClassVar[tuple[str, ...]] = ("active_type", "size")
    input_counts = (2, 2)
    sign: ClassVar[str]
    takes_spare_rows = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        specs = [Spec(source.spec.shape) for source in inputs]
        self.output = whole = max(specs, key=lambda spec: (spec.size, len(spec.shape)))
        self.shapes = [shape for spec in specs if (shape := _broadcast_shape(spec, whole))]
        if len(self.shapes) < 2:
            raise LayerError(
                f"{inputs[0].name!r} is {specs[0]}, but {inputs[1].name!r} is {specs[1]}. Make "
                "them the same, or give one a single value for each channel, pixel or row.",
                "inputs",
            )
        self._whole = max(self.shapes, key=lambda shape: shape[0] * shape[1])
        self.reads = [whole if spec.size == whole.size else spec for spec in specs]
        self.flops = whole.size

    def _operand(self, position: int, array: Array) -> Array:
        return array.reshape(-1, *self.shapes[position])

    def forward(self, call: Call) -> None:
        a, b = (self._operand(*each) for each in enumerate(call.inputs))
        call.kernels.matrix.elementwise(self.sign, a, b, call.output.reshape(-1, *self._whole))

    def backward(self, call: Call, gradients: Gradients) -> None:
        matrix = call.kernels.matrix
        dy = gradients.output.reshape(-1, *self._whole)
        for position, wanted in enumerate(gradients.inputs):
            if wanted is None:
                continue
            dx = self._operand(position, wanted)
            terms = dy
            is_repeated = dx.shape != dy.shape
            if self.sign == "*":
                terms = call.scratch("terms", dy.shape, rows_of=dy) if is_repeated else dx
                matrix.elementwise(
                    "*", dy, self._operand(1 - position, call.inputs[1 - position]), terms
                )
            if is_repeated:
                matrix.sum_pixels(terms, dx)
            elif terms is dy:
                copy(call.kernels, dy, dx)
            if self.sign == "-" and position == 1:
                zeros = call.scratch("zeros", dx.shape, rows_of=dx)
                matrix.clear(zeros)
                matrix.elementwise("-", zeros, dx, dx)


@register
class Add(Elementwise):
    """a + b, value by value.

    Either input may have one value for each channel of the other, for each pixel, or for the whole
    row, and is then repeated.
    """

    type_names = ("elementwise_add",)
    example = "{type: elementwise_add, inputs: [x, x]}"
    sign = "+"


@register
class Subtract(Elementwise):
    """a - b, value by value.

    Either input may be repeated to fit the other, as in elementwise_add.
    """

    type_names = ("elementwise_sub",)
    example = "{type: elementwise_sub, inputs: [x, x]}"
    sign = "-"


@register
class Multiply(Elementwise):
    """a * b, value by value.

    Either input may be repeated to fit the other, as in elementwise_add. So a vector can gate the
    channels of an image, as in squeeze and excitation.
    """

    type_names: ClassVar[tuple[str, ...]] = ("elementwise_mul",)
    example = "{type: elementwise_mul, inputs: [x, x]}"
    sign = "*"

    def backward(self, call: Call, gradients: Gradients) -> None:
        image = self.shapes.index(self._whole)
        gate = 1 - image
        dx = gradients.inputs[image]
        dgate = gradients.inputs[gate]
        pixels, channels = self._whole
        if dx is None or dgate is None or pixels == 1 or self.shapes[gate] != (1, channels):
            super().backward(call, gradients)
            return
        call.kernels.fused.gate_backward(
            self._operand(image, call.inputs[image]),
            self._operand(gate, call.inputs[gate]),
            self._operand(image, gradients.output),
            self._operand(image, dx),
            self._operand(gate, dgate),
        )
