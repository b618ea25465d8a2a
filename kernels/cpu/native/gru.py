"""The GRU. A row of gates is three blocks: update u, reset r and candidate a.

A row of scratch is those three, then the state times the reset gate, or its gradient.
"""

from __future__ import annotations

from oarlock.kernels.cpu.arguments import CellCodes, ProductTeam, Schedule
from oarlock.kernels.cpu.native.lowlevel import Floats
from oarlock.kernels.cpu.native.recurrent import clear_states, live_at, step_product
from oarlock.kernels.cpu.native.simd import load, store
from oarlock.kernels.cpu.native.vector_math import activate, activate_backward
from oarlock.kernels.cpu.target import LANES


def forward(
    task: int,
    tasks: int,
    scratch: Floats,
    team: ProductTeam,
    cell: CellCodes,
    schedule: Schedule,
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
    size = cell.size
    first = schedule.bounds[task]
    states = schedule.state_rows + first
    work = schedule.work_rows
    za = scratch + 2 * size
    masked = scratch + 3 * size
    a_bias = bias + 2 * size
    for t in range(schedule.lengths[first]):
        live = live_at(schedule, task, t)
        step_product(
            team,
            schedule,
            t,
            live,
            state,
            states,
            size,
            w_gates,
            2 * size,
            scratch,
            work,
            bias,
            False,
        )
        for s in range(live):
            row = (schedule.firsts[first + s] + t * cell.direction) * size
            for j in range(0, size, LANES):
                n = size - j
                own = work[s] + j
                at = 3 * row + j
                u = activate(cell.gate, load(scratch + own, n) + load(x + at, n))
                r = activate(cell.gate, load(scratch + (own + size), n) + load(x + (at + size), n))
                old = load(state + (states[s] + j), n)
                store(gates + at, u, n)
                store(gates + (at + size), r, n)
                store(before + (row + j), old, n)
                store(reset + (row + j), r * old, n)
                store(masked + own, r * old, n)
        step_product(
            team, schedule, t, live, masked, work, size, w_candidate, size, za, work, a_bias, False
        )
        for s in range(live):
            row = (schedule.firsts[first + s] + t * cell.direction) * size
            for j in range(0, size, LANES):
                n = size - j
                at = 3 * row + j
                z = load(za + (work[s] + j), n) + load(x + (at + 2 * size), n)
                a = activate(cell.candidate, z)
                old = load(before + (row + j), n)
                hidden = old + load(gates + at, n) * (a - old)
                store(gates + (at + 2 * size), a, n)
                store(state + (states[s] + j), hidden, n)
                store(h + (row + j), hidden, n)


def backward(
    task: int,
    tasks: int,
    scratch: Floats,
    team: ProductTeam,
    cell: CellCodes,
    schedule: Schedule,
    w_gates: Floats,
    w_candidate: Floats,
    zeros: Floats,
    gates: Floats,
    before: Floats,
    dh: Floats,
    dx: Floats,
    dstate: Floats,
) -> None:
    size = cell.size
    first = schedule.bounds[task]
    states = schedule.state_rows + first
    work = schedule.work_rows
    dzas = scratch + 2 * size
    dmasked = scratch + 3 * size
    clear_states(schedule, task, dstate, size)
    for t in range(schedule.lengths[first] - 1, -1, -1):
        live = live_at(schedule, task, t)
        for s in range(live):
            row = (schedule.firsts[first + s] + t * cell.direction) * size
            for j in range(0, size, LANES):
                n = size - j
                own = dstate + (states[s] + j)
                at = 3 * row + j
                u = load(gates + at, n)
                a = load(gates + (at + 2 * size), n)
                dhidden = load(dh + (row + j), n) + load(own, n)
                dzu = activate_backward(cell.gate, u, dhidden * (a - load(before + (row + j), n)))
                dza = activate_backward(cell.candidate, a, dhidden * u)
                store(own, dhidden * (1 - u), n)
                store(dx + at, dzu, n)
                store(dx + (at + 2 * size), dza, n)
                store(scratch + (work[s] + j), dzu, n)
                store(dzas + (work[s] + j), dza, n)
        step_product(
            team,
            schedule,
            t,
            live,
            dzas,
            work,
            size,
            w_candidate,
            size,
            dmasked,
            work,
            zeros,
            False,
        )
        for s in range(live):
            row = (schedule.firsts[first + s] + t * cell.direction) * size
            for j in range(0, size, LANES):
                n = size - j
                own = dstate + (states[s] + j)
                at = 3 * row + size + j
                r = load(gates + at, n)
                dreset = load(dmasked + (work[s] + j), n)
                dzr = activate_backward(cell.gate, r, dreset * load(before + (row + j), n))
                store(own, load(own, n) + dreset * r, n)
                store(dx + at, dzr, n)
                store(scratch + (work[s] + size + j), dzr, n)
        step_product(
            team,
            schedule,
            t,
            live,
            scratch,
            work,
            2 * size,
            w_gates,
            size,
            dstate,
            states,
            zeros,
            True,
        )
