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
        self._blocks: list[Array] = []
        self._lent: dict[int, Array] = {}  # by address

    def start_plan(self) -> None:
        self._lent.clear()

    def take(self, shape: tuple[int, ...], dtype: Any = None) -> Array:
        dtype = np.dtype(dtype or self._kernels.dtype)
        length = math.prod(shape) * dtype.itemsize
        fitting = (b for b in self._blocks if len(b) >= length and _address(b) not in self._lent)
        block = min(fitting, key=len, default=None)
        if block is None:
            block = self._kernels.zeros(length, np.uint8)
            self._blocks.append(block)
        self._lent[_address(block)] = block
        array: Array = block[:length].view(dtype).reshape(shape)
        return array

    def give_back(self, array: Array) -> None:
        """Later steps of the plan may overwrite it."""
        del self._lent[_address(array)]


def _address(array: Array) -> int:
    return array.ctypes.data
