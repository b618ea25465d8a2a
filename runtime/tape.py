"""The copies that a recurrent group keeps of some arrays, one for each step."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array, Step

_ALIGNMENT = 64  # bytes


class Tape:
    """A table for each array, with a row for each step."""

    def __init__(
        self, kernels: Kernels, arrays: Sequence[Array], memory_for: Callable[[int], Array]
    ) -> None:
        """`memory_for` gives at least so many bytes."""
        self._kernels = kernels
        self._arrays = [each.reshape(1, -1) for each in arrays if each.size]
        self._sizes = [-(-each.nbytes // _ALIGNMENT) * _ALIGNMENT for each in self._arrays]
        self._memory_for = memory_for
        self._memory: Array | None = None
        self.tables: list[Array] = []

    def make_room(self, steps: int) -> bool:
        """Makes room for so many steps, and says whether the tables have moved."""
        if (
            not self._arrays
            or (memory := self._memory_for(steps * sum(self._sizes))) is self._memory
        ):
            return False
        self._memory = memory
        most = len(memory) // sum(self._sizes)
        starts = itertools.accumulate(self._sizes, initial=0)
        self.tables = [
            memory[most * start :][: most * x.nbytes].view(x.dtype).reshape(most, -1)
            for x, start in zip(self._arrays, starts, strict=False)
        ]
        return True

    def saving(self, number: Array) -> list[Step]:
        """The steps that copy the arrays to the row that `number` then holds."""
        with self._kernels.record() as steps:
            for array, table in zip(self._arrays, self.tables, strict=True):
                self._kernels.rows.place(array, number, table)
        return steps

    def restoring(self, number: Array) -> list[Step]:
        with self._kernels.record() as steps:
            for array, table in zip(self._arrays, self.tables, strict=True):
                self._kernels.rows.pick(table, number, array)
        return steps
