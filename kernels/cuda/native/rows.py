"""Moving, mixing and masking whole rows."""

from __future__ import annotations

from typing import Any

from numba import cuda
from numpy import float32, int64, uint64

from oarlock.kernels.cuda.native.arguments import Floats, Ints
from oarlock.kernels.cuda.native.blocks import (
    ZERO,
    along_x,
    along_y,
    first_rows,
    in_block,
    in_row,
    row_max,
    split,
)
from oarlock.kernels.cuda.native.jit import kernel
from oarlock.kernels.reference.rows import HASH_ROUNDS

_WORD = uint64(0xFFFFFFFF)
_ROUNDS = tuple((uint64(multiplier), uint64(shift)) for multiplier, shift in HASH_ROUNDS)
_NONE: Any = float32(-1)


@kernel
def combine(
    x: Floats, y: Floats, starts: Ints, sources: Ints, weights: Floats, rows: int, width: int
) -> None:
    """The terms of a row of y are those from starts[row] to starts[row + 1]."""
    for column in along_x(width):
        for row in along_y(rows):
            total = ZERO
            for term in range(starts[row], starts[row + 1]):
                total += weights[term] * x[sources[term] * width + column]
            y[row * width + column] = total


@kernel
def look_up(table: Floats, ids: Ints, y: Floats, rows: int, width: int) -> None:
    for column in along_x(width):
        for row in along_y(rows):
            y[row * width + column] = table[ids[row] * width + column]


@kernel
def clear_used(dtable: Floats, used: Ints, rows: int, width: int) -> None:
    for row in along_y(rows):
        if used[row]:
            for i in in_row(row, rows, width):
                dtable[i] = ZERO


@kernel
def chain_ids(ids: Ints, used: Ints, earlier: Ints, is_last: Ints, count: int, span: int) -> None:
    """Within each span of positions, links each to the one before with the same id, or to -1."""
    for first in first_rows(count):
        position = first + cuda.threadIdx.y
        start = position - split(position, span)[1]
        before, last = _NONE, _NONE  # counted from the start, so float32 holds them exactly
        if position < count:
            for other in in_block(start, min(start + span, count)):
                if ids[other] == ids[position]:
                    last = float32(other - start)
                    if other < position:
                        before = last
        before = row_max(before)
        last = row_max(last)
        if cuda.threadIdx.x == 0 and position < count:
            earlier[position] = start + int64(before) if before >= ZERO else -1
            is_last[position] = 1 if start + int64(last) == position else 0
            used[ids[position]] = 1


@kernel
def add_chains(
    dy: Floats,
    ids: Ints,
    earlier: Ints,
    is_last: Ints,
    dtable: Floats,
    width: int,
    start: int,
    count: int,
) -> None:
    """Adds the gradients of each id's positions to its row of the table.

    Only the last position of an id adds to its row. Atomic adds would come in any order.
    """
    for column in along_x(width):
        for offset in along_y(count):
            position = start + offset
            if is_last[position]:
                target = ids[position] * width + column
                total = ZERO
                while position >= 0:
                    total += dy[position * width + column]
                    position = earlier[position]
                dtable[target] += total


@kernel
def dropout(
    x: Floats, y: Floats, key: Ints, salt: int, threshold: int, scale: float, size: int, width: int
) -> None:
    # numba widens 32-bit arithmetic, so the words are 64 bits wide and masked.
    key0 = uint64((int64(key[0]) ^ salt) & 0xFFFFFFFF)
    key1 = uint64((int64(key[1]) ^ salt) & 0xFFFFFFFF)
    first = int64(key[2]) * width
    for i in along_x(size):
        bits = (uint64(first + i) + key0) & _WORD
        for multiplier, shift in _ROUNDS:
            bits = (bits * multiplier) & _WORD
            bits ^= (bits >> shift) ^ key1
        y[i] = x[i] * scale if int64(bits) >> 1 >= threshold else ZERO
