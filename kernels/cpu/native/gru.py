"""The GRU. A row of gates is three blocks: update u, reset r and candidate a.

A row of scratch is those three, then the state times the reset gate, or its gradient.
"""

from __future__ import annotations

from oarlock.kernels.cpu.arguments import CellCodes, Crew, Walk
from oarlock.kernels.cpu.native.lowlevel import Floats
from oarlock.kernels.cpu.native.recurrent import clear_states, live_at, step_product
from oarlock.kernels.cpu.native.simd import load, store
from oarlock.kernels.cpu.native.vector_math import activate, pass_back
from oarlock.kernels.cpu.target import LANES


def forward(
    task: int,
    tasks: int,
    scratch: Floats,
    crew: Crew,
    cell: CellCodes,
    walk: Walk,
    x: Floats,
    w_gates: Floats,
    w_candidate: Floats,
    bias: Floats,
    state: Floats,
    before: Floats,
    gates: Floats,
    reset: Floats,
    h: Floats,
) -> None:
    size, first = cell.size, walk.bounds[task]
    states, work = walk.state_rows + first, walk.work_rows
    za, masked, a_bias = scratch + 2 * size, scratch + 3 * size, bias + 2 * size
    for t in range(walk.lengths[first]):
        live = live_at(walk, task, t)
        step_product(
            crew, walk, t, live, state, states, size, w_gates, 2 * size, scratch, work, bias, False
        )
        for s in range(live):
            row = (walk.firsts[first + s] + t * cell.direction) * size
            for j in range(0, size, LANES):
                n, own, at = size - j, work[s] + j, 3 * row + j
                u = activate(cell.gate, load(scratch + own, n) + load(x + at, n))
                r = activate(cell.gate, load(scratch + (own + size), n) + load(x + (at + size), n))
                old = load(state + (states[s] + j), n)
                store(gates + at, u, n)
                store(gates + (at + size), r, n)
                store(before + (row + j), old, n)
                store(reset + (row + j), r * old, n)
                store(masked + own, r * old, n)
        step_product(
            crew, walk, t, live, masked, work, size, w_candidate, size, za, work, a_bias, False
        )
        for s in range(live):
            row = (walk.firsts[first + s] + t * cell.direction) * size
            for j in range(0, size, LANES):
                n, at = size - j, 3 * row + j
                z = load(za + (work[s] + j), n) + load(x + (at + 2 * size), n)
                a, old = activate(cell.candidate, z), load(before + (row + j), n)
                hidden = old + load(gates + at, n) * (a - old)
                store(gates + (at + 2 * size), a, n)
                store(state + (states[s] + j), hidden, n)
                store(h + (row + j), hidden, n)


def backward(
    task: int,
    tasks: int,
    scratch: Floats,
    crew: Crew,
    cell: CellCodes,
    walk: Walk,
    w_gates: Floats,
    w_candidate: Floats,
    zeros: Floats,
    gates: Floats,
    before: Floats,
    dh: Floats,
    dx: Floats,
    dstate: Floats,
) -> None:
    size, first = cell.size, walk.bounds[task]
    states, work = walk.state_rows + first, walk.work_rows
    dzas, dmasked = scratch + 2 * size, scratch + 3 * size
    clear_states(walk, task, dstate, size)
    for t in range(walk.lengths[first] - 1, -1, -1):
        live = live_at(walk, task, t)
        for s in range(live):
            row = (walk.firsts[first + s] + t * cell.direction) * size
            for j in range(0, size, LANES):
                n, own, at = size - j, dstate + (states[s] + j), 3 * row + j
                u, a = load(gates + at, n), load(gates + (at + 2 * size), n)
                dhidden = load(dh + (row + j), n) + load(own, n)
                dzu = pass_back(cell.gate, u, dhidden * (a - load(before + (row + j), n)))
                dza = pass_back(cell.candidate, a, dhidden * u)
                store(own, dhidden * (1 - u), n)
                store(dx + at, dzu, n)
                store(dx + (at + 2 * size), dza, n)
                store(scratch + (work[s] + j), dzu, n)
                store(dzas + (work[s] + j), dza, n)
        step_product(
            crew, walk, t, live, dzas, work, size, w_candidate, size, dmasked, work, zeros, False
        )
        for s in range(live):
            row = (walk.firsts[first + s] + t * cell.direction) * size
            for j in range(0, size, LANES):
                n, own, at = size - j, dstate + (states[s] + j), 3 * row + size + j
                r, dreset = load(gates + at, n), load(dmasked + (work[s] + j), n)
                dzr = pass_back(cell.gate, r, dreset * load(before + (row + j), n))
                store(own, load(own, n) + dreset * r, n)
                store(dx + at, dzr, n)
                store(scratch + (work[s] + size + j), dzr, n)
        step_product(
            crew, walk, t, live, scratch, work, 2 * size, w_gates, size, dstate, states, zeros, True
        )
