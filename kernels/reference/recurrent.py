"""Recurrences, one time step of all the sequences at a time."""

from __future__ import annotations

import numpy as np

from oarlock.kernels.recording import Family, recorded
from oarlock.kernels.reference.activation import activation_spec
from oarlock.kernels.types import Array, Cell


def _steps(cell: Cell, lengths: Array) -> list[tuple[Array, Array]]:
    """The sequences that reach each time step, and their rows."""
    ends = lengths.cumsum()
    steps = []
    for t in range(lengths.max(initial=0)):
        live = np.flatnonzero(lengths > t)
        steps.append((live, ends[live] - 1 - t if cell.reversed else (ends - lengths)[live] + t))
    return steps


def _apply(name: str, x: Array) -> Array:
    return activation_spec(name).value(x)


def _back(name: str, y: Array, dy: Array) -> Array:
    return activation_spec(name).gradient(y, y, dy)  # these activations need only their output


class RecurrentKernels(Family):
    """The LSTM, the GRU and the plain recurrence.

    Sequences are stacked rows. D is the size of the state.

    x is the input, already projected. `states` are [sequences, D]: the initial states going in, and
    the final ones coming out. `before` gets the states that entered each row, and `gates` the
    activated gates; backward passes read both. `dstates` are the initial states' gradients.
    """

    @recorded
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
        """Runs an LSTM over the sequences. `h` and `c` get the states of each step.

        x: [rows, 4D], as candidate, input, forget, output.   w: [D, 4D]   peepholes: [3D].
        """
        hs, cs = states
        pi, pf, po = np.split(peepholes, 3)
        for live, rows in _steps(cell, lengths):
            before[0][rows] = hs[live]
            before[1][rows] = cs[live]
            za, zi, zf, zo = np.split(x[rows] + hs[live] @ w + bias, 4, axis=1)
            a = _apply(cell.candidate, za)
            i = _apply(cell.gate, zi + pi * cs[live])
            f = _apply(cell.gate, zf + pf * cs[live])
            c[rows] = cs[live] = f * cs[live] + i * a
            o = _apply(cell.gate, zo + po * cs[live])
            h[rows] = hs[live] = o * _apply(cell.state, cs[live])
            gates[rows] = np.hstack([a, i, f, o])

    @recorded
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
    ) -> None:
        dhs, dcs = dstates
        pi, pf, po = np.split(peepholes, 3)
        dhs[...] = dcs[...] = 0
        for live, rows in reversed(_steps(cell, lengths)):
            a, i, f, o = np.split(gates[rows], 4, axis=1)
            shown = _apply(cell.state, c[rows])
            dhidden = dh[rows] + dhs[live]
            dzo = _back(cell.gate, o, dhidden * shown)
            dcell = dcs[live] + _back(cell.state, shown, dhidden * o) + dzo * po
            if dc is not None:
                dcell += dc[rows]
            dzi = _back(cell.gate, i, dcell * a)
            dzf = _back(cell.gate, f, dcell * c_before[rows])
            dx[rows] = np.hstack([_back(cell.candidate, a, dcell * i), dzi, dzf, dzo])
            dhs[live] = dx[rows] @ w.T
            dcs[live] = dcell * f + dzi * pi + dzf * pf

    @recorded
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
        """Runs a GRU over the sequences. `h` gets the state of each step.

        x: [rows, 3D], as update, reset, candidate.   w: [D, 2D] and [D, D].

        `reset` gets the reset gate times the state before.
        """
        for live, rows in _steps(cell, lengths):
            old = before[rows] = state[live]
            zg, za = np.split(x[rows] + bias, [w[0].shape[1]], axis=1)
            u, r = np.split(_apply(cell.gate, zg + old @ w[0]), 2, axis=1)
            reset[rows] = r * old
            a = _apply(cell.candidate, za + reset[rows] @ w[1])
            h[rows] = state[live] = old + u * (a - old)
            gates[rows] = np.hstack([u, r, a])

    @recorded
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
    ) -> None:
        dstate[...] = 0
        for live, rows in reversed(_steps(cell, lengths)):
            u, r, a = np.split(gates[rows], 3, axis=1)
            old = before[rows]
            dhidden = dh[rows] + dstate[live]
            dza = _back(cell.candidate, a, dhidden * u)
            dreset = dza @ w[1].T
            dzu = _back(cell.gate, u, dhidden * (a - old))
            dzr = _back(cell.gate, r, dreset * old)
            dx[rows] = np.hstack([dzu, dzr, dza])
            dstate[live] = dhidden * (1 - u) + dreset * r + np.hstack([dzu, dzr]) @ w[0].T

    @recorded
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
        for live, rows in _steps(cell, lengths):
            before[rows] = state[live]
            h[rows] = state[live] = _apply(cell.candidate, x[rows] + state[live] @ w + bias)

    @recorded
    def plain_backward(
        self, cell: Cell, lengths: Array, w: Array, h: Array, dh: Array, dx: Array, dstate: Array
    ) -> None:
        dstate[...] = 0
        for live, rows in reversed(_steps(cell, lengths)):
            dx[rows] = _back(cell.candidate, h[rows], dh[rows] + dstate[live])
            dstate[live] = dx[rows] @ w.T
