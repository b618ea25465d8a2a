"""The linear-chain conditional random field, in log space.

A block follows one sequence, with its threads over the tags. Sequence s is the rows from starts[s]
to starts[s + 1].
"""

from __future__ import annotations

import math
from typing import Any

from numba import cuda

from oarlock.kernels.cuda.native.arguments import Floats, Ints
from oarlock.kernels.cuda.native.blocks import (
    LOWEST,
    ZERO,
    along_x,
    along_y,
    first_columns,
    in_block,
    row_max,
    row_sum,
    split,
    store_part,
)
from oarlock.kernels.cuda.native.jit import device, inlined, kernel


@device
def _arriving(alphas: Floats, w: Floats, row: int, tag: int, tags: int) -> Any:
    """The logarithm of the sum over all the ways from the row before to a tag."""
    top = LOWEST
    total = ZERO
    previous = (row - 1) * tags
    for source in range(tags):
        top = max(top, alphas[previous + source] + w[(2 + source) * tags + tag])
    for source in range(tags):
        total += math.exp(alphas[previous + source] + w[(2 + source) * tags + tag] - top)
    return top + math.log(total)


# Inlined, or numba would link the shared array of row_max twice, and refuse the second.
@inlined
def _leaving(alphas: Floats, w: Floats, row: int, tags: int) -> Any:
    """The same from a last row to the end. The whole block works it out."""
    top = LOWEST
    total = ZERO
    for tag in in_block(0, tags):
        top = max(top, alphas[row * tags + tag] + w[tags + tag])
    top = row_max(top)
    for tag in in_block(0, tags):
        total += math.exp(alphas[row * tags + tag] + w[tags + tag] - top)
    return top + math.log(row_sum(total))


@kernel
def forward(
    starts: Ints,
    x: Floats,
    w: Floats,
    ids: Ints,
    alphas: Floats,
    cost: Floats,
    sequences: int,
    tags: int,
) -> None:
    for sequence in range(cuda.blockIdx.x, sequences, cuda.gridDim.x):
        first, end = starts[sequence], starts[sequence + 1]
        total = ZERO
        lost = ZERO
        for row in range(first, end):
            top = LOWEST
            for tag in in_block(0, tags):
                arriving = w[tag] if row == first else _arriving(alphas, w, row, tag, tags)
                alphas[row * tags + tag] = arriving + x[row * tags + tag]
                top = max(top, alphas[row * tags + tag])
            top = row_max(top)
            for tag in in_block(0, tags):
                alphas[row * tags + tag] -= top
            cuda.syncthreads()
            move = w[ids[row]] if row == first else w[(2 + ids[row - 1]) * tags + ids[row]]
            # Kahan's sum, since a sequence may be long.
            term = top - x[row * tags + ids[row]] - move - lost
            lost = (total + term) - total - term
            total += term
        if end > first:
            total += _leaving(alphas, w, end - 1, tags) - w[tags + ids[end - 1]]
        if cuda.threadIdx.x == 0:
            cost[sequence] = total


@kernel
def find_arrivals(alphas: Floats, w: Floats, arrivals: Floats, rows: int, tags: int) -> None:
    """Those of a sequence's first row mean nothing, and are never read."""
    for tag in along_x(tags):
        for previous in along_y(rows - 1):
            arrivals[(previous + 1) * tags + tag] = _arriving(alphas, w, previous + 1, tag, tags)


@device
def _pair(
    alphas: Floats,
    w: Floats,
    arrivals: Floats,
    chances: Floats,
    row: int,
    source: int,
    tag: int,
    tags: int,
) -> Any:
    """The chance of a tag in a row together with `source` in the row before."""
    score = alphas[(row - 1) * tags + source] + w[(2 + source) * tags + tag]
    return math.exp(score - arrivals[row * tags + tag]) * chances[row * tags + tag]


@kernel
def backward(
    starts: Ints,
    w: Floats,
    ids: Ints,
    alphas: Floats,
    arrivals: Floats,
    dcost: Floats,
    chances: Floats,
    dx: Floats,
    sequences: int,
    tags: int,
) -> None:
    """`chances` gets the chance of each tag in each row, times its sequence's dcost."""
    for sequence in range(cuda.blockIdx.x, sequences, cuda.gridDim.x):
        first = starts[sequence]
        end = starts[sequence + 1]
        weight = dcost[sequence]
        leaving = _leaving(alphas, w, end - 1, tags) if end > first else ZERO
        for row in range(end - 1, first - 1, -1):
            for tag in in_block(0, tags):
                chance = ZERO
                if row == end - 1:
                    chance = weight * math.exp(alphas[row * tags + tag] + w[tags + tag] - leaving)
                else:
                    for later in range(tags):
                        chance += _pair(alphas, w, arrivals, chances, row + 1, tag, later, tags)
                chances[row * tags + tag] = chance
                dx[row * tags + tag] = chance - weight if tag == ids[row] else chance
            cuda.syncthreads()


@kernel
def weight_parts(
    starts: Ints,
    owners: Ints,
    w: Floats,
    ids: Ints,
    alphas: Floats,
    arrivals: Floats,
    dcost: Floats,
    chances: Floats,
    dx: Floats,
    rows: int,
    tags: int,
    parts: Floats,
) -> None:
    """`owners` gives each row's sequence."""
    width = (tags + 2) * tags
    for first in first_columns(width):
        column = first + cuda.threadIdx.x
        total = ZERO
        line, tag = split(column, tags)
        for row in along_y(rows if column < width else 0):
            sequence = owners[row]
            is_first = row == starts[sequence]
            is_last = row == starts[sequence + 1] - 1
            if (line == 0 and is_first) or (line == 1 and is_last):
                total += dx[row * tags + tag]
            elif line >= 2 and not is_first:
                total += _pair(alphas, w, arrivals, chances, row, line - 2, tag, tags)
                if ids[row - 1] == line - 2 and ids[row] == tag:
                    total -= dcost[sequence]
        store_part(total, parts, column, width)
