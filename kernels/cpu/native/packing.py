"""Packing the right-hand side of a matrix product.

B is packed in panels, each as wide as a tile and all of its rows deep, with zeros past the last
column. The panel that starts at column n starts at float n * depth.
"""

from __future__ import annotations

from oarlock.kernels.cpu.native.lowlevel import Floats, Ints, Offsets, helper, share
from oarlock.kernels.cpu.native.simd import load, padded_width, splat, store, transpose_block
from oarlock.kernels.cpu.target import LANES, PANEL

# Panels are often a power of two apart, so one row of each would evict the others' from the cache.
_ROWS_AT_ONCE = 8


@helper
def panel_width(columns_left: int) -> int:
    return min(PANEL, padded_width(columns_left))


@helper
def transpose_matrix(
    source: Floats, source_step: int, rows: int, columns: int, target: Floats, target_step: int
) -> None:
    """target[j, i] = source[i, j]."""
    for i in range(0, rows, LANES):
        for j in range(0, columns, LANES):
            if rows >= LANES and columns >= LANES:  # the last square overlaps the one before
                top, left = min(i, rows - LANES), min(j, columns - LANES)
                transpose_block(
                    source + (top * source_step + left), source_step,
                    target + (left * target_step + top), target_step,
                )  # fmt: skip
            else:
                for row in range(i, min(i + LANES, rows)):
                    for column in range(j, min(j + LANES, columns)):
                        target[column * target_step + row] = source[row * source_step + column]


@helper
def pack(
    source: Floats, row_step: int, start: int, stop: int, depth: int, columns: int, packed: Floats
) -> None:
    """Packs rows start to stop, which are `row_step` apart."""
    whole = columns // PANEL * PANEL
    for top in range(start, stop, _ROWS_AT_ONCE):
        for n in range(0, whole, PANEL):
            for k in range(top, min(top + _ROWS_AT_ONCE, stop)):
                for j in range(0, PANEL, LANES):
                    value = load(source + (k * row_step + n + j), LANES)
                    store(packed + (n * depth + k * PANEL + j), value, LANES)
    width = panel_width(columns - whole)
    for k in range(start, stop if width else start):
        for j in range(0, width, LANES):
            value = load(source + (k * row_step + whole + j), columns - whole - j)
            store(packed + (whole * depth + k * width + j), value, LANES)


@helper
def pack_transposed(
    source: Floats, step: int, start: int, stop: int, depth: int, columns: int, packed: Floats
) -> None:
    """Packs rows start to stop of a B whose columns are `step` apart."""
    for n in range(0, columns, PANEL):
        width = panel_width(columns - n)
        count = min(PANEL, columns - n)
        panel = packed + (n * depth + start * width)
        for k in range(stop - start if count < width else 0):
            store(panel + ((k + 1) * width - LANES), splat(0), LANES)
        transpose_matrix(source + (n * step + start), step, count, stop - start, panel, width)


def matrix(
    task: int,
    tasks: int,
    scratch: Floats,
    b: Floats,
    depth: int,
    columns: int,
    transposed: int,
    packed: Floats,
) -> None:
    start, stop = share(depth, task, tasks)
    if transposed:
        pack_transposed(b, depth, start, stop, depth, columns, packed)
    else:
        pack(b, columns, start, stop, depth, columns, packed)


def gathered(
    task: int,
    tasks: int,
    scratch: Floats,
    w: Floats,
    groups: int,
    group_step: int,
    rows: Offsets,
    depth: int,
    columns: Offsets,
    count: int,
    packed: Floats,
) -> None:
    """Packs each group's B[k, n] = w[rows[k] + columns[n]], where a column of -1 is zeros."""
    start, stop = share(depth, task, tasks)
    for block in range(start, stop, LANES):  # so that what is read and written stays in the cache
        for n in range(0, count, PANEL):
            width = panel_width(count - n)
            for group in range(groups):
                source = w + group * group_step
                panel = packed + (group * count + n) * depth
                for k in range(block, min(block + LANES, stop)):
                    for j in range(width):
                        column = columns[n + j]
                        panel[k * width + j] = source[rows[k] + column] if column >= 0 else 0


def look_up(
    task: int,
    tasks: int,
    scratch: Floats,
    packed: Floats,
    columns: int,
    ids: Ints,
    count: int,
    width: int,
    y: Floats,
) -> None:
    """y = the columns with these ids, of a packed B that is `width` deep."""
    start, stop = share(count, task, tasks)
    for i in range(start, stop):
        n = ids[i] // PANEL * PANEL
        step = panel_width(columns - n)
        column = packed + (n * width + ids[i] - n)
        for k in range(width):
            y[i * width + k] = column[k * step]
