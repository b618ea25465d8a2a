"""One time step of a recurrence, between its matrix products.

Sequences are ranked from the longest, so the `live` ones come first and a product takes them as one
matrix. `order` gives each rank's sequence, and its row is firsts[rank] + shift. Arrays whose names
start with `ranked`, and the products z, have a row for each rank.
"""

from __future__ import annotations

from oarlock.kernels.cuda.native.arguments import Floats, Ints
from oarlock.kernels.cuda.native.blocks import (
    ONE,
    along_x,
    along_y,
)
from oarlock.kernels.cuda.native.formulas import (
    activate,
    back_from_output,
)
from oarlock.kernels.cuda.native.jit import kernel


@kernel
def lstm(
    candidate: int,
    gate: int,
    state: int,
    order: Ints,
    firsts: Ints,
    x: Floats,
    z: Floats,
    bias: Floats,
    peepholes: Floats,
    ranked_h: Floats,
    hs: Floats,
    cs: Floats,
    h_before: Floats,
    c_before: Floats,
    gates: Floats,
    h: Floats,
    c: Floats,
    size: int,
    shift: int,
    live: int,
) -> None:
    for j in along_x(size):
        for rank in along_y(live):
            row = firsts[rank] + shift
            own = order[rank] * size + j
            at = row * size + j
            wide = row * 4 * size + j
            ranked = rank * 4 * size + j
            old = cs[own]
            h_before[at] = hs[own]
            c_before[at] = old
            za = x[wide] + z[ranked] + bias[j]
            zi = x[wide + size] + z[ranked + size] + bias[j + size]
            zf = x[wide + 2 * size] + z[ranked + 2 * size] + bias[j + 2 * size]
            zo = x[wide + 3 * size] + z[ranked + 3 * size] + bias[j + 3 * size]
            a = activate(candidate, za)
            i = activate(gate, zi + peepholes[j] * old)
            f = activate(gate, zf + peepholes[j + size] * old)
            cell = f * old + i * a
            o = activate(gate, zo + peepholes[j + 2 * size] * cell)
            c[at] = cs[own] = cell
            h[at] = hs[own] = ranked_h[rank * size + j] = o * activate(state, cell)
            gates[wide], gates[wide + size] = a, i
            gates[wide + 2 * size], gates[wide + 3 * size] = f, o


@kernel
def lstm_backward(
    candidate: int,
    gate: int,
    state: int,
    order: Ints,
    firsts: Ints,
    peepholes: Floats,
    gates: Floats,
    c_before: Floats,
    c: Floats,
    dh: Floats,
    dc: Floats,
    has_dc: int,
    ranked_dh: Floats,
    dcs: Floats,
    dx: Floats,
    dz: Floats,
    size: int,
    shift: int,
    live: int,
) -> None:
    for j in along_x(size):
        for rank in along_y(live):
            row = firsts[rank] + shift
            own = order[rank] * size + j
            at = row * size + j
            wide = row * 4 * size + j
            ranked = rank * 4 * size + j
            a, i = gates[wide], gates[wide + size]
            f, o = gates[wide + 2 * size], gates[wide + 3 * size]
            shown = activate(state, c[at])
            dhidden = dh[at] + ranked_dh[rank * size + j]
            dzo = back_from_output(gate, o, dhidden * shown)
            dcell = dcs[own] + back_from_output(state, shown, dhidden * o)
            dcell += dzo * peepholes[j + 2 * size]
            if has_dc:
                dcell += dc[at]
            dzi = back_from_output(gate, i, dcell * a)
            dzf = back_from_output(gate, f, dcell * c_before[at])
            dx[wide] = dz[ranked] = back_from_output(candidate, a, dcell * i)
            dx[wide + size] = dz[ranked + size] = dzi
            dx[wide + 2 * size] = dz[ranked + 2 * size] = dzf
            dx[wide + 3 * size] = dz[ranked + 3 * size] = dzo
            dcs[own] = dcell * f + dzi * peepholes[j] + dzf * peepholes[j + size]


