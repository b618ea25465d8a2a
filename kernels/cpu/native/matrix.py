"""Sums, copies and transposes."""

from __future__ import annotations

from oarlock.kernels.cpu.arguments import PLUS, TIMES
from oarlock.kernels.cpu.native.lowlevel import Floats, share
from oarlock.kernels.cpu.native.packing import transpose_matrix
from oarlock.kernels.cpu.native.simd import at_least, fill_zeros, load, splat, store
from oarlock.kernels.cpu.target import LANES

_ROWS_SUMMED_AT_ONCE = 8


def sum_rows(
    task: int, tasks: int, scratch: Floats, x: Floats, rows: int, width: int, sums: Floats
) -> None:
    """sums[task] = the sum of the task's share of the rows."""
    start, stop = share(rows, task, tasks)
    own = sums + task * width
    fill_zeros(own, width)
    for block in range(start, stop, _ROWS_SUMMED_AT_ONCE):
        for j in range(0, width, LANES):
            value = load(own + j, width - j)
            for row in range(block, min(block + _ROWS_SUMMED_AT_ONCE, stop)):
                value = value + load(x + (row * width + j), width - j)
            store(own + j, value, width - j)


def clear(task: int, tasks: int, scratch: Floats, x: Floats, size: int) -> None:
    start, stop = share(size, task, tasks)
    fill_zeros(x + start, stop - start)


def add(
    task: int, tasks: int, scratch: Floats, x: Floats, y: Floats, rows: int, width: int
) -> None:
    start, stop = share(width, task, tasks)
    for row in range(rows):
        for j in range(start, stop, LANES):
            target = y + (row * width + j)
            store(target, load(target, stop - j) + load(x + j, stop - j), stop - j)


def elementwise(
    task: int,
    tasks: int,
    scratch: Floats,
    sign: int,
    a: Floats,
    a_repeats: int,
    b: Floats,
    b_repeats: int,
    floor: float,
    c: Floats,
    rows: int,
    width: int,
) -> None:
    """Each row of a and b serves so many rows of c. Tasks split the rows, or the only one."""
    first, last = (0, 1) if rows == 1 else share(rows, task, tasks)
    start, stop = share(width, task, tasks) if rows == 1 else (0, width)
    for row in range(first, last):
        a_row = a + row // a_repeats * width
        b_row = b + row // b_repeats * width
        for j in range(start, stop, LANES):
            p, q = load(a_row + j, stop - j), load(b_row + j, stop - j)
            if sign == PLUS:
                value = p + q
            elif sign == TIMES:
                value = p * q
            else:
                value = p - q
            store(c + (row * width + j), at_least(value, splat(floor)), stop - j)


def transpose(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    y: Floats,
    samples: int,
    rows: int,
    columns: int,
) -> None:
    start, stop = share(samples, task, tasks)
    for sample in range(start, stop):
        at = sample * rows * columns
        transpose_matrix(x + at, columns, rows, columns, y + at, rows)


def copy_columns(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    x_step: int,
    y: Floats,
    y_step: int,
    rows: int,
    count: int,
) -> None:
    start, stop = share(rows, task, tasks)
    for row in range(start, stop):
        for j in range(0, count, LANES):
            store(y + (row * y_step + j), load(x + (row * x_step + j), count - j), count - j)
