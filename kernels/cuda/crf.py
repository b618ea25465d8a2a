"""The linear-chain conditional random field."""

from __future__ import annotations

import numpy as np

from oarlock.kernels.cuda import grids
from oarlock.kernels.cuda.family import Calls, CudaFamily, operation
from oarlock.kernels.cuda.native import crf as native
from oarlock.kernels.cuda.tables import starts_of
from oarlock.kernels.reference.crf import CrfKernels
from oarlock.kernels.types import Array


class CudaCrf(CudaFamily, CrfKernels):
    """The CRF on the GPU."""

    @operation
    def forward(
        self, lengths: Array, x: Array, w: Array, ids: Array, alphas: Array, cost: Array
    ) -> Calls:
        starts = self.gpu.table(starts_of(lengths))
        shape = (len(lengths), x.shape[1])
        grid = grids.block_each(*shape)
        yield self.launch(native.forward, grid, starts, x, w, ids, alphas, cost, *shape)

    @operation
    def backward(
        self,
        lengths: Array,
        x: Array,
        w: Array,
        ids: Array,
        alphas: Array,
        dcost: Array,
        dx: Array,
        dw: Array,
    ) -> Calls:
        starts = self.gpu.table(starts_of(lengths))
        shape = (len(lengths), x.shape[1])
        owners = self.gpu.table(np.repeat(np.arange(len(lengths)), lengths))
        arrivals, chances = (self.gpu.temporary(name, x.size) for name in ("first", "second"))
        shared = w, ids, alphas, arrivals, dcost, chances, dx
        yield self.on_cells(native.find_arrivals, x.shape, alphas, w, arrivals)
        yield self.launch(native.backward, grids.block_each(*shape), starts, *shared, *shape)
        arguments = starts, owners, *shared, *x.shape
        yield from self.summing_columns(native.weight_parts, len(x), arguments, dw)