@kernel
def gru_gates(
    gate: int,
    firsts: Ints,
    x: Floats,
    z: Floats,
    bias: Floats,
    ranked_h: Floats,
    before: Floats,
    gates: Floats,
    reset: Floats,
    ranked_reset: Floats,
    size: int,
    shift: int,
    live: int,
) -> None:
    for j in along_x(size):
        for rank in along_y(live):
            row = firsts[rank] + shift
            at = row * size + j
            wide = row * 3 * size + j
            ranked = rank * 2 * size + j
            old = ranked_h[rank * size + j]
            u = activate(gate, x[wide] + bias[j] + z[ranked])
            r = activate(gate, x[wide + size] + bias[j + size] + z[ranked + size])
            gates[wide], gates[wide + size] = u, r
            before[at] = old
            reset[at] = ranked_reset[rank * size + j] = r * old


@kernel
def gru_state(
    candidate: int,
    order: Ints,
    firsts: Ints,
    x: Floats,
    z: Floats,
    bias: Floats,
    ranked_h: Floats,
    hs: Floats,
    gates: Floats,
    h: Floats,
    size: int,
    shift: int,
    live: int,
) -> None:
    for j in along_x(size):
        for rank in along_y(live):
            row = firsts[rank] + shift
            ranked = rank * size + j
            wide = row * 3 * size + j
            old = ranked_h[ranked]
            a = activate(candidate, x[wide + 2 * size] + bias[j + 2 * size] + z[ranked])
            gates[wide + 2 * size] = a
            new = old + gates[wide] * (a - old)
            h[row * size + j] = hs[order[rank] * size + j] = ranked_h[ranked] = new


@kernel
def gru_state_backward(
    candidate: int,
    gate: int,
    firsts: Ints,
    gates: Floats,
    before: Floats,
    dh: Floats,
    ranked_dh: Floats,
    dx: Floats,
    dz_gates: Floats,
    dz_candidate: Floats,
    size: int,
    shift: int,
    live: int,
) -> None:
    for j in along_x(size):
        for rank in along_y(live):
            row = firsts[rank] + shift
            ranked = rank * size + j
            at = row * size + j
            wide = row * 3 * size + j
            u = gates[wide]
            a = gates[wide + 2 * size]
            dhidden = dh[at] + ranked_dh[ranked]
            dzu = back_from_output(gate, u, dhidden * (a - before[at]))
            dx[wide] = dz_gates[rank * 2 * size + j] = dzu
            dx[wide + 2 * size] = dz_candidate[ranked] = back_from_output(candidate, a, dhidden * u)
            ranked_dh[ranked] = dhidden * (ONE - u)


@kernel
def gru_gates_backward(
    gate: int,
    firsts: Ints,
    gates: Floats,
    before: Floats,
    ranked_dreset: Floats,
    ranked_dh: Floats,
    dx: Floats,
    dz_gates: Floats,
    size: int,
    shift: int,
    live: int,
) -> None:
    for j in along_x(size):
        for rank in along_y(live):
            row = firsts[rank] + shift
            ranked = rank * size + j
            wide = row * 3 * size + size + j
            r = gates[wide]
            dreset = ranked_dreset[ranked]
            dzr = back_from_output(gate, r, dreset * before[row * size + j])
            dx[wide] = dz_gates[rank * 2 * size + size + j] = dzr
            ranked_dh[ranked] += dreset * r


@kernel
def plain(
    candidate: int,
    order: Ints,
    firsts: Ints,
    x: Floats,
    z: Floats,
    bias: Floats,
    ranked_h: Floats,
    hs: Floats,
    before: Floats,
    h: Floats,
    size: int,
    shift: int,
    live: int,
) -> None:
    for j in along_x(size):
        for rank in along_y(live):
            at = (firsts[rank] + shift) * size + j
            ranked = rank * size + j
            before[at] = ranked_h[ranked]
            new = activate(candidate, x[at] + z[ranked] + bias[j])
            h[at] = hs[order[rank] * size + j] = ranked_h[ranked] = new


@kernel
def plain_backward(
    candidate: int,
    firsts: Ints,
    h: Floats,
    dh: Floats,
    ranked_dh: Floats,
    dx: Floats,
    dz: Floats,
    size: int,
    shift: int,
    live: int,
) -> None:
    for j in along_x(size):
        for rank in along_y(live):
            at = (firsts[rank] + shift) * size + j
            ranked = rank * size + j
            dx[at] = dz[ranked] = back_from_output(candidate, h[at], dh[at] + ranked_dh[ranked])
