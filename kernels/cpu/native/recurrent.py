"""The plain recurrence, and what all the recurrences share.

A task's sequences are sorted longest first, so those that are live at a time step come first. Each
has a row of 4 * size floats in scratch, which stays in the cache from the product to the gates.
"""

from __future__ import annotations

from numba import int64

from oarlock.kernels.cpu.arguments import NO_FLOOR, CellCodes, ProductTeam, Schedule
from oarlock.kernels.cpu.native.gemm import multiply
from oarlock.kernels.cpu.native.lowlevel import (
    Floats,
    Offsets,
    Routine,
    block_of,
    helper,
    share,
    words_at,
)
from oarlock.kernels.cpu.native.scheduler import share_out
from oarlock.kernels.cpu.native.simd import fill_zeros, load, store
from oarlock.kernels.cpu.native.vector_math import activate, activate_backward
from oarlock.kernels.cpu.target import LANES, PANEL


@helper
def live_at(schedule: Schedule, task: int, t: int) -> int:
    """How many of the task's sequences have a step t."""
    count = 0
    for i in range(schedule.bounds[task], schedule.bounds[task + 1]):
        count += schedule.lengths[i] > t
    return count


@helper
def clear_states(schedule: Schedule, task: int, states: Floats, size: int) -> None:
    for i in range(schedule.bounds[task], schedule.bounds[task + 1]):
        fill_zeros(states + schedule.state_rows[i], size)


def panels(
    task: int,
    tasks: int,
    scratch: Floats,
    gemm: Routine,
    t: int,
    live: int,
    a: Floats,
    a_rows: Offsets,
    units: Offsets,
    depth: int,
    w: Floats,
    columns: int,
    c: Floats,
    c_rows: Offsets,
    vectors: Offsets,
    bias: Floats,
    accumulate: int,
) -> None:
    """Each step starts with the weights that the last ended with: they may still be cached."""
    start, stop = share((columns + PANEL - 1) // PANEL, task, tasks)
    for i in range(stop - start):
        n = (stop - 1 - i if t & 1 else start + i) * PANEL
        result = (c + n, c_rows, vectors, bias + n, NO_FLOOR, accumulate)
        left = (a, a_rows, units, depth)
        multiply(gemm, left, live, w + n * depth, min(PANEL, columns - n), result)


@helper
def step_product(
    team: ProductTeam,
    schedule: Schedule,
    t: int,
    live: int,
    a: Floats,
    a_rows: Offsets,
    depth: int,
    w: Floats,
    columns: int,
    c: Floats,
    c_rows: Offsets,
    bias: Floats,
    accumulate: bool,
) -> None:
    arguments = (
        team.gemm, t, live, a, a_rows, schedule.units, depth,
        w, columns, c, c_rows, schedule.vectors, bias, int64(accumulate),
    )  # fmt: skip
    share_out(words_at(team.board), team.panels, team.parts, block_of(arguments))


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
    state: Floats,
    before: Floats,
    h: Floats,
) -> None:
    size = cell.size
    first = schedule.bounds[task]
    states = schedule.state_rows + first
    work = schedule.work_rows
    for t in range(schedule.lengths[first]):
        live = live_at(schedule, task, t)
        step_product(
            team, schedule, t, live, state, states, size, w, size, scratch, work, bias, False
        )
        for i in range(live):
            row = (schedule.firsts[first + i] + t * cell.direction) * size
            for j in range(0, size, LANES):
                n = size - j
                own = state + (states[i] + j)
                z = load(scratch + (work[i] + j), n) + load(x + (row + j), n)
                hidden = activate(cell.candidate, z)
                store(before + (row + j), load(own, n), n)
                store(own, hidden, n)
                store(h + (row + j), hidden, n)


def backward(
    task: int,
    tasks: int,
    scratch: Floats,
    team: ProductTeam,
    cell: CellCodes,
    schedule: Schedule,
    w: Floats,
    zeros: Floats,
    h: Floats,
    dh: Floats,
    dx: Floats,
    dstate: Floats,
) -> None:
    size = cell.size
    first = schedule.bounds[task]
    states = schedule.state_rows + first
    work = schedule.work_rows
    clear_states(schedule, task, dstate, size)
    for t in range(schedule.lengths[first] - 1, -1, -1):
        live = live_at(schedule, task, t)
        for i in range(live):
            row = (schedule.firsts[first + i] + t * cell.direction) * size
            for j in range(0, size, LANES):
                n = size - j
                dhidden = load(dh + (row + j), n) + load(dstate + (states[i] + j), n)
                dz = activate_backward(cell.candidate, load(h + (row + j), n), dhidden)
                store(dx + (row + j), dz, n)
                store(scratch + (work[i] + j), dz, n)
        step_product(
            team, schedule, t, live, scratch, work, size, w, size, dstate, states, zeros, False
        )
