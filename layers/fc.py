"""Fully connected layer: y = sum of x_i @ w_i, plus b.

x_i: [rows, in_i]   w_i: [in_i, size]   b: [size]   y: [rows, size]
"""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from oarlock.kernels.weights import WeightUse
from oarlock.layers.base import (
    Call,
    Gradients,
    Input,
    Layer,
    require_numbers,
    require_size,
    weights_and_bias,
)
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


@register
class FullyConnected(Layer):
    """Fully connected: y = x @ w + b.

    An image is flattened in the order channel, row, column. Each input has its own weights,
    [input size, size], and the products are summed.
    """

    type_names = ("fc",)
    fields = (
        "size",
        "transposed",
        "active_type",
        "bias",
        "bias_parameter_name",
        "inputs.input_parameter_name",
    )
    input_counts = (1, inf)
    example = "{type: fc, size: 10, active_type: softmax}"
    takes_spare_rows = True
    can_accumulate = True
    can_add_to_weights = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_size(config, "the number of outputs")
        require_numbers(inputs)
        self.reads = [source.spec.flat for source in inputs]
        self.output = Spec((config.size,))
        fan_in = sum(spec.size for spec in self.reads)
        self.transposed = config.transposed
        shapes = [(spec.size, config.size) for spec in self.reads]
        if self.transposed:
            shapes = [shape[::-1] for shape in shapes]
        use = WeightUse.TRANSPOSED if self.transposed else WeightUse.MATRIX
        self.parameters = weights_and_bias(config, shapes, fan_in, (config.size,), use)
        self.flops = 2 * fan_in * config.size
        self.has_channel_bias = len(self.parameters) > len(inputs)

    def forward(self, call: Call) -> None:
        for i, x in enumerate(call.inputs):
            bias = call.parameters[-1] if self.has_channel_bias and i == 0 else None
            w = call.parameters[i]
            call.kernels.matrix.multiply(
                x, w, call.output, bias, transpose_b=self.transposed, accumulate=i > 0
            )

    def backward(self, call: Call, gradients: Gradients) -> None:
        matrix = call.kernels.matrix
        dy = gradients.output
        db = gradients.parameters[-1] if self.has_channel_bias else None
        adds = gradients.add_product
        if db is not None and (self.transposed or adds or gradients.parameters[0] is None):
            matrix.sum_rows(dy, db)
        for i, x in enumerate(call.inputs):
            if (dw := gradients.parameters[i]) is not None:
                if adds:
                    adds(*((dy, x) if self.transposed else (x, dy)), dw)
                elif self.transposed:
                    matrix.weight_gradient(dy, x, dw)
                else:
                    matrix.weight_gradient(x, dy, dw, db if i == 0 else None)
            if (dx := gradients.inputs[i]) is not None:
                accumulate = i in gradients.accumulating
                w = call.parameters[i]
                matrix.multiply(dy, w, dx, transpose_b=not self.transposed, accumulate=accumulate)


def projection(
    source: Spec, size: int, weight: str, bias: str | None, activation: str = ""
) -> FullyConnected:
    """An fc within another layer. The activation only picks the initialiser."""
    config = LayerConfig(
        size=size, bias=bool(bias), bias_parameter_name=bias, active_type=activation
    )
    config.inputs.add(input_parameter_name=weight)
    return FullyConnected(config, [Input("", source)])
