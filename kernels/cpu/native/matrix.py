"""Products, sums and transposes."""

from __future__ import annotations

from oarlock.kernels.cpu.arguments import NO_FLOOR, PACKED, PLUS, TIMES, TRANSPOSED
from oarlock.kernels.cpu.native.gemm import multiply
from oarlock.kernels.cpu.native.lowlevel import Floats, Offsets, Routine, share
from oarlock.kernels.cpu.native.packing import pack, pack_transposed, transpose_matrix
from oarlock.kernels.cpu.native.simd import at_least, fill_zeros, load, splat, store
from oarlock.kernels.cpu.target import DEPTH_BLOCK, LANES

_ROWS_SUMMED_AT_ONCE = 8


def product(
    task: int,
    tasks: int,
    scratch: Floats,
    gemm: Routine,
    a: Floats,
    a_rows: Offsets,
    a_columns: Offsets,
    b: Floats,
    b_layout: int,
    bias: Floats,
    floor: float,
    c: Floats,
    c_rows: Offsets,
    c_columns: Offsets,
    rows: int,
    columns: int,
    depth: int,
    row_parts: int,
    task_columns: int,
) -> None:
    """C = A @ B + bias, for one task's rows and columns.

    Unless B is packed, a task packs its own columns, a block of depth at a time, as it goes.
    """
    column_parts = tasks // row_parts
    start, stop = share(rows, task // column_parts, row_parts)
    n = task % column_parts * task_columns
    count = min(task_columns, columns - n)
    blocks = 1 if b_layout == PACKED else (depth + DEPTH_BLOCK - 1) // DEPTH_BLOCK
    for block in range(blocks):
        k, end = share(depth, block, blocks)
        if b_layout == TRANSPOSED:
            pack_transposed(b + (n * depth + k), depth, 0, end - k, end - k, count, scratch)
        elif b_layout != PACKED:
            pack(b + (k * columns + n), columns, 0, end - k, end - k, count, scratch)
        multiply(
            gemm,
            (a, a_rows + start, a_columns + k, end - k),
            stop - start,
            b + n * depth if b_layout == PACKED else scratch,
            count,
            (
                c + n,
                c_rows + start,
                c_columns,
                bias + n,
                floor if end == depth else NO_FLOOR,
                k > 0,
            ),
        )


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
