"""The LSTM. A row of gates is four blocks: candidate a, input i, forget f and output o."""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cpu.arguments import CellCodes, ProductTeam, Schedule
from oarlock.kernels.cpu.native.lowlevel import Floats, helper, share
from oarlock.kernels.cpu.native.recurrent import clear_states, live_at, step_product
from oarlock.kernels.cpu.native.simd import Vector, load, prefetch, splat, store
from oarlock.kernels.cpu.native.vector_math import activate, activate_backward
from oarlock.kernels.cpu.target import LANES


@helper
def _load_three(row: Floats, size: int, n: int) -> tuple[Vector, Vector, Vector]:
    return load(row, n), load(row + size, n), load(row + 2 * size, n)


@helper
def _load_four(row: Floats, size: int, n: int) -> tuple[Vector, Vector, Vector, Vector]:
    i, f, o = _load_three(row + size, size, n)
    return load(row, n), i, f, o


@helper
def _store_four(row: Floats, size: int, n: int, a: Vector, i: Vector, f: Vector, o: Vector) -> None:
    store(row, a, n)
    store(row + size, i, n)
    store(row + 2 * size, f, n)
    store(row + 3 * size, o, n)


@helper
def _prefetch(at: int, j: int, size: int, wide: Any, narrow: Any) -> None:
    """A sequence's next row comes from memory while the product runs. `at` is its unit j."""
    for n in range(len(wide)):
        for block in range(4):
            prefetch(wide[n] + (4 * at - 3 * j + block * size))
    for n in range(len(narrow)):
        prefetch(narrow[n] + at)


@helper
def _gate(kind: int, rows: Any, at: int, peephole: Vector, n: int, ahead: int) -> Vector:
    """One vector of a step's gates, which it also stores. rows is (product, x, gates).

    The sequence's next rows, `ahead` floats on, come from memory while the next product runs.
    """
    product, x, gates = rows
    prefetch(x + (at + ahead))
    prefetch(gates + (at + ahead))
    gate = activate(kind, load(product + at, n) + load(x + at, n) + peephole)
    store(gates + at, gate, n)
    return gate


@helper
def _trace(target: Floats, value: Vector, n: int, ahead: int) -> None:
    store(target, value, n)
    prefetch(target + ahead)


@helper
def _back(cell: CellCodes, peepholes: Floats, traces: Any, dh: Vector, dc: Vector, n: int) -> Any:
    """One vector of the gradients of the four blocks' input, and of the cell state before."""
    gates, c_before, c = traces
    a, i, f, o = _load_four(gates, cell.size, n)
    pi, pf, po = _load_three(peepholes, cell.size, n)
    shown = activate(cell.state, load(c, n))
    dzo = activate_backward(cell.gate, o, dh * shown)
    dcell = dc + activate_backward(cell.state, shown, dh * o) + dzo * po
    dza = activate_backward(cell.candidate, a, dcell * i)
    dzi = activate_backward(cell.gate, i, dcell * a)
    dzf = activate_backward(cell.gate, f, dcell * load(c_before, n))
    return dza, dzi, dzf, dzo, dcell * f + dzi * pi + dzf * pf


def forward(
    task: int,
    tasks: int,
    scratch: Floats,
    team: ProductTeam,
    cell: CellCodes,
    schedule: Schedule,
    x: Floats,
    w: Floats,
    bias: Floats,
    peepholes: Floats,
    h_state: Floats,
    c_state: Floats,
    h_before: Floats,
    c_before: Floats,
    gates: Floats,
    h: Floats,
    c: Floats,
) -> None:
    size = cell.size
    first = schedule.bounds[task]
    states = schedule.state_rows + first
    work = schedule.work_rows
    ahead = size * cell.direction
    for t in range(schedule.lengths[first]):
        live = live_at(schedule, task, t)
        step_product(
            team, schedule, t, live, h_state, states, size, w, 4 * size, scratch, work, bias, False
        )
        for s in range(live):
            row = (schedule.firsts[first + s] + t * cell.direction) * size
            own_h = h_state + states[s]
            own_c = c_state + states[s]
            rows = (scratch + work[s], x + 4 * row, gates + 4 * row)
            # Three loops, since in one each exponential would wait for the one before.
            for j in range(0, size, LANES):
                n = size - j
                old = load(own_c + j, n)
                pi = load(peepholes + j, n)
                pf = load(peepholes + (size + j), n)
                _gate(cell.gate, rows, size + j, pi * old, n, 4 * ahead)
                _gate(cell.gate, rows, 2 * size + j, pf * old, n, 4 * ahead)
                _trace(c_before + (row + j), old, n, ahead)
            for j in range(0, size, LANES):
                n = size - j
                a = _gate(cell.candidate, rows, j, splat(0), n, 4 * ahead)
                i = load(gates + (4 * row + size + j), n)
                f = load(gates + (4 * row + 2 * size + j), n)
                new = f * load(own_c + j, n) + i * a
                store(own_c + j, new, n)
                _trace(c + (row + j), new, n, ahead)
            for j in range(0, size, LANES):
                n = size - j
                new = load(own_c + j, n)
                po = load(peepholes + (2 * size + j), n)
                o = _gate(cell.gate, rows, 3 * size + j, po * new, n, 4 * ahead)
                hidden = o * activate(cell.state, new)
                _trace(h_before + (row + j), load(own_h + j, n), n, ahead)
                store(own_h + j, hidden, n)
                _trace(h + (row + j), hidden, n, ahead)


