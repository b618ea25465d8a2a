"""A blocked matrix product over the micro-kernel. It is compiled once, and called by address."""

from __future__ import annotations

from typing import Any

from numba import float32

from oarlock.kernels.cpu.arguments import NO_FLOOR
from oarlock.kernels.cpu.native.lowlevel import Floats, Offsets, Routine, caller_of, helper
from oarlock.kernels.cpu.native.packing import panel_width
from oarlock.kernels.cpu.native.simd import at_least, load, splat, store
from oarlock.kernels.cpu.native.tile import STEPS_PER_PREFETCH, TILE_ROWS, new_spill, tile
from oarlock.kernels.cpu.target import (
    COLUMN_BLOCK,
    DEPTH_BLOCK,
    HAS_MASKED_STORES,
    LANES,
    PANEL,
    ROW_BLOCK,
)


@helper
def _finish_edge(spill: Floats, rows: int, vectors: int, columns: int, result: Any) -> None:
    c, c_rows, c_columns, bias, floor, accumulate = result
    for v in range(vectors):
        count = columns - v * LANES
        offset = splat(0) if accumulate else load(bias + v * LANES, count)
        for row in range(rows):
            target = c + (c_rows[row] + c_columns[v])
            base = load(target, count) if accumulate else offset
            sums = load(spill + (row * vectors + v) * LANES, LANES)
            store(target, at_least(sums + base, splat(floor)), count)


def product(
    a: Floats,
    a_rows: Offsets,
    a_columns: Offsets,
    depth: int,
    rows: int,
    packed: Floats,
    columns: int,
    c: Floats,
    c_rows: Offsets,
    c_columns: Offsets,
    bias: Floats,
    floor: float,
    accumulate: int,
    lines: Offsets,
    line_count: int,
) -> None:
    """A depth block of one panel stays in the L1 cache, while a block of rows goes past it."""
    spill = new_spill()
    stride = depth
    blocks = 1
    if depth > DEPTH_BLOCK:  # blocks of about one size
        blocks = (depth + DEPTH_BLOCK - 1) // DEPTH_BLOCK
        stride = (depth + blocks - 1) // blocks
    pace = 0  # lines that each tile prefetches
    if line_count:
        tiles = blocks * max(1, rows // TILE_ROWS) * max(1, columns // PANEL)
        pace = line_count // tiles + 1
    fetched = 0
    for start in range(0, rows, ROW_BLOCK):
        stop = min(start + ROW_BLOCK, rows)
        for first in range(0, columns, COLUMN_BLOCK):
            for block in range(blocks):
                k = block * stride
                deep = min(stride, depth - k)
                last_floor = float32(floor if block == blocks - 1 else NO_FLOOR)
                adds = accumulate > 0 or block > 0
                for n in range(first, min(first + COLUMN_BLOCK, columns), PANEL):
                    width = panel_width(columns - n)
                    wanted = min(PANEL, columns - n)
                    right = (packed + (n * depth + k * width), wanted, spill)
                    i = start
                    while i < stop:
                        left = (a, a_rows + i, stop - i, a_columns + k, deep)
                        out = (c, c_rows + i, c_columns + n // LANES, bias + n, last_floor, adds)
                        due = min(pace, line_count - fetched, deep // STEPS_PER_PREFETCH)
                        height = tile(width // LANES, left, right, out, (lines + fetched, due))
                        if not HAS_MASKED_STORES and wanted < width:
                            _finish_edge(spill, min(height, stop - i), width // LANES, wanted, out)
                        fetched += due
                        i += height


_call_product = caller_of(product)


@helper
def multiply(
    gemm: Routine, left: Any, rows: int, packed: Floats, columns: int, result: Any
) -> None:
    """C = max(A @ B + (C if accumulate else bias), floor), where `gemm` is `product`'s address.

    left is (a, a_rows, a_columns, depth), and result is (c, c_rows, c_columns, bias, floor,
    accumulate), with the tables that tile.py describes.
    """
    multiply_and_prefetch(gemm, left, rows, packed, columns, result, (left[1], 0))


@helper
def multiply_and_prefetch(
    gemm: Routine, left: Any, rows: int, packed: Floats, columns: int, result: Any, ahead: Any
) -> None:
    """`multiply`, while it prefetches addresses into the L2 cache. ahead is (lines, count)."""
    a, a_rows, a_columns, depth = left
    lines, line_count = ahead
    c, c_rows, c_columns, bias, floor, accumulate = result
    _call_product(
        gemm, a, a_rows, a_columns, depth, rows, packed, columns,
        c, c_rows, c_columns, bias, floor, accumulate, lines, line_count,
    )  # fmt: skip
