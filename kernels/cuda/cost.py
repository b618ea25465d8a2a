"""Costs, one value for each row."""

from __future__ import annotations

from oarlock.kernels.cuda import grids
from oarlock.kernels.cuda.family import Calls, CudaFamily, operation
from oarlock.kernels.cuda.native import cost as native
from oarlock.kernels.reference.cost import CostKernels
from oarlock.kernels.types import Array


class CudaCost(CudaFamily, CostKernels):
    """The costs on the GPU."""

    @operation
    def cross_entropy(self, p: Array, ids: Array, cost: Array) -> Calls:
        yield self.launch(native.cross_entropy, grids.flat(len(p)), p, ids, cost, *p.shape)

    @operation
    def cross_entropy_backward(self, p: Array, ids: Array, dcost: Array, dp: Array) -> Calls:
        yield self.on_cells(native.cross_entropy_backward, p.shape, p, ids, dcost, dp)

    @operation
    def softmax_cross_entropy(self, x: Array, ids: Array, p: Array, cost: Array) -> Calls:
        yield self.on_rows(native.softmax_cross_entropy, x.shape, x, ids, p, cost)

    @operation
    def softmax_cross_entropy_backward(
        self, p: Array, ids: Array, dcost: Array, dx: Array
    ) -> Calls:
        yield self.on_cells(native.softmax_cross_entropy_backward, p.shape, p, ids, dcost, dx)

    @operation
    def square_error(self, a: Array, b: Array, cost: Array) -> Calls:
        yield self.on_rows(native.square_error, a.shape, a, b, cost)

    @operation
    def square_error_backward(self, a: Array, b: Array, dcost: Array, da: Array) -> Calls:
        yield self.on_cells(native.square_error_backward, a.shape, a, b, dcost, da)
