"""Runs a list of kernels on several threads with no Python in between.

The calling thread posts one kernel at a time on a shared board, and divides its tasks among one
counter for each thread. A thread takes tasks from its own counter, then from the others'. So
nobody waits for a worker that is asleep or has lost its core, unless it is within a task.
"""

from __future__ import annotations

from oarlock.kernels.cpu.arguments import BOARD_LINE
from oarlock.kernels.cpu.native.atomics import (
    FLUSH_DENORMALS,
    call_kernel,
    call_plain,
    exchange,
    float_mode,
    increase,
    pause,
    publish,
    read,
    set_float_mode,
)
from oarlock.kernels.cpu.native.lowlevel import Offsets, helper

# The board: a line for the posted kernel, one for the count of finished tasks, and one for each
# thread's counter. Each has cache lines of its own.
_KERNEL, _TASKS, _ARGUMENTS, _SCRATCH, _SCRATCH_STEP, _THREADS, _SCHED_YIELD, _RUNNING = range(8)
_FINISHED = BOARD_LINE
_COUNTERS = 2 * BOARD_LINE

_SPINS_BETWEEN_YIELDS = 2048
# A millisecond or so, which bridges the Python between two steps. It is few yields, because on a
# busy machine each takes a whole time slice.
_IDLE_SPINS = 32 * _SPINS_BETWEEN_YIELDS


@helper
def _take_tasks(board: Offsets, thread: int, threads: int) -> None:
    finished = 0
    for offset in range(threads):
        owner = (thread + offset) % threads
        counter = board + (_COUNTERS + owner * BOARD_LINE)
        left = read(counter)
        while left > 0:
            # The board is read only after the claim: with a task unfinished, it cannot change.
            if exchange(counter, left, left - 1):
                tasks = board[_TASKS]
                task = _first_task(tasks, owner + 1, threads) - left
                scratch = board[_SCRATCH] + thread * board[_SCRATCH_STEP]
                call_kernel(board[_KERNEL], task, tasks, scratch, board[_ARGUMENTS])
                finished += 1
            left = read(counter)
    if finished:
        increase(board + _FINISHED, finished)


@helper
def _first_task(tasks: int, thread: int, threads: int) -> int:
    return (tasks * thread + threads - 1) // threads


@helper
def _wait(spins: int, sched_yield: int) -> None:
    pause()
    if sched_yield and spins % _SPINS_BETWEEN_YIELDS == 0:
        call_plain(sched_yield)


@helper
def share_out(board: Offsets, kernel: int, tasks: int, arguments: int) -> None:
    """Returns when all the tasks are done. A kernel that runs as one task may call it too."""
    if tasks == 1:
        call_kernel(kernel, 0, 1, board[_SCRATCH], arguments)
        return
    threads = board[_THREADS]
    sched_yield = board[_SCHED_YIELD]
    board[_KERNEL] = kernel
    board[_TASKS] = tasks
    board[_ARGUMENTS] = arguments
    board[_FINISHED] = 0
    for thread in range(threads):
        count = _first_task(tasks, thread + 1, threads) - _first_task(tasks, thread, threads)
        publish(board + (_COUNTERS + thread * BOARD_LINE), count)
    _take_tasks(board, 0, threads)
    spins = 0
    while read(board + _FINISHED) < tasks:
        spins += 1
        _wait(spins, sched_yield)


def run(
    board: Offsets,
    threads: int,
    sched_yield: int,
    scratch: int,
    scratch_step: int,
    program: Offsets,
    length: int,
) -> None:
    """`program` holds (kernel address, tasks, address of the arguments) for each kernel."""
    mode = float_mode()
    set_float_mode(mode | FLUSH_DENORMALS)
    board[_SCRATCH] = scratch
    board[_SCRATCH_STEP] = scratch_step
    board[_THREADS] = threads
    board[_SCHED_YIELD] = sched_yield
    publish(board + _RUNNING, 1)
    for i in range(length):
        share_out(board, program[3 * i], program[3 * i + 1], program[3 * i + 2])
    publish(board + _RUNNING, 0)
    set_float_mode(mode)


def work(board: Offsets, threads: int, sched_yield: int, thread: int) -> None:
    """Takes tasks until there have been none for a while."""
    set_float_mode(float_mode() | FLUSH_DENORMALS)
    counter = board + (_COUNTERS + thread * BOARD_LINE)
    spins = 0
    while spins < _IDLE_SPINS or read(board + _RUNNING):
        if read(counter) > 0:
            _take_tasks(board, thread, threads)
            spins = 0
        spins += 1
        _wait(spins, sched_yield)
