"""Optimizer steps."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.kernels.cuda import grids
from oarlock.kernels.cuda.family import Calls, CudaFamily, operation
from oarlock.kernels.cuda.native import update as native
from oarlock.kernels.reference.update import SparseTable, UpdateKernels
from oarlock.kernels.types import Array


class CudaUpdate(CudaFamily, UpdateKernels):
    """The optimizer steps on the GPU."""

    @operation
    def step(
        self,
        rule: str,
        w: Array,
        dw: Array,
        slots: Sequence[Array],
        settings: Array,
        table: SparseTable | None = None,
    ) -> Calls:
        # A rule with one slot never touches the second.
        arguments = native.RULES.index(rule), w, dw, slots[0], slots[-1], settings, w.size
        yield self.launch(native.step, grids.flat(w.size), *arguments)

    @operation
    def blend(self, x: Array, mean: Array, gain: Array) -> Calls:
        yield self.launch(native.blend, grids.flat(x.size), x, mean, gain, x.size)
