"""The recurrences themselves, on input that is already projected. D is the size of the state.

x: [rows, blocks * D]   initial states: [sequences, D]   h: [rows, D]
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from oarlock.kernels.types import Array, Cell
from oarlock.layers.base import Call, Gradients, Layer, ParameterSpec, start_once
from oarlock.layers.join import copy
from oarlock.layers.rows import Kind
from oarlock.values.spec import Spec


class CellSettings(NamedTuple):
    """What a recurrent layer tells its cell. `weights` and `bias` are names of parameters."""

    cell: Cell
    size: int
    initial_states: int  # how many of them are inputs
    weights: str
    bias: str | None
    peepholes: bool = False


class Recurrence(Layer):
    """The base of the cells: their parameters, their states and their weights' gradients."""

    input_kinds: ClassVar[tuple[Kind, ...]] = (Kind.STEPS, Kind.ONE_EACH)
    blocks: ClassVar[int]
    state_names: ClassVar[tuple[str, ...]] = ("h",)
    takes_spare_rows = True

    def __init__(self, settings: CellSettings) -> None:
        self.settings = settings
        size = settings.size
        width = self.blocks * settings.size
        self.output = Spec((size,))
        self.reads = [Spec((width,)), *[self.output] * settings.initial_states]
        self.parameters = [
            ParameterSpec(settings.weights, (size, width), size, 1 / math.sqrt(3 * size))
        ]
        if settings.bias:
            length = width + 3 * size if settings.peepholes else width
            self.parameters.append(ParameterSpec(settings.bias, (length,), size, 0))
        self.flops = 2 * size * width

    def _state_shape(self, call: Call) -> tuple[int, int]:
        return len(call.lengths), self.settings.size

    def _bias(self, call: Call) -> Array:
        has_bias = self.settings.bias
        width = self.blocks * self.settings.size
        return call.parameters[1][:width] if has_bias else call.kernels.zeros(width)

    def _states(self, call: Call) -> list[Array]:
        """The arrays that the kernel starts from, and leaves the final states in."""
        shape = self._state_shape(call)
        if call.carried:
            states = [call.carried(name, shape) for name in self.state_names]
            for name, given, state in zip(self.state_names, call.inputs[1:], states, strict=False):
                start_once(call, name, given, state)
            return states
        states = [call.scratch(name, shape) for name in self.state_names]
        for given, state in zip(call.inputs[1:], states, strict=False):
            copy(call.kernels, given, state)
        for state in states[self.settings.initial_states :]:
            call.kernels.matrix.clear(state)
        return states

    def _trace(self, call: Call, name: str, blocks: int = 1) -> Array:
        """A value for each step that the backward pass needs."""
        shape = (len(call.output), blocks * self.settings.size)
        return call.scratch(name, shape, rows_of=call.output)

    @abstractmethod
    def _backward_in_time(
        self, call: Call, gradients: Gradients, dx: Array, dstates: Sequence[Array]
    ) -> None: ...

    def _weight_gradient(self, call: Call, dx: Array, dw: Array, db: Array | None) -> None:
        call.kernels.matrix.weight_gradient(self._trace(call, "h before"), dx, dw, db)

    def backward(self, call: Call, gradients: Gradients) -> None:
        dx = gradients.inputs[0]
        given = [*gradients.inputs[1:], None, None]
        dx = self._trace(call, "dx", self.blocks) if dx is None else dx
        dstates = [
            call.scratch(f"d{name}", self._state_shape(call)) if wanted is None else wanted
            for name, wanted in zip(self.state_names, given, strict=False)
        ]
        self._backward_in_time(call, gradients, dx, dstates)
        dw = gradients.parameters[0]
        db = gradients.parameters[1] if self.settings.bias else None
        db = None if db is None else db[: dx.shape[1]]  # peepholes may follow
        if dw is not None:
            self._weight_gradient(call, dx, dw, db)  # one product for all the time steps
        elif db is not None:
            call.kernels.matrix.sum_rows(dx, db)


class PlainCell(Recurrence):
    """h = activation(x + h_before @ w + bias)."""

    blocks = 1

    def forward(self, call: Call) -> None:
        (state,) = self._states(call)
        before = self._trace(call, "h before")
        weights = (call.parameters[0], self._bias(call))
        h = self._trace(call, "h of each step")
        call.kernels.recurrent.plain(
            self.settings.cell, call.lengths, call.inputs[0], *weights, state, before, h
        )
        copy(call.kernels, h, call.output)

    def _backward_in_time(
        self, call: Call, gradients: Gradients, dx: Array, dstates: Sequence[Array]
    ) -> None:
        w = call.parameters[0]
        h = self._trace(call, "h of each step")
        call.kernels.recurrent.plain_backward(
            self.settings.cell, call.lengths, w, h, gradients.output, dx, dstates[0]
        )


