"""A blocked matrix product over the micro-kernel, and the packing of its right-hand side.

B is packed in panels, each as wide as a tile and all of its rows deep, with zeros past the last
column. The panel that starts at column n starts at float n * depth.
"""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cpu.native.lowlevel import Floats, Offsets, helper
from oarlock.kernels.cpu.native.simd import at_least, load, splat, store
from oarlock.kernels.cpu.native.tile import make_tile, new_spill
from oarlock.kernels.cpu.shapes import NO_FLOOR
from oarlock.kernels.cpu.target import DEPTH_BLOCK, LANES, ROW_BLOCK, TILE_ROWS, WIDEST_TILE


@helper
def panel_width(columns_left: int) -> int:
    if columns_left > (WIDEST_TILE - 1) * LANES:
        return WIDEST_TILE * LANES
    return 2 * LANES if columns_left > LANES else LANES


@helper
def pack(source: Floats, row_step: int, depth: int, columns: int, packed: Floats) -> None:
    """Packs rows that are `row_step` apart."""
    n = 0
    while n < columns:
        width = panel_width(columns - n)
        panel = packed + n * depth
        for k in range(depth):
            for j in range(0, width, LANES):
                value = load(source + (k * row_step + n + j), columns - n - j)
                store(panel + (k * width + j), value, LANES)
        n += width


@helper
def pack_gathered(
    source: Floats,
    rows: Offsets,
    start: int,
    stop: int,
    depth: int,
    columns: Offsets,
    count: int,
    packed: Floats,
) -> None:
    """Packs rows start to stop of B[k, n] = source[rows[k] + columns[n]]; column -1 is zeros."""
    n = 0
    while n < count:
        width = panel_width(count - n)
        for j in range(width):
            target = packed + (n * depth + j)
            column = columns[n + j] if n + j < count else -1
            if column < 0:
                for k in range(start, stop):
                    target[k * width] = 0
            else:
                for k in range(start, stop):
                    target[k * width] = source[rows[k] + column]
        n += width


def _make_sweep(vectors: int) -> Any:
    rows = TILE_ROWS[vectors]
    tile = make_tile(rows, vectors)

    @helper
    def sweep(
        left: Any, start: int, stop: int, panel: Floats, columns: int, result: Any, spill: Floats
    ) -> None:
        """Multiplies rows start to stop of A by one panel, of which `columns` are wanted."""
        a, a_rows, a_columns, depth = left
        c, c_rows, c_columns, bias, floor, accumulate = result
        for i in range(start, stop, rows):
            whole = i + rows <= stop and columns >= vectors * LANES
            tile(
                a, a_rows + i, stop - i - 1, a_columns, depth, panel,
                c, c_rows + i, c_columns, bias, floor, accumulate, whole, spill,
            )  # fmt: skip
            if not whole:
                for v in range(vectors):
                    count = columns - v * LANES
                    offset = splat(0) if accumulate else load(bias + v * LANES, count)
                    for row in range(min(rows, stop - i)):
                        target = c + (c_rows[i + row] + c_columns[v])
                        base = load(target, count) if accumulate else offset
                        sums = load(spill + (row * vectors + v) * LANES, LANES)
                        store(target, at_least(sums + base, splat(floor)), count)

    return sweep


_sweep_one, _sweep_two = _make_sweep(1), _make_sweep(2)
_sweep_widest = _sweep_two if WIDEST_TILE == 2 else _make_sweep(WIDEST_TILE)


@helper
def gemm(left: Any, rows: int, packed: Floats, columns: int, result: Any) -> None:
    """C = max(A @ B + (C if accumulate else bias), floor).

    left is (a, a_rows, a_columns, depth), and result is (c, c_rows, c_columns, bias, floor,
    accumulate), with the tables that tile.py describes.
    """
    a, a_rows, a_columns, depth = left
    c, c_rows, c_columns, bias, floor, accumulate = result
    spill = new_spill()
    blocks = (depth + DEPTH_BLOCK - 1) // DEPTH_BLOCK
    for start in range(0, rows, ROW_BLOCK):
        stop = min(start + ROW_BLOCK, rows)
        for block in range(blocks):
            k, end = depth * block // blocks, depth * (block + 1) // blocks
            part = (a, a_rows, a_columns + k, end - k)
            last_floor = floor if end == depth else NO_FLOOR
            n = 0
            while n < columns:
                width = panel_width(columns - n)
                panel = packed + (n * depth + k * width)
                into = (
                    c,
                    c_rows,
                    c_columns + n // LANES,
                    bias + n,
                    last_floor,
                    accumulate or k > 0,
                )
                if width == WIDEST_TILE * LANES:
                    _sweep_widest(part, start, stop, panel, columns - n, into, spill)
                elif width == LANES:
                    _sweep_one(part, start, stop, panel, columns - n, into, spill)
                elif WIDEST_TILE > 2:
                    _sweep_two(part, start, stop, panel, columns - n, into, spill)
                n += width
