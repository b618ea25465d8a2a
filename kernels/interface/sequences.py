"""The kernels on sequences."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from oarlock.kernels.interface.arrays import Array


class Cell(NamedTuple):
    """The direction and the activations of a recurrence."""

    reversed: bool
    candidate: str
    gate: str = "sigmoid"
    state: str = "tanh"


class RecurrentKernels(Protocol):
    """Sequences are stacked rows, and `lengths` is read at once. D is the size of the state.

    x is the input, already projected. `states` are [sequences, D]: the initial states going in, and
    the final ones coming out. `before` gets the states that entered each row, and `gates` the
    activated gates; backward passes read both. `dstates` are the initial states' gradients.
    """

    def lstm(
        self,
        cell: Cell,
        lengths: Array,
        x: Array,
        w: Array,
        bias: Array,
        peepholes: Array,
        states: tuple[Array, Array],
        before: tuple[Array, Array],
        gates: Array,
        h: Array,
        c: Array,
    ) -> None:
        """x: [rows, 4D], as candidate, input, forget, output.   w: [D, 4D]   peepholes: [3D]."""

    def lstm_backward(
        self,
        cell: Cell,
        lengths: Array,
        w: Array,
        peepholes: Array,
        gates: Array,
        c_before: Array,
        c: Array,
        dh: Array,
        dc: Array | None,
        dx: Array,
        dstates: tuple[Array, Array],
    ) -> None: ...

    def gru(
        self,
        cell: Cell,
        lengths: Array,
        x: Array,
        w: tuple[Array, Array],
        bias: Array,
        state: Array,
        before: Array,
        gates: Array,
        reset: Array,
        h: Array,
    ) -> None:
        """x: [rows, 3D], as update, reset, candidate.   w: [D, 2D] and [D, D].

        `reset` gets the reset gate times the state before.
        """

    def gru_backward(
        self,
        cell: Cell,
        lengths: Array,
        w: tuple[Array, Array],
        gates: Array,
        before: Array,
        dh: Array,
        dx: Array,
        dstate: Array,
    ) -> None: ...

    def plain(
        self,
        cell: Cell,
        lengths: Array,
        x: Array,
        w: Array,
        bias: Array,
        state: Array,
        before: Array,
        h: Array,
    ) -> None:
        """h = candidate(x + h_before @ w + bias)."""

    def plain_backward(
        self, cell: Cell, lengths: Array, w: Array, h: Array, dh: Array, dx: Array, dstate: Array
    ) -> None: ...


class CrfKernels(Protocol):
    """x: [rows, K] scores.   w: [K + 2, K]: start scores, end scores, and from row to column.

    `lengths` is read at once. cost and dcost are [sequences, 1], and an empty sequence costs 0.
    """

    def forward(
        self, lengths: Array, x: Array, w: Array, ids: Array, alphas: Array, cost: Array
    ) -> None:
        """cost = ln Z less the labelled path's score.

        `alphas` gets the logarithms of the forward sums, less the largest of each row.
        """

    def backward(
        self,
        lengths: Array,
        x: Array,
        w: Array,
        ids: Array,
        alphas: Array,
        dcost: Array,
        dx: Array,
        dw: Array,
    ) -> None: ...
