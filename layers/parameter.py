"""A parameter as a value, and its repetition for each row of a batch."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Input, Layer, LayerError, ParameterSpec
from oarlock.layers.registry import register
from oarlock.layers.rows import Kind, lengths_of
from oarlock.proto import LayerConfig
from oarlock.values.spec import Rows, Spec


@register
class JustParameter(Layer):
    """A learned value, the same for every row of a batch.

    Any layer can read it beside other inputs: add it to an image as a position code, or give it to
    a recurrent layer as the initial state. It starts at 0; an entry of model.parameters changes
    that. Fetched, it has one row.
    """

    type_names = ("parameter",)
    fields = ("shape", "size", "parameter_name", "active_type")
    input_counts = (0, 0)
    example = "{name: offset, type: parameter, shape: [3, 2, 2]}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        shape = tuple(config.shape) or (config.size,)
        if min(shape) < 1:
            raise LayerError("it needs a size, or a shape of sizes that are 1 or more.", "shape")
        self.reads = ()
        self.output = Spec(shape)
        self.parameters = [
            ParameterSpec(config.parameter_name or f"_{config.name}.w0", shape, 1, 0)
        ]
        self._channels = shape[0] if self.output.is_image else 1

    def arrange(self, inputs: Sequence[Rows]) -> tuple[int, None]:
        return 1, None

    def forward(self, call: Call) -> None:
        w = call.parameters[0]
        y = call.output
        call.kernels.matrix.transpose(
            w.reshape(1, self._channels, -1), y.reshape(1, -1, self._channels)
        )

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dw := gradients.parameters[0]) is not None:
            dy = gradients.output.reshape(1, -1, self._channels)
            call.kernels.matrix.transpose(dy, dw.reshape(1, self._channels, -1))


class Repeat(Layer):
    """Copies one row for each row, or each sequence, of a second input that it does not read.

    The network puts one wherever a value that depends on no data meets one that does.
    """

    constant_inputs = (1,)
    takes_spare_rows = True

    def __init__(self, spec: Spec, kind: Kind, leader: Spec) -> None:
        self.reads = [spec, leader]
        self.output = spec
        self.kind = kind

    def arrange(self, inputs: Sequence[Rows]) -> tuple[int, Array | None]:
        if self.kind == Kind.ONE_EACH:
            return len(lengths_of(inputs[1])), None
        return inputs[1].total, inputs[1].lengths

    def forward(self, call: Call) -> None:
        call.kernels.matrix.clear(call.output)
        call.kernels.matrix.add(call.inputs[0], call.output)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            call.kernels.matrix.sum_rows(gradients.output, dx)
