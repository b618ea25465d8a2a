"""Positions."""

from __future__ import annotations

from oarlock.kernels.cuda.family import Calls, CudaFamily, operation
from oarlock.kernels.cuda.native import positions as native
from oarlock.kernels.reference.positions import PositionKernels
from oarlock.kernels.types import Array


class CudaPositions(CudaFamily, PositionKernels):
    """The gradient of learned positions, which CuPy would add up in any order."""

    @operation
    def add_learned_backward(self, offsets: Array, dy: Array, dtable: Array) -> Calls:
        yield self.on_cells(native.sum_steps, dtable.shape, offsets, len(offsets) - 1, dy, dtable)
