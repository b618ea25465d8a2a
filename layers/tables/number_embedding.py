"""Piecewise-linear embeddings of numbers (Gorishniy and others, 2022).

x: [rows, count]   rises: [count, bins, width]   slopes: [count, width]   y: [rows, count * width]
"""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.kernels.reference.tabular import bin_of
from oarlock.kernels.types import Array
from oarlock.layers.base import (
    Call,
    Gradients,
    Input,
    Layer,
    LayerError,
    ParameterSpec,
    require_numbers,
    weight_name,
)
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec

_MOST_BINS = 4096
_SLOPE_STD = 0.3


@register
class NumberEmbedding(Layer):
    """A small learned vector for each input value, which can bend at each of `bins` steps.

    The values are from 0 to 1, as the column type quantiles gives them; others count as the nearer
    end. A value's vector is slope * (2x - 1), plus each bin's own vector times the share of that
    bin that lies below x, less a half. The parameters are the slopes, [values, vector_size], and
    the bins' vectors, [values, bins, vector_size], which start at zero.
    """

    type_names = ("number_embedding",)
    fields = ("bins", "vector_size", "inputs.input_parameter_name", "active_type", "size")
    example = "{type: number_embedding, bins: 32, vector_size: 8}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        if not 1 <= config.bins <= _MOST_BINS:
            raise LayerError(f"it needs bins, from 1 to {_MOST_BINS:,}.", "bins")
        if not config.vector_size:
            raise LayerError("it needs a vector_size: the outputs for each value.", "vector_size")
        count = inputs[0].spec.size
        self.reads = [inputs[0].spec.flat]
        self.output = Spec((count * config.vector_size,))
        name = weight_name(config)
        self.parameters = [
            ParameterSpec(name, (count, config.vector_size), 1, _SLOPE_STD),
            ParameterSpec(f"{name}.bins", (count, config.bins, config.vector_size), config.bins, 0),
        ]
        self.flops = 4 * self.output.size

    def _by_value(self, call: Call, array: Array) -> Array:
        return array.reshape(len(array), *call.parameters[0].shape)

    def forward(self, call: Call) -> None:
        y = self._by_value(call, call.output)
        slopes, rises = call.parameters
        call.kernels.tabular.embed_numbers(call.inputs[0], slopes, rises, y)

    def backward(self, call: Call, gradients: Gradients) -> None:
        xp = call.kernels.xp
        x = call.inputs[0]
        dy = self._by_value(call, gradients.output)
        slopes, rises = call.parameters
        if any(each is not None for each in gradients.parameters):
            dslopes, drises = (
                call.scratch(f"unused {number}", value.shape) if given is None else given
                for number, (value, given) in enumerate(
                    zip(call.parameters, gradients.parameters, strict=True)
                )
            )
            call.kernels.tabular.embed_numbers_backward(x, dy, dslopes, drises)

        def to_input(dx: Array) -> None:
            bins = rises.shape[1]
            own = rises[xp.arange(x.shape[1]), bin_of(xp, x, bins)[0]]
            dx[...] = ((2 * slopes + bins * own) * dy).sum(2) * ((x > 0) & (x < 1))

        if (dx := gradients.inputs[0]) is not None:
            call.kernels.compute_on(to_input, dx)
