"""Recurrences, one time step of all the sequences at a time."""

from __future__ import annotations

from typing import Any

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


def _lstm_step(cell: Cell, z: Array, peepholes: Array, before: Array) -> tuple[Array, Array, Array]:
    """The gates, h and c, from the gates' input and the c before."""
    pi, pf, po = np.split(peepholes, 3)
    za, zi, zf, zo = np.split(z, 4, axis=1)
    a = _apply(cell.candidate, za)
    i = _apply(cell.gate, zi + pi * before)
    f = _apply(cell.gate, zf + pf * before)
    c = f * before + i * a
    o = _apply(cell.gate, zo + po * c)
    return np.hstack([a, i, f, o]), o * _apply(cell.state, c), c


def _lstm_step_back(
    cell: Cell, peepholes: Array, gates: Array, before: Array, c: Array, dh: Array, dc: Any
) -> tuple[Array, Array]:
    """The gradients of the gates' input and of the c before."""
    pi, pf, po = np.split(peepholes, 3)
    a, i, f, o = np.split(gates, 4, axis=1)
    shown = _apply(cell.state, c)
    dzo = _back(cell.gate, o, dh * shown)
    dcell = dc + _back(cell.state, shown, dh * o) + dzo * po
    dzi = _back(cell.gate, i, dcell * a)
    dzf = _back(cell.gate, f, dcell * before)
    dz = np.hstack([_back(cell.candidate, a, dcell * i), dzi, dzf, dzo])
    return dz, dcell * f + dzi * pi + dzf * pf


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
        for live, rows in _steps(cell, lengths):
            before[0][rows] = hs[live]
            before[1][rows] = cs[live]
            z = x[rows] + hs[live] @ w + bias
            gates[rows], h[rows], c[rows] = _lstm_step(cell, z, peepholes, cs[live])
            hs[live] = h[rows]
            cs[live] = c[rows]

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
        dhs[...] = dcs[...] = 0
        for live, rows in reversed(_steps(cell, lengths)):
            traces = gates[rows], c_before[rows], c[rows]
            given = dh[rows] + dhs[live], dcs[live] + (0 if dc is None else dc[rows])
            dx[rows], dcs[live] = _lstm_step_back(cell, peepholes, *traces, *given)
            dhs[live] = dx[rows] @ w.T

    @recorded
    def lstm_step(
        self,
        cell: Cell,
        x: Array,
        peepholes: Array,
        before: Array,
        gates: Array,
        h: Array,
        c: Array,
    ) -> None:
        """One step of `lstm` for each row, where x has the product and the bias in it already."""
        gates[...], h[...], c[...] = _lstm_step(cell, x, peepholes, before)

    @recorded
    def lstm_step_backward(
        self,
        cell: Cell,
        peepholes: Array,
        gates: Array,
        before: Array,
        c: Array,
        dh: Array,
        dc: Array | None,
        dx: Array,
        dbefore: Array,
    ) -> None:
        given = dh, 0 if dc is None else dc
        dx[...], dbefore[...] = _lstm_step_back(cell, peepholes, gates, before, c, *given)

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
