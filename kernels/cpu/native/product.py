"""The product of two matrices as a kernel. Each task computes one rectangle of the result.

A task packs its columns of B, one block of depth at a time, into scratch that fits the L2 cache.
Strips of A's rows then go past that block. While one strip is multiplied, the next is prefetched,
and so is a part of the next block.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba.core import types

from oarlock.kernels.cpu.arguments import NO_FLOOR
from oarlock.kernels.cpu.native.gemm import multiply, multiply_and_prefetch
from oarlock.kernels.cpu.native.lowlevel import (
    F32,
    FLOATS,
    I64,
    Floats,
    Offsets,
    Routine,
    emitted,
    helper,
    share,
    words_at,
)
from oarlock.kernels.cpu.native.packing import pack, pack_transposed, panel_width
from oarlock.kernels.cpu.native.simd import emit_load, emit_store, fill_zeros, load, splat, store
from oarlock.kernels.cpu.target import LANES, LINE, PACKED_DEPTH, PANEL, STRIP, STRIP_GROUP


@emitted(types.int64(FLOATS))
def _address(builder: Any, pointer: Any) -> Any:
    return builder.ptrtoint(pointer, I64)


@emitted(types.void(FLOATS, FLOATS))
def _copy_group(builder: Any, source: Any, target: Any) -> None:
    emit_store(builder, target, emit_load(builder, source, ir.VectorType(F32, STRIP_GROUP)))


@helper
def _pack_strip(
    a: Floats, step: int, rows: int, depth: int, strip: Floats, strip_rows: Offsets
) -> None:
    """Copies rows of a transposed A, so that a tile need not touch a new page for each k."""
    group_step = strip_rows[STRIP_GROUP]
    groups = rows // STRIP_GROUP
    for k in range(depth):
        source = a + k * step
        target = strip + k * STRIP_GROUP
        for group in range(STRIP // STRIP_GROUP):  # a constant count, to be unrolled
            if group < groups:
                _copy_group(source + group * STRIP_GROUP, target + group * group_step)
    for i in range(groups * STRIP_GROUP, rows):
        for k in range(depth):
            strip[strip_rows[i] + k * STRIP_GROUP] = a[k * step + i]


@helper
def _add_column_sums(packed: Floats, depth: int, columns: int, sums: Floats) -> None:
    """Adds the sums of the columns of a packed block, which is still in the cache."""
    for j in range(0, columns, LANES):
        n = j // PANEL * PANEL
        width = panel_width(columns - n)
        column = packed + (n * depth + j - n)
        even = splat(0)
        odd = splat(0)  # with two sums, an addition need not wait for the one before
        for k in range(0, depth - 1, 2):
            even = even + load(column + k * width, LANES)
            odd = odd + load(column + (k + 1) * width, LANES)
        if depth & 1:
            even = even + load(column + (depth - 1) * width, LANES)
        store(sums + j, load(sums + j, columns - j) + (even + odd), columns - j)


@helper
def _stored_part(x: Floats, step: int, transposed: int, rows: Any, columns: Any) -> Any:
    """A span of rows and one of columns, as they lie in memory: (start, step, rows, width)."""
    if transposed:
        rows, columns = columns, rows
    return x + (rows[0] * step + columns[0]), step, rows[1] - rows[0], columns[1] - columns[0]


@helper
def _list_lines(stored: Any, part: int, parts: int, lines: Offsets) -> int:
    """Writes the addresses of the cache lines in a share of the rows, and returns their count."""
    start, step, rows, width = stored
    row, stop = share(rows, part, parts)
    count = 0
    j = 0
    while row < stop and width > 0:  # one loop, as LLVM would vectorise a short inner one
        lines[count] = _address(start + (row * step + j))
        count += 1
        j += LINE
        if j >= width:
            j = 0
            row += 1
    return count


@helper
def _own_columns(columns: int, part: int, parts: int) -> tuple[int, int]:
    """The start and stop of a share of the columns, in whole panels."""
    first, last = share((columns + PANEL - 1) // PANEL, part, parts)
    return first * PANEL, min(last * PANEL, columns)


@helper
def _depth_block(own_depth: Any, block: int, blocks: int) -> tuple[int, int]:
    start, stop = share(own_depth[1] - own_depth[0], block, blocks)
    return own_depth[0] + start, own_depth[0] + stop


def blocked(
    task: int,
    tasks: int,
    scratch: Floats,
    gemm: Routine,
    a: Floats,
    a_step: int,
    a_transposed: int,
    strip_rows: Offsets,
    strip_columns: Offsets,
    b: Floats,
    b_step: int,
    b_transposed: int,
    bias: Floats,
    floor: float,
    accumulate: int,
    c: Floats,
    c_rows: Offsets,
    c_columns: Offsets,
    sums: Floats,
    wants_sums: int,
    rows: int,
    columns: int,
    depth: int,
    row_parts: int,
    column_parts: int,
    strip_at: int,
    lines_at: int,
) -> None:
    """C = A @ B + (C if accumulate else bias), and if wanted the sums of B's columns.

    With more tasks than rectangles they split the depth too, and each part has its own C and sums.
    Scratch holds a block of B, a strip of A if that is transposed, and the lines to prefetch.
    """
    rectangles = row_parts * column_parts
    depth_part = task // rectangles
    row_part = task % rectangles // column_parts
    own_depth = share(depth, depth_part, tasks // rectangles)
    start, stop = share(rows, row_part, row_parts)
    own_columns = _own_columns(columns, task % column_parts, column_parts)
    n = own_columns[0]
    count = own_columns[1] - n
    c = c + (depth_part * rows * columns + n)
    sums = sums + (depth_part * columns + n)
    wants_sums = wants_sums and row_part == 0
    if wants_sums:
        fill_zeros(sums, count)
    lines = words_at(_address(scratch + lines_at))
    blocks = max(1, (own_depth[1] - own_depth[0] + PACKED_DEPTH - 1) // PACKED_DEPTH)
    strips = (stop - start + STRIP - 1) // STRIP
    for block in range(blocks):
        ks = _depth_block(own_depth, block, blocks)
        deep = ks[1] - ks[0]
        is_last = block == blocks - 1
        source = _stored_part(b, b_step, b_transposed, ks, own_columns)[0]
        if b_transposed:
            pack_transposed(source, b_step, 0, deep, deep, count, scratch)
        else:
            pack(source, b_step, 0, deep, deep, count, scratch)
        if wants_sums:
            _add_column_sums(scratch, deep, count, sums)
        # After its last block, a thread most likely takes the task with the next columns.
        next_ks = _depth_block(own_depth, (block + 1) % blocks, blocks)
        next_columns = (n + count, min(n + 2 * count, columns)) if is_last else own_columns
        next_block = _stored_part(b, b_step, b_transposed, next_ks, next_columns)
        for strip in range(strips):
            top = start + strip * STRIP
            bottom = min(top + STRIP, stop)
            left = _stored_part(a, a_step, a_transposed, (top, bottom), ks)[0]
            if a_transposed:
                _pack_strip(left, a_step, bottom - top, deep, scratch + strip_at, strip_rows)
                left = scratch + strip_at
            next_top, strip_ks = (bottom, ks) if bottom < stop else (start, next_ks)
            next_rows = next_top, min(next_top + STRIP, stop)
            next_strip = _stored_part(a, a_step, a_transposed, next_rows, strip_ks)
            listed = _list_lines(next_strip, 0, 1, lines)
            listed += _list_lines(next_block, strip, strips, lines + listed)
            adds = accumulate > 0 or block > 0
            own_floor = floor if is_last else NO_FLOOR
            multiply_and_prefetch(
                gemm,
                (left, strip_rows, strip_columns, deep),
                bottom - top,
                scratch,
                count,
                (c + top * columns, c_rows, c_columns, bias + n, own_floor, adds),
                (lines, listed),
            )


def prepacked(
    task: int,
    tasks: int,
    scratch: Floats,
    gemm: Routine,
    a: Floats,
    a_rows: Offsets,
    a_columns: Offsets,
    packed: Floats,
    bias: Floats,
    floor: float,
    accumulate: int,
    c: Floats,
    c_rows: Offsets,
    c_columns: Offsets,
    rows: int,
    columns: int,
    depth: int,
    column_parts: int,
) -> None:
    """C = A @ B + (C if accumulate else bias), for a B that is packed already."""
    start, stop = share(rows, task // column_parts, tasks // column_parts)
    n, end = _own_columns(columns, task % column_parts, column_parts)
    result = (c + n, c_rows + start, c_columns, bias + n, floor, accumulate)
    left = (a, a_rows + start, a_columns, depth)
    multiply(gemm, left, stop - start, packed + n * depth, end - n, result)


def sum_parts(
    task: int, tasks: int, scratch: Floats, x: Floats, parts: int, size: int, total: Floats
) -> None:
    """total = the sum of x's parts, which lie one after the other."""
    start, stop = share(size, task, tasks)
    for j in range(start, stop, LANES):
        value = load(x + j, stop - j)
        for part in range(1, parts):
            value = value + load(x + (part * size + j), stop - j)
        store(total + j, value, stop - j)
