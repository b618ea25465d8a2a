"""Recurrent state that one batch leaves for the next."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.layers.rows import places


class CarriedState:
    """The recurrent layers' last states, which outlast a batch.

    Row k of each array belongs to sequence k, whatever the size of the batch.
    """

    def __init__(self, kernels: Kernels) -> None:
        self._kernels = kernels
        self.arrays: dict[Hashable, Array] = {}
        self._lengths: dict[Hashable, Array] = {}
        self.moves = 0  # how often an array has grown, which leaves earlier plans with the old one

    def take(
        self, owner: Hashable, name: str, shape: tuple[int, ...], lengths: Array | None = None
    ) -> Array:
        """With `lengths`, a sequence has so many rows of the array in place of one."""
        rows, width = shape
        if lengths is not None:
            self._lengths[owner, name] = lengths
        old = self.arrays.get((owner, name))
        if old is None or len(old) < rows:
            grown = self.arrays[owner, name] = self._kernels.zeros(rows * width).reshape(shape)
            if old is not None:
                grown[: len(old)] = old
                self.moves += 1
        return self.arrays[owner, name][:rows]

    def reorder(self, parents: Array) -> None:
        """Gives sequence k the state of sequence parents[k], which has as many rows."""
        moved = np.flatnonzero(parents != np.arange(len(parents)))
        for key, array in self.arrays.items() if len(moved) else ():
            targets, sources = moved, parents[moved]
            if (lengths := self._lengths.get(key)) is not None:
                starts = lengths.cumsum() - lengths
                own, steps = places(np, lengths[moved])
                targets, sources = starts[targets][own] + steps, starts[sources][own] + steps
            upload = self._kernels.upload
            array[upload(targets, "int32")] = array[upload(sources, "int32")]

    def reset(self) -> None:
        for array in self.arrays.values():
            array.fill(0)
