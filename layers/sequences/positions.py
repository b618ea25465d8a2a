"""The layers that add to each step a vector that tells its position.

x, y: [rows, size], the steps of sequences; or [rows, T, size], with a sequence in each row
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.errors import DataError, out_of_range
from oarlock.kernels.types import Array
from oarlock.layers.base import (
    Call,
    Gradients,
    Input,
    Layer,
    LayerError,
    ParameterSpec,
    as_matrix,
    require_numbers,
    weight_name,
)
from oarlock.layers.join import copy
from oarlock.layers.registry import register
from oarlock.layers.rows import Kind, lengths_of
from oarlock.proto import LayerConfig
from oarlock.values.spec import Rows, Spec


def steps_or_flat(spec: Spec) -> Spec:
    """A [T, D] value keeps its shape, and anything else is flattened."""
    return Spec(spec.shape if len(spec.shape) == 2 else (spec.size,))


class Positions(Layer):
    """The base of the layers that add positions."""

    takes_spare_rows = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        self.output = steps_or_flat(inputs[0].spec)
        self.reads = [self.output]
        self.steps_in_row = self.output.shape[0] if len(self.output.shape) == 2 else 0

    def kind_of(self, position: int) -> Kind:
        return Kind.ROWS if self.steps_in_row else Kind.STEPS

    def _offsets(self, call: Call) -> Array:
        if not self.steps_in_row:
            return call.offsets()
        starts = self.steps_in_row * call.kernels.host.arange(len(call.output) + 1)
        return call.kernels.upload(starts, "int32")

    def _pass_gradient(self, call: Call, gradients: Gradients) -> None:
        dx = gradients.inputs[0]
        if dx is not None and dx is not gradients.output:
            copy(call.kernels, gradients.output, dx)


@register
class PositionEncoding(Positions):
    """Adds the position of each step, as sines and cosines: alpha * x + beta * encoding.

    With n = size / 2, column k is sin(t / 10000^(k / (n - 1))) and column n + k is its cosine; t
    counts from 0 in each sequence. An input of shape [T, D] is one sequence in each row.
    """

    type_names = ("add_position_encoding",)
    fields = ("alpha", "beta", "size")
    example = "{type: add_position_encoding}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        if (width := self.output.shape[-1]) % 2:
            problem = f"a step of {inputs[0].name!r} has {width} values. Make that even."
            raise LayerError(problem, "inputs")
        for key in ("alpha", "beta"):
            if fault := out_of_range(key, getattr(config, key), 0, math.inf):
                raise LayerError(fault, key)
        self.alpha = config.alpha
        self.beta = config.beta
        self.passes_gradient = self.alpha == 1

    def _add(self, call: Call, beta: float, x: Array, y: Array) -> None:
        call.kernels.positions.add_sinusoids(
            self._offsets(call), self.alpha, beta, as_matrix(x), as_matrix(y)
        )

    def forward(self, call: Call) -> None:
        self._add(call, self.beta, call.inputs[0], call.output)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if self.passes_gradient:
            self._pass_gradient(call, gradients)
        elif (dx := gradients.inputs[0]) is not None:
            self._add(call, 0, gradients.output, dx)  # dx = alpha * dy


@register
class PositionEmbedding(Positions):
    """Adds a learned vector for the position of each step: x + w0[t].

    w0 is [max_length, size], and starts standard normal, as an embedding does. t counts from 0 in
    each sequence, and a sequence of more than max_length steps is an error. An input of shape
    [T, D] is one sequence in each row.
    """

    type_names = ("position_embedding",)
    fields = ("max_length", "inputs.input_parameter_name", "size")
    example = "{type: position_embedding, max_length: 512}"
    passes_gradient = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        self.max_length = config.max_length
        if not self.max_length:
            problem = "it needs a max_length: the steps of the longest sequence, 1 or more."
            raise LayerError(problem, "max_length")
        if self.steps_in_row > self.max_length:
            raise LayerError(
                f"max_length is {self.max_length}, but {inputs[0].name!r} has "
                f"{self.steps_in_row} steps. Raise it to that.",
                "max_length",
            )
        shape = self.max_length, self.output.shape[-1]
        self.parameters = [ParameterSpec(weight_name(config), shape, 1, 1)]

    def arrange(self, inputs: Sequence[Rows]) -> tuple[int, Array | None]:
        if not self.steps_in_row:
            lengths = lengths_of(inputs[0])
            if lengths.max(initial=0) > self.max_length:
                longest = int(lengths.argmax())
                raise DataError(
                    f"sequence {longest} has {lengths[longest]} steps in {inputs[0].name!r}, but "
                    f"max_length is {self.max_length}. Shorten the sequence, or train with a "
                    "larger max_length."
                )
        return super().arrange(inputs)

    def forward(self, call: Call) -> None:
        x = as_matrix(call.inputs[0])
        y = as_matrix(call.output)
        call.kernels.positions.add_learned(self._offsets(call), call.parameters[0], x, y)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dtable := gradients.parameters[0]) is not None:
            dy = as_matrix(gradients.output)
            call.kernels.positions.add_learned_backward(self._offsets(call), dy, dtable)
        self._pass_gradient(call, gradients)
