"""Moving and recolouring images."""

from __future__ import annotations

import math

from oarlock.kernels.cuda import grids
from oarlock.kernels.cuda.family import Calls, CudaFamily, operation
from oarlock.kernels.cuda.native import augment as native
from oarlock.kernels.cuda.native.matrix import sum_each_row
from oarlock.kernels.reference.augment import AugmentKernels
from oarlock.kernels.types import Array


class CudaAugment(CudaFamily, AugmentKernels):
    """Image augmentation on the GPU."""

    @operation
    def warp(self, x: Array, maps: Array, holes: Array) -> Calls:
        source = self.gpu.temporary("first", x.size).view(x.dtype)
        kernel = native.warp_ids if x.dtype.kind == "i" else native.warp
        grid = grids.cells(math.prod(x.shape[:3]), x.shape[3])
        yield self.copying(x, source)
        yield self.launch(kernel, grid, source, x, maps, holes, *x.shape)

    @operation
    def recolour(self, x: Array, mixes: Array, lifts: Array, clamp: bool) -> Calls:
        samples, bands, size = x.shape
        totals = self.gpu.temporary("first", samples)
        limits = (0, 1) if clamp else (-math.inf, math.inf)
        yield self.on_rows(sum_each_row, (samples, bands * size), x, totals)
        grid = grids.cells(samples, size)
        yield self.launch(native.recolour, grid, x, mixes, lifts, totals, *limits, *x.shape)
