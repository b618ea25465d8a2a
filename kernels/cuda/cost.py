"""Costs, one value for each row."""

from __future__ import annotations

from oarlock.kernels.cuda import grids
from oarlock.kernels.cuda.family import Calls, CudaFamily, operation
from oarlock.kernels.cuda.native import cost as native
from oarlock.kernels.reference.cost import PLAIN_SHARES, ClassShares, CostKernels
from oarlock.kernels.types import Array


def _flagged(array: Array | None, stand_in: Array) -> tuple[int, Array]:
    """Whether there is an array, and a pointer in either case."""
    return (0, stand_in) if array is None else (1, array)


class CudaCost(CudaFamily, CostKernels):
    """The costs on the GPU."""

    def cross_entropy(
        self, p: Array, ids: Array, cost: Array, shares: ClassShares = PLAIN_SHARES
    ) -> None:
        if shares.own is None and shares.spread is None:
            grid = grids.flat(len(p))
            self.submit([self.launch(native.cross_entropy, grid, p, ids, cost, *p.shape)])
        else:
            super().cross_entropy(p, ids, cost, shares)

    def cross_entropy_backward(
        self, p: Array, ids: Array, dcost: Array, dp: Array, shares: ClassShares = PLAIN_SHARES
    ) -> None:
        if shares.own is None and shares.spread is None:
            self.submit([self.on_cells(native.cross_entropy_backward, p.shape, p, ids, dcost, dp)])
        else:
            super().cross_entropy_backward(p, ids, dcost, dp, shares)

    @operation
    def softmax_cross_entropy(
        self,
        x: Array,
        ids: Array,
        shares: ClassShares,
        statistics: Array,
        winners: Array,
        cost: Array,
    ) -> Calls:
        arguments = x, ids, *_flagged(shares.own, x), *_flagged(shares.spread, x), statistics
        yield self.on_rows(native.softmax_cross_entropy, x.shape, *arguments, winners, cost)

    @operation
    def softmax_cross_entropy_backward(
        self, x: Array, ids: Array, shares: ClassShares, statistics: Array, dcost: Array, dx: Array
    ) -> Calls:
        arguments = x, ids, *_flagged(shares.own, x), *_flagged(shares.spread, x), statistics
        yield self.on_rows(native.softmax_cross_entropy_backward, x.shape, *arguments, dcost, dx)

    @operation
    def square_error(self, a: Array, b: Array, cost: Array) -> Calls:
        yield self.on_rows(native.square_error, a.shape, a, b, cost)

    @operation
    def square_error_backward(self, a: Array, b: Array, dcost: Array, da: Array) -> Calls:
        yield self.on_cells(native.square_error_backward, a.shape, a, b, dcost, da)
