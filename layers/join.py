"""Layers that join their inputs row by row."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.layers.base import (
    Call,
    Gradients,
    Input,
    Layer,
    LayerError,
    MaybeBiased,
    as_rows,
    bias_name,
    require_numbers,
)
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


def copy(kernels: Kernels, x: Array, y: Array) -> None:
    kernels.matrix.copy_columns(as_rows(x), as_rows(y), 0, 0, as_rows(x).shape[1])


def require_same_shape(inputs: Sequence[Input], first: int = 0) -> Spec:
    """The shape of the input at `first`. Those after it may be vectors of its size."""
    name, own = inputs[first]
    for position, (other, spec) in enumerate(inputs[first:], first):
        if spec.size != own.size or (spec.is_image and own.is_image and spec.shape != own.shape):
            problem = f"{name!r} is {own}, but {other!r} is {spec}. Make them the same."
            raise LayerError(problem, "inputs", position)
    return Spec(own.shape)


@register
class AddTo(MaybeBiased):
    """The sum of its inputs, as in a residual connection.

    The inputs must have the same shape. It has a bias only with `bias: true`.
    """

    type_names = ("addto",)
    input_counts = (1, math.inf)
    example = "{type: addto, inputs: [x, x]}"
    passes_gradient = True
    takes_spare_rows = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        first = require_same_shape(inputs)
        # A bias is in the public order, which only a flat value is stored in.
        is_flat = bias_name(config, by_default=False) and not first.is_stored_flat
        self._set_output(config, Spec((first.size,) if is_flat else first.shape))
        self.reads = [self.output] * len(inputs)

    def _unbiased(self, call: Call) -> None:
        y, total, *others = (as_rows(x)[:, None] for x in (call.output, *call.inputs))
        if not others:
            copy(call.kernels, total, y)
        for x in others:
            call.kernels.matrix.elementwise("+", total, x, y)
            total = y

    def _input_gradients(self, call: Call, gradients: Gradients) -> None:
        for dx in gradients.inputs:
            if dx is not None and dx is not gradients.output:
                copy(call.kernels, gradients.output, dx)


@register
class Concat(Layer):
    """Its inputs side by side.

    Images are joined along their channels, and must have one height and width. Beside anything
    else, they are flattened.
    """

    type_names = ("concat",)
    fields = ("active_type", "size")
    input_counts = (1, math.inf)
    example = "{type: concat, inputs: [x, x]}"
    takes_spare_rows = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        specs = [source.spec for source in inputs]
        are_stacked = all(spec.is_image for spec in specs)
        for position, (name, spec) in enumerate(inputs):
            if are_stacked and spec.shape[1:] != specs[0].shape[1:]:
                raise LayerError(
                    f"{inputs[0].name!r} is {specs[0]}, but {name!r} is {spec}, and images join "
                    "only at one height and width. Resize, pad, slice or flatten one of them.",
                    "inputs",
                    position,
                )
        self.reads = specs if are_stacked else [spec.flat for spec in specs]
        width = sum(spec.shape[0] for spec in self.reads)
        self.output = Spec((width, *self.reads[0].shape[1:]))

    def _places(self) -> Iterator[tuple[int, int, int]]:
        """Each input's position, first column and width. An image has a row for each pixel."""
        start = 0
        for position, spec in enumerate(self.reads):
            yield position, start, spec.shape[0]
            start += spec.shape[0]

    def forward(self, call: Call) -> None:
        y = call.output.reshape(-1, self.output.shape[0])
        for i, start, width in self._places():
            call.kernels.matrix.copy_columns(call.inputs[i].reshape(-1, width), y, 0, start, width)

    def backward(self, call: Call, gradients: Gradients) -> None:
        dy = gradients.output.reshape(-1, self.output.shape[0])
        for i, start, width in self._places():
            if (dx := gradients.inputs[i]) is not None:
                call.kernels.matrix.copy_columns(dy, dx.reshape(-1, width), start, 0, width)


def side_by_side(specs: Sequence[Spec]) -> Concat:
    """A concat within another layer, which flattens what it joins."""
    return Concat(LayerConfig(), [Input("", spec.flat) for spec in specs])
