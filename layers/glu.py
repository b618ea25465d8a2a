"""The gated linear unit: y = activation(a) * b.

a, b, y: [rows, size]; or one input [rows, 2 * size], which has a and b side by side
"""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.kernels.reference.activation import GLU_ACTIVATIONS
from oarlock.layers.base import (
    Call,
    Gradients,
    Input,
    Layer,
    LayerError,
    as_matrix,
    require_numbers,
)
from oarlock.layers.join import require_same_shape
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


@register
class Glu(Layer):
    """A gated linear unit: activation(a) * b, as in SwiGLU and GEGLU.

    a and b are its two inputs, or the first and second half of one. An image is halved along its
    channels, and a value of shape [T, D] along D. active_type is silu (the default), gelu,
    gelu_tanh, sigmoid or relu.
    """

    type_names = ("glu",)
    fields = ("active_type", "size")
    input_counts = (1, 2)
    applies_activation = True
    takes_spare_rows = True
    example = "{type: glu, active_type: silu, inputs: x}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        self.activation = config.active_type or "silu"
        if self.activation not in GLU_ACTIVATIONS:
            raise LayerError(
                f"active_type is {self.activation!r}, which cannot be its gate. Use one of "
                f"{', '.join(GLU_ACTIVATIONS)}.",
                "active_type",
            )
        spec = require_same_shape(inputs)
        self.reads = [spec] * len(inputs)
        self.axis = 0 if spec.is_image else len(spec.shape) - 1  # it is stored last
        shape = list(spec.shape)
        if len(inputs) == 1:
            if shape[self.axis] % 2:
                raise LayerError(
                    f"it halves its input, but {inputs[0].name!r} is {spec}, and "
                    f"{shape[self.axis]} is odd. Make that even, or give two inputs.",
                    "inputs",
                )
            shape[self.axis] //= 2
        self.output = Spec(tuple(shape))

    def forward(self, call: Call) -> None:
        inputs = list(map(as_matrix, call.inputs))
        call.kernels.activation.glu(self.activation, inputs, as_matrix(call.output))

    def backward(self, call: Call, gradients: Gradients) -> None:
        inputs = list(map(as_matrix, call.inputs))
        dinputs = [
            call.scratch("unwanted", x.shape, rows_of=x) if dx is None else as_matrix(dx)
            for x, dx in zip(inputs, gradients.inputs, strict=True)
        ]
        dy = as_matrix(gradients.output)
        call.kernels.activation.glu_backward(self.activation, inputs, dy, dinputs)
