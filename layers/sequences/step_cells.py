"""One step of an LSTM and of a GRU, for recurrent groups. D is the size of the state.

x: [rows, blocks * D]   the state before, and the output: [rows, D]
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from oarlock.kernels.types import Array, Cell
from oarlock.layers.base import (
    Call,
    Gradients,
    Input,
    Layer,
    LayerError,
    ParameterSpec,
    bias_name,
    require_numbers,
    weight_name,
)
from oarlock.layers.registry import register
from oarlock.layers.rows import Kind, repeated_lengths
from oarlock.layers.sequences.recurrent import Recurrent, cell_activations
from oarlock.layers.sequences.recurrent_cells import CellSettings, GruCell, peephole_gradient
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec

_FIELDS = ("size", "active_type", "active_gate_type", "bias", "bias_parameter_name")


def _cell_of(config: LayerConfig, inputs: Sequence[Input], blocks: int) -> Cell:
    require_numbers(inputs)
    gates, state = inputs
    if gates.spec.size != (wanted := blocks * state.spec.size):
        raise LayerError(
            f"with the state {state.name!r} of {state.spec.size} it reads {wanted} values, but "
            f"{gates.name!r} has {gates.spec.size}. List an fc of size {wanted} first.",
            "inputs",
        )
    return Cell(False, *cell_activations(config, Recurrent.activations))


@register
class LstmStep(Layer):
    """One step of an LSTM, for a recurrent_group.

    The first input has the four blocks of `lstm`, as an fc of the step's input and of the h before
    gives them. The second is the cell state before. The output is h, and `name:state` is c. With
    `bias: true` it has peepholes: 3 * size values, for the input, forget and output gates.
    """

    type_names = ("lstm_step",)
    fields = (*_FIELDS, "active_state_type")
    input_counts = (2, 2)
    applies_activation = True
    example = "{type: lstm_step, inputs: [x, w]}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        self._cell = _cell_of(config, inputs, 4)
        self.output = Spec((inputs[1].spec.size,))
        self.reads = [inputs[0].spec.flat, self.output]
        self.extras = {"state": self.output}
        if name := bias_name(config, by_default=False):
            self.parameters = [ParameterSpec(name, (3 * self.output.size,), 1, 0)]

    def _peepholes(self, call: Call) -> Array:
        return call.parameters[0] if self.parameters else call.kernels.zeros(3 * self.output.size)

    def forward(self, call: Call) -> None:
        x, before = call.inputs
        outputs = call.scratch("gates", x.shape), call.output, call.extras["state"]
        call.kernels.recurrent.lstm_step(self._cell, x, self._peepholes(call), before, *outputs)

    def backward(self, call: Call, gradients: Gradients) -> None:
        before = call.inputs[1]
        dx, dbefore = (
            call.scratch(f"unwanted {i}", x.shape) if wanted is None else wanted
            for i, (x, wanted) in enumerate(zip(call.inputs, gradients.inputs, strict=True))
        )
        traces = call.scratches["gates"], before, call.extras["state"]
        given = gradients.output, gradients.extras.get("state")
        call.kernels.recurrent.lstm_step_backward(
            self._cell, self._peepholes(call), *traces, *given, dx, dbefore
        )
        for dpeepholes in gradients.parameters:
            if dpeepholes is not None:
                peephole_gradient(call, dx, before, dpeepholes)


@register
class GruStep(GruCell):
    """One step of a GRU, for a recurrent_group.

    The first input has the three blocks of `gru`, as an fc gives them, and the second is the h
    before. w0 is what a gru calls wh.
    """

    type_names = ("gru_step",)
    fields = (*_FIELDS, "inputs.input_parameter_name")
    input_counts = (2, 2)
    input_kinds = (Kind.ROWS,)
    applies_activation = True
    takes_spare_rows = False
    example = "{type: gru_step, inputs: [out, x]}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        cell = _cell_of(config, inputs, self.blocks)
        names = weight_name(config), bias_name(config, by_default=True)
        super().__init__(CellSettings(cell, inputs[1].spec.size, 1, *names))

    def _as_sequences(self, call: Call) -> Call:
        """The call in which each row is a sequence of one step."""
        rows = call.rows[0]._replace(lengths=repeated_lengths(len(call.output), 1))
        return dataclasses.replace(call, rows=[rows], carried=None)

    def forward(self, call: Call) -> None:
        super().forward(self._as_sequences(call))

    def backward(self, call: Call, gradients: Gradients) -> None:
        super().backward(self._as_sequences(call), gradients)
