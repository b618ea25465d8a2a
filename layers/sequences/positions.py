"""The layers that tell each step where it is in its sequence."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.errors import out_of_range
from oarlock.layers.base import (
    Call,
    Gradients,
    Input,
    Layer,
    LayerError,
    require_numbers,
)
from oarlock.layers.registry import register
from oarlock.layers.rows import Kind, places
from oarlock.layers.sequences.layer_norm import steps_or_flat
from oarlock.proto import LayerConfig


@register
class PositionEncoding(Layer):
    """Adds the position of each step, as sines and cosines: alpha * x + beta * encoding.

    With n = size / 2, column k is sin(t / 10000^(k / (n - 1))) and column n + k is its cosine; t
    counts from 0 in each sequence. An input of shape [T, D] is one sequence in each row.
    """

    type_names = ("add_position_encoding",)
    fields = ("alpha", "beta", "size")
    example = "{type: add_position_encoding}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        self.output = steps_or_flat(inputs[0].spec)
        self.reads = [self.output]
        self._width = self.output.shape[-1]
        if self._width % 2:
            problem = f"a step of {inputs[0].name!r} has {self._width} values. Make that even."
            raise LayerError(problem, "inputs")
        for key in ("alpha", "beta"):
            if fault := out_of_range(key, getattr(config, key), 0, math.inf):
                raise LayerError(fault, key)
        self.alpha = config.alpha
        self.beta = config.beta

    def kind_of(self, position: int) -> Kind:
        return Kind.ROWS if len(self.output.shape) == 2 else Kind.STEPS

    def forward(self, call: Call) -> None:
        host = call.kernels.host
        half = self._width // 2
        shape = self.output.shape
        steps = host.arange(shape[0]) if len(shape) == 2 else places(host, call.lengths)[1]
        exponents = host.arange(half) / (half - 1) if half > 1 else host.ones(1)
        angles = host.arange(steps.max() + 1)[:, None] / 10000**exponents
        table = self.beta * host.hstack([host.sin(angles), host.cos(angles)])
        xp = call.kernels.xp
        encoding = call.kernels.upload(table)[call.kernels.upload(steps, "int64")]
        call.kernels.compute(lambda: xp.add(self.alpha * call.inputs[0], encoding, out=call.output))

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            xp = call.kernels.xp
            call.kernels.compute(lambda: xp.multiply(gradients.output, self.alpha, out=dx))
