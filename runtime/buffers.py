"""The memory that a network's plans compute in."""

from __future__ import annotations

import bisect
import math
from typing import Any, TypeAlias

import numpy as np

from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array

_Entry: TypeAlias = tuple[int, int]  # a block's length and number
_MOST_OVERSIZE = 16
_SMALL_BLOCK = 1 << 18  # bytes
_WASTE_TO_IGNORE = 1 << 22  # bytes


def _suits(block_length: int, length: int) -> bool:
    """A small array must not hold a huge block, or the array that needs it would get a second."""
    return block_length <= max(_MOST_OVERSIZE * length, _SMALL_BLOCK)


class Buffers:
    """Lends blocks to the plan that is being laid out.

    One plan runs at a time, so all of them share the blocks: a smaller last batch, or a test
    pass, takes no memory of its own.
    """

    def __init__(self, kernels: Kernels) -> None:
        self._kernels = kernels
        self._blocks: list[Array] = []
        self._by_owner: dict[int, _Entry] = {}  # by the id of the array that all views lead to
        self._free: list[_Entry] = []  # sorted
        self._used: dict[int, int] = {}  # the most bytes that this plan asked of each block
        self._largest_earlier_plan = 0

    @property
    def is_wasteful(self) -> bool:
        """Whether the plan that was just laid out had better start again from no blocks.

        The largest plan so far leaves outgrown blocks behind. The others may leave more unused, or
        plans that take turns would each throw the other out.
        """
        held = sum(map(len, self._blocks))
        if sum(self._used.values()) > self._largest_earlier_plan:
            return held > 1.5 * self._largest_plan + _WASTE_TO_IGNORE
        return held > 3 * self._largest_plan + _WASTE_TO_IGNORE

    @property
    def _largest_plan(self) -> int:
        return max(self._largest_earlier_plan, sum(self._used.values()))

    def start_plan(self) -> None:
        """Makes every block free for the next plan."""
        self._largest_earlier_plan = self._largest_plan
        self._free = sorted(self._by_owner.values())
        self._used.clear()

    def take(self, shape: tuple[int, ...], dtype: Any = None) -> Array:
        """An array to compute in. What it holds is undefined."""
        dtype = np.dtype(dtype) if dtype else self._kernels.dtype
        length = math.prod(shape) * dtype.itemsize
        if not length:
            return self._kernels.zeros(0, dtype).reshape(shape)
        smallest = bisect.bisect_left(self._free, (length, 0))
        if smallest < len(self._free) and _suits(self._free[smallest][0], length):
            number = self._free.pop(smallest)[1]
        else:
            # With room to spare, since the next batch of sequences may be a little larger.
            block = self._kernels.zeros(length + length // 4, np.uint8)
            number = len(self._blocks)
            self._blocks.append(block)
            self._by_owner[id(block[:].base)] = len(block), number
        self._used[number] = max(self._used.get(number, 0), length)
        array: Array = self._blocks[number][:length].view(dtype).reshape(shape)
        return array

    def give_back(self, array: Array) -> None:
        """Frees an array's block, so that later steps of the plan may overwrite it."""
        if array.size:
            entry = self._by_owner[id(array.base)]
            assert entry not in self._free
            bisect.insort(self._free, entry)
