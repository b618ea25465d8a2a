"""Tables of offsets, which tell a kernel where rows, columns and taps lie."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from oarlock.kernels.types import Array, address_of


class OffsetTable(NamedTuple):
    """A table that many launches share, with its address, which is slow to find."""

    address: int
    array: Array


def shared(array: Array) -> OffsetTable:
    array = np.ascontiguousarray(array, np.int64)
    return OffsetTable(address_of(array), array)


def steps(count: int, step: int = 1) -> Array:
    """0, step, 2 * step, ..."""
    return np.arange(0, count * step, step, dtype=np.int64) if step else np.zeros(count, np.int64)


def shared_steps(count: int, step: int = 1) -> OffsetTable:
    """The table 0, step, 2 * step, ..., with at least `count` entries."""
    return _shared_steps(count.bit_length(), step)


@functools.lru_cache(256)
def _shared_steps(bits: int, step: int) -> OffsetTable:
    return shared(steps(1 << bits, step))


def grid(*axes: Array) -> Array:
    """Every sum of one entry from each axis, the last axis fastest."""
    table: Array = np.zeros(1, np.int64)
    for axis in axes:
        table = np.add.outer(table, axis).ravel()
    return table
