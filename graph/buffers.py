"""The memory that a network's plans compute in."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.kernels.interface import Array, Kernels


class Buffers:
    """Lends blocks to the plan that is being laid out.

    One plan runs at a time, so all of them share the blocks: a smaller last batch, or a test
    pass, takes no memory of its own.
    """

    def __init__(self, kernels: Kernels) -> None:
        self._kernels = kernels
        self._blocks: dict[int, Array] = {}  # by address
        self._lent: set[int] = set()
        self._used: dict[int, int] = {}  # the most bytes that this plan asked of each block
        self._largest_plan = 0

    @property
    def is_wasteful(self) -> bool:
        """Whether batches that keep growing have left many outgrown blocks behind."""
        return sum(map(len, self._blocks.values())) > 3 * self._largest_plan

    def start_plan(self) -> None:
        self._lent.clear()
        self._used.clear()

    def take(self, shape: tuple[int, ...], dtype: Any = None) -> Array:
        dtype = np.dtype(dtype or self._kernels.dtype)
        length = math.prod(shape) * dtype.itemsize
        if not length:
            return self._kernels.zeros(0, dtype).reshape(shape)
        free = (address for address in self._blocks if address not in self._lent)
        fitting = (address for address in free if len(self._blocks[address]) >= length)
        address = min(fitting, key=lambda address: len(self._blocks[address]), default=None)
        if address is None:
            # With room to spare, since the next batch of sequences may be a little larger.
            block = self._kernels.zeros(length + length // 4, np.uint8)
            address = block.ctypes.data
            self._blocks[address] = block
        self._lent.add(address)
        self._used[address] = max(self._used.get(address, 0), length)
        self._largest_plan = max(self._largest_plan, sum(self._used.values()))
        array: Array = self._blocks[address][:length].view(dtype).reshape(shape)
        return array

    def give_back(self, array: Array) -> None:
        """Later steps of the plan may overwrite it."""
        if array.size:
            self._lent.remove(array.ctypes.data)