def backward(
    task: int,
    tasks: int,
    scratch: Floats,
    team: ProductTeam,
    cell: CellCodes,
    schedule: Schedule,
    w: Floats,
    zeros: Floats,
    peepholes: Floats,
    gates: Floats,
    c_before: Floats,
    c: Floats,
    dh: Floats,
    dc: Floats,
    has_dc: int,
    dx: Floats,
    dh_state: Floats,
    dc_state: Floats,
) -> None:
    size = cell.size
    first = schedule.bounds[task]
    states = schedule.state_rows + first
    work = schedule.work_rows
    clear_states(schedule, task, dh_state, size)
    clear_states(schedule, task, dc_state, size)
    for t in range(schedule.lengths[first] - 1, -1, -1):
        live = live_at(schedule, task, t)
        for s in range(live):
            row = (schedule.firsts[first + s] + t * cell.direction) * size
            for j in range(0, size, LANES):
                n = size - j
                own = states[s] + j
                at = row + j
                _prefetch(at - size * cell.direction, j, size, (gates, dx), (c_before, c, dh))
                dhidden = load(dh + at, n) + load(dh_state + own, n)
                dcell = load(dc_state + own, n)
                if has_dc:
                    dcell = dcell + load(dc + at, n)
                traces = (gates + (4 * row + j), c_before + at, c + at)
                dza, dzi, dzf, dzo, dold = _back(cell, peepholes + j, traces, dhidden, dcell, n)
                store(dc_state + own, dold, n)
                _store_four(dx + (4 * row + j), size, n, dza, dzi, dzf, dzo)
                _store_four(scratch + (work[s] + j), size, n, dza, dzi, dzf, dzo)
        step_product(
            team,
            schedule,
            t,
            live,
            scratch,
            work,
            4 * size,
            w,
            size,
            dh_state,
            states,
            zeros,
            False,
        )


def step(
    task: int,
    tasks: int,
    scratch: Floats,
    cell: CellCodes,
    rows: int,
    peepholes: Floats,
    gates: Floats,
    x: Floats,
    before: Floats,
    h: Floats,
    c: Floats,
) -> None:
    size = cell.size
    start, stop = share(rows, task, tasks)
    for number in range(start, stop):
        row = number * size
        for j in range(0, size, LANES):
            n = size - j
            old = load(before + (row + j), n)
            za, zi, zf, zo = _load_four(x + (4 * row + j), size, n)
            pi, pf, po = _load_three(peepholes + j, size, n)
            a = activate(cell.candidate, za)
            i = activate(cell.gate, zi + pi * old)
            f = activate(cell.gate, zf + pf * old)
            new = f * old + i * a
            _store_four(gates + (4 * row + j), size, n, a, i, f, zo + po * new)
            store(c + (row + j), new, n)
        for j in range(0, size, LANES):  # apart, as these exponentials wait for those above
            n = size - j
            own = gates + (4 * row + 3 * size + j)
            o = activate(cell.gate, load(own, n))
            store(own, o, n)
            store(h + (row + j), o * activate(cell.state, load(c + (row + j), n)), n)


def step_backward(
    task: int,
    tasks: int,
    scratch: Floats,
    cell: CellCodes,
    rows: int,
    peepholes: Floats,
    gates: Floats,
    before: Floats,
    c: Floats,
    dh: Floats,
    dc: Floats,
    has_dc: int,
    dx: Floats,
    dbefore: Floats,
) -> None:
    size = cell.size
    start, stop = share(rows, task, tasks)
    for number in range(start, stop):
        row = number * size
        for j in range(0, size, LANES):
            n = size - j
            at = row + j
            dcell = load(dc + at, n) if has_dc else splat(0)
            traces = (gates + (4 * row + j), before + at, c + at)
            dza, dzi, dzf, dzo, dold = _back(
                cell, peepholes + j, traces, load(dh + at, n), dcell, n
            )
            store(dbefore + at, dold, n)
            _store_four(dx + (4 * row + j), size, n, dza, dzi, dzf, dzo)