class GruCell(Recurrence):
    """The GRU.

    The weights are two matrices, one after the other: the gates' [D, 2D], then [D, D].
    """

    blocks = 3

    def split(self, w: Array) -> tuple[Array, Array]:
        size = self.settings.size
        flat = w.reshape(-1)
        return flat[: 2 * size * size].reshape(size, -1), flat[2 * size * size :].reshape(size, -1)

    def forward(self, call: Call) -> None:
        weights = (self.split(call.parameters[0]), self._bias(call))
        (state,) = self._states(call)
        traces = (
            self._trace(call, "h before"),
            self._trace(call, "gates", 3),
            self._trace(call, "reset"),
        )
        call.kernels.recurrent.gru(
            self.settings.cell, call.lengths, call.inputs[0], *weights, state, *traces, call.output
        )

    def _backward_in_time(
        self, call: Call, gradients: Gradients, dx: Array, dstates: Sequence[Array]
    ) -> None:
        w = self.split(call.parameters[0])
        traces = self._trace(call, "gates", 3), self._trace(call, "h before")
        call.kernels.recurrent.gru_backward(
            self.settings.cell, call.lengths, w, *traces, gradients.output, dx, dstates[0]
        )

    def _weight_gradient(self, call: Call, dx: Array, dw: Array, db: Array | None) -> None:
        matrix = call.kernels.matrix
        size = self.settings.size
        halves = zip(("h before", "reset"), (0, 2 * size), self.split(dw), strict=True)
        for name, start, target in halves:
            width = target.shape[1]
            part = self._trace(call, f"dx for {name}", width // size)
            matrix.copy_columns(dx, part, start, 0, width)
            own_db = None if db is None else db[start : start + width]
            matrix.weight_gradient(self._trace(call, name), part, target, own_db)


class LstmCell(Recurrence):
    """The LSTM.

    The bias is [4D], followed with peepholes by those of the input, forget and output gates.
    """

    blocks = 4
    state_names = ("h", "c")

    def __init__(self, settings: CellSettings) -> None:
        super().__init__(settings)
        self.extras = {"state": self.output}

    def _peepholes(self, call: Call) -> Array:
        size = self.settings.size
        return (
            call.parameters[1][4 * size :]
            if self.settings.peepholes
            else call.kernels.zeros(3 * size)
        )

    def forward(self, call: Call) -> None:
        h, c = self._states(call)
        weights = call.parameters[0], self._bias(call), self._peepholes(call)
        before = self._trace(call, "h before"), self._trace(call, "c before")
        outputs = self._trace(call, "gates", 4), call.output, call.extras["state"]
        call.kernels.recurrent.lstm(
            self.settings.cell, call.lengths, call.inputs[0], *weights, (h, c), before, *outputs
        )

    def _backward_in_time(
        self, call: Call, gradients: Gradients, dx: Array, dstates: Sequence[Array]
    ) -> None:
        weights = call.parameters[0], self._peepholes(call)
        traces = self._trace(call, "gates", 4), self._trace(call, "c before"), call.extras["state"]
        given = gradients.output, gradients.extras.get("state")
        call.kernels.recurrent.lstm_backward(
            self.settings.cell,
            call.lengths,
            *weights,
            *traces,
            *given,
            dx,
            (dstates[0], dstates[1]),
        )
        if self.settings.peepholes and (db := gradients.parameters[1]) is not None:
            peephole_gradient(call, dx, self._trace(call, "c before"), db[dx.shape[1] :])


def peephole_gradient(call: Call, dx: Array, c_before: Array, dpeepholes: Array) -> None:
    """The gradient of an LSTM's peepholes, from that of its gates' input."""
    size = c_before.shape[1]
    by_gate = dpeepholes.reshape(3, size)

    def add_up(dgates: Array, before: Array, after: Array) -> None:
        for gate, cells in enumerate((before, before, after)):
            by_gate[gate] = call.kernels.xp.einsum("td,td->d", dgates[:, 1 + gate], cells)

    call.kernels.compute_on(add_up, dx.reshape(-1, 4, size), c_before, call.extras["state"])
