"""Windows over time. None reaches from one sequence into the next.

x: [rows, D]   windows: [rows, length * D], the earliest step first
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock.kernels.types import Array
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
from oarlock.layers.sequences.steps import RowTable, moves, table_for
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
    takes_spare_rows = True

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

    def _wanted(self, host: Any, lengths: Array) -> tuple[Array, Array, Array]:
        """For each place in each window: its step, its sequence's length, and if it is inside."""
        sequences, steps = places(host, lengths)
        wanted = steps[:, None] + (self.start + host.arange(self.length))
        length = lengths[sequences, None]
        return wanted, length, ((wanted >= 0) & (wanted < length)).ravel()

    def _from_input(self, host: Any, lengths: Array) -> RowTable:
        targets = host.flatnonzero(self._wanted(host, lengths)[2])
        rows, place = divmod(targets, self.length)
        return moves(host, targets, rows + place + self.start)

    def _from_padding(self, host: Any, lengths: Array) -> RowTable:
        wanted, length, inside = self._wanted(host, lengths)
        padding = max(0, -self.start) + host.where(wanted < 0, wanted, wanted - length)
        return moves(host, host.flatnonzero(~inside), padding.ravel()[~inside])

    def forward(self, call: Call) -> None:
        y = call.output.reshape(-1, self._width)
        table_for(call, 0, self._from_input, self.length).apply(call, call.inputs[0], y)
        for padding in call.parameters:
            padded = call.scratch("padding", y.shape, rows_of=y)
            table_for(call, 0, self._from_padding, self.length).apply(call, padding, padded)
            call.kernels.matrix.add(padded, y)

    def backward(self, call: Call, gradients: Gradients) -> None:
        dy = gradients.output.reshape(-1, self._width)
        targets = *gradients.inputs, *gradients.parameters
        for make, target in zip((self._from_input, self._from_padding), targets, strict=False):
            if target is not None:
                table_for(call, 0, make, self.length).apply_backward(call, dy, target)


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

    takes_spare_rows = True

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
            call.kernels.compute_on(xp.multiply, dy[:, None], w, dx.reshape(x.shape))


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
