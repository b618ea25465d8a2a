"""Recurrent state that one batch leaves for the next."""

from __future__ import annotations

from collections.abc import Hashable

from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array


class CarriedState:
    """The recurrent layers' last states, which outlast a batch.

    Row k of each array belongs to sequence k, whatever the size of the batch.
    """

    def __init__(self, kernels: Kernels) -> None:
        self._kernels = kernels
        self.arrays: dict[Hashable, Array] = {}
        self.moves = 0  # how often an array has grown, which leaves earlier plans with the old one

    def take(self, owner: Hashable, name: str, shape: tuple[int, ...]) -> Array:
        rows, width = shape
        old = self.arrays.get((owner, name))
        if old is None or len(old) < rows:
            grown = self.arrays[owner, name] = self._kernels.zeros(rows * width).reshape(shape)
            if old is not None:
                grown[: len(old)] = old
                self.moves += 1
        return self.arrays[owner, name][:rows]

    def reset(self) -> None:
        for array in self.arrays.values():
            array.fill(0)
