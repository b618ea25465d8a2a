"""Windows over time. None reaches from one sequence into the next.

x: [rows, D]   windows: [rows, length * D], the earliest step first
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.layers.base import (
    Call,
    Composite,
    Gradients,
    Input,
    Layer,
    LayerError,
    ParameterSpec,
    Part,
    bias_name,
    require_numbers,
    require_size,
    weight_name,
)
from oarlock.layers.fc import projection
from oarlock.layers.registry import register
from oarlock.layers.rows import Kind, places
from oarlock.layers.sequences.steps import RowTable, moves
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec

_PADDING_STD = 0.1


@register
class Context(Layer):
    """Each step with its neighbours, side by side.

    Steps outside the sequence are zeros. With trainable_padding they are learned: the parameter
    has a row for each step that can fall before the start, then one for each past the end.
    """

    type_names = ("context",)
    fields = (
        "context_length",
        "context_start",
        "trainable_padding",
        "active_type",
        "inputs.input_parameter_name",
        "size",
    )
    input_kinds = (Kind.STEPS,)
    example = "{type: context, context_length: 3}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        self.length = config.context_length
        self._width = inputs[0].spec.size
        if not self.length:
            raise LayerError("it needs a context_length: the steps in a window.", "context_length")
        centred = -(self.length // 2)
        self.start = config.context_start if config.HasField("context_start") else centred
        self.reads = [inputs[0].spec.flat]
        self.output = Spec((self.length * self._width,))
        outside = max(0, -self.start) + max(0, self.start + self.length - 1)
        if config.trainable_padding and outside:
            shape = (outside, self._width)
            self.parameters = [ParameterSpec(weight_name(config), shape, 1, _PADDING_STD)]

    def _tables(self, call: Call) -> tuple[RowTable, RowTable]:
        """Where each place in each window comes from: a row of the input, or one of the padding."""
        host = call.kernels.host
        lengths = call.lengths
        sequences, steps = places(host, lengths)
        offsets = self.start + host.arange(self.length)
        wanted = steps[:, None] + offsets
        length = lengths[sequences, None]
        inside = ((wanted >= 0) & (wanted < length)).ravel()
        rows = (host.arange(len(steps))[:, None] + offsets).ravel()
        padding = (max(0, -self.start) + host.where(wanted < 0, wanted, wanted - length)).ravel()
        return (
            moves(host, host.flatnonzero(inside), rows[inside]),
            moves(host, host.flatnonzero(~inside), padding[~inside]),
        )

    def forward(self, call: Call) -> None:
        inside, outside = self._tables(call)
        y = call.output.reshape(-1, self._width)
        inside.apply(call, call.inputs[0], y)
        for padding in call.parameters:
            outside.apply(call, padding, call.scratch("padding", y.shape))
            call.kernels.matrix.add(call.scratch("padding", y.shape), y)

    def backward(self, call: Call, gradients: Gradients) -> None:
        dy = gradients.output.reshape(-1, self._width)
        targets = *gradients.inputs, *gradients.parameters
        for table, target in zip(self._tables(call), targets, strict=False):
            if target is not None:
                table.apply_backward(call, dy, target)


@register
class SequenceConv(Composite):
    """Convolution over time: an fc on each step's window of context_length steps.

    Steps outside the sequence are zeros, so the lengths stay. The weights are
    [context_length * input size, size].
    """

    type_names = ("sequence_conv",)
    fields = (
        "size",
        "context_length",
        "context_start",
        "active_type",
        "bias",
        "bias_parameter_name",
        "inputs.input_parameter_name",
    )
    input_kinds = (Kind.STEPS,)
    example = "{type: sequence_conv, size: 100, context_length: 3, active_type: relu}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        size = require_size(config, "the number of filters")
        windows = Context(config, inputs)
        bias = bias_name(config, by_default=True)
        filters = projection(windows.output, size, weight_name(config), bias, config.active_type)
        self.reads = windows.reads
        self.consist_of(Part("windows", windows, (0,)), Part("filters", filters, ("windows",)))


class WeighSteps(Layer):
    """y = the sum over k of w[k] * windows[:, k]."""

    def __init__(self, name: str, length: int, width: int) -> None:
        self.reads = [Spec((length * width,))]
        self.output = Spec((width,))
        self.parameters = [ParameterSpec(name, (length, width), length, 1 / math.sqrt(length))]
        self.flops = 2 * length * width

    def forward(self, call: Call) -> None:
        w = call.parameters[0]
        x = call.inputs[0].reshape(-1, *w.shape)
        call.kernels.matrix.einsum("tkd,kd->td", x, w, call.output)

    def backward(self, call: Call, gradients: Gradients) -> None:
        xp = call.kernels.xp
        w = call.parameters[0]
        dy = gradients.output
        x = call.inputs[0].reshape(-1, *w.shape)
        if (dw := gradients.parameters[0]) is not None:
            call.kernels.matrix.einsum("tkd,td->kd", x, dy, dw)
        if (dx := gradients.inputs[0]) is not None:
            call.kernels.compute(lambda: xp.multiply(dy[:, None], w, out=dx.reshape(x.shape)))


@register
class RowConv(Composite):
    """Lookahead convolution: y[t] = the sum over k of w[k] * x[t + k], column by column.

    Steps past the end of the sequence are zeros. The weights are [context_length, size].
    """

    type_names = ("row_conv",)
    fields = (
        "context_length",
        "active_type",
        "inputs.input_parameter_name",
        "inputs.row_conv_conf",
        "size",
    )
    input_kinds = (Kind.STEPS,)
    example = "{type: row_conv, context_length: 3}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        length = config.inputs[0].row_conv_conf.context_length or config.context_length
        windows = Context(LayerConfig(context_length=length, context_start=0), inputs)
        weigh = WeighSteps(weight_name(config), length, inputs[0].spec.size)
        self.reads = windows.reads
        self.consist_of(Part("windows", windows, (0,)), Part("weigh", weigh, ("windows",)))
