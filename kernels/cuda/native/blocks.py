"""Which values a thread takes, and how the threads of a block pool their results.

Threads lie along x over the columns of a matrix, so that neighbours read neighbours, and along y
over its rows. Both sides of a block are powers of two. Every thread of a block must call a
reduction, so a loop around one runs over the block's first row or column, not the thread's own.
The order of a reduction is fixed, which makes sums repeatable.
"""

from __future__ import annotations

from typing import Any

from numba import cuda
from numpy import float32, int64, uint64

from oarlock.kernels.cuda.native.jit import device

MOST_THREADS = 256  # in a block
ZERO: Any = float32(0)
ONE: Any = float32(1)
LOWEST: Any = float32("-inf")


@device
def along_x(count: int) -> range:
    start = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    return range(start, count, cuda.gridDim.x * cuda.blockDim.x)


@device
def along_y(count: int) -> range:
    start = cuda.blockIdx.y * cuda.blockDim.y + cuda.threadIdx.y
    return range(start, count, cuda.gridDim.y * cuda.blockDim.y)


@device
def first_columns(count: int) -> range:
    return range(cuda.blockIdx.x * cuda.blockDim.x, count, cuda.gridDim.x * cuda.blockDim.x)


@device
def first_rows(count: int) -> range:
    return range(cuda.blockIdx.y * cuda.blockDim.y, count, cuda.gridDim.y * cuda.blockDim.y)


@device
def in_block(start: int, stop: int) -> range:
    """A thread's share of a row that belongs to one block."""
    return range(start + cuda.threadIdx.x, stop, cuda.blockDim.x)


@device
def in_row(row: int, rows: int, width: int) -> range:
    """The positions in a matrix of a thread's share of a row; none of a row past the last."""
    return in_block(row * width, (row + 1) * width if row < rows else 0)


@device
def split(number: int, divisor: int) -> tuple[Any, Any]:
    """divmod for what is not negative, without the corrections that Python's signs need."""
    quotient = int64(uint64(number) // uint64(divisor))
    return quotient, number - quotient * divisor


@device
def _reduce(value: float, place: int, count: int, stride: int, largest: bool) -> Any:
    shared = cuda.shared.array(MOST_THREADS, float32)
    own = cuda.threadIdx.y * cuda.blockDim.x + cuda.threadIdx.x
    shared[own] = value
    cuda.syncthreads()
    half = count >> 1
    while half:
        if place < half:
            mine = shared[own]
            other = shared[own + half * stride]
            if largest:
                shared[own] = other if other > mine else mine
            else:
                shared[own] = mine + other
        cuda.syncthreads()
        half >>= 1
    result = shared[own - place * stride]
    cuda.syncthreads()  # or the next reduction could overwrite it first
    return result


@device
def row_sum(value: float) -> Any:
    return _reduce(value, cuda.threadIdx.x, cuda.blockDim.x, 1, False)


@device
def row_max(value: float) -> Any:
    return _reduce(value, cuda.threadIdx.x, cuda.blockDim.x, 1, True)


@device
def column_sum(value: float) -> Any:
    return _reduce(value, cuda.threadIdx.y, cuda.blockDim.y, cuda.blockDim.x, False)


@device
def store_part(value: float, parts: Any, column: int, width: int) -> None:
    """Sums a column over the block, into the block's own row of `parts`."""
    total = column_sum(value)
    if cuda.threadIdx.y == 0 and column < width:
        parts[cuda.blockIdx.y * width + column] = total
