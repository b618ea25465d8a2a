"""The shapes of launches. Every kernel strides over its work, so any grid gives the same result.

They depend on the arrays' shapes alone, and so do the orders of sums.
"""

from __future__ import annotations

from typing import NamedTuple

from oarlock.kernels.cuda.native.blocks import MOST_THREADS
from oarlock.kernels.cuda.native.matrix import TILE

THREADS = MOST_THREADS
WARP = 32
MOST_BLOCKS = 2048  # about twice what the 132 multiprocessors of an H100 hold at once
MOST_TERMS = 32  # that a thread adds up, before a sum is worth a second launch


class Grid(NamedTuple):
    """The blocks of a launch, and the threads of each block."""

    blocks_x: int
    blocks_y: int
    threads_x: int
    threads_y: int


def _blocks(count: int, each: int, most: int) -> int:
    return max(1, min(-(-count // each), most))


def _lanes(count: int, most: int) -> int:
    return min(1 << max(count - 1, 0).bit_length(), most)


def flat(size: int) -> Grid:
    return Grid(_blocks(size, THREADS, MOST_BLOCKS), 1, THREADS, 1)


def cells(rows: int, width: int) -> Grid:
    """The grid for work on each cell of a matrix."""
    lanes = _lanes(width, WARP)
    if rows < THREADS // lanes:
        lanes = THREADS // _lanes(rows, THREADS)
    across = _blocks(width, lanes, MOST_BLOCKS)
    depth = THREADS // lanes
    return Grid(across, _blocks(rows, depth, MOST_BLOCKS // across), lanes, depth)


def whole_rows(rows: int, width: int) -> Grid:
    """The grid for reductions along rows: no row is shared among blocks."""
    lanes = _lanes(width if width <= WARP else max(width // 4, WARP), THREADS)
    return Grid(1, _blocks(rows, THREADS // lanes, MOST_BLOCKS), lanes, THREADS // lanes)


def column_parts(rows: int, width: int) -> Grid:
    """The grid for sums down columns.

    Each block along y gives one part, and one block can sum the parts.
    """
    across, _, lanes, depth = cells(rows, width)
    reach = depth * MOST_TERMS
    return Grid(across, _blocks(rows, reach, min(reach, MOST_BLOCKS // across)), lanes, depth)


def block_each(count: int, width: int) -> Grid:
    return Grid(_blocks(count, 1, MOST_BLOCKS), 1, _lanes(max(width, WARP), THREADS), 1)


def tiles(samples: int, height: int, width: int) -> Grid:
    count = samples * -(-height // TILE) * -(-width // TILE)
    return Grid(_blocks(count, 1, MOST_BLOCKS), 1, WARP, THREADS // WARP)
