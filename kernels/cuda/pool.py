"""Pooling and resampling."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.kernels.cuda import grids
from oarlock.kernels.cuda.family import Calls, CudaFamily, operation
from oarlock.kernels.cuda.native import pool as native
from oarlock.kernels.cuda.tables import axes, starts_of
from oarlock.kernels.reference.pool import PoolKernels
from oarlock.kernels.types import Array, Window


def _grid(images: Array) -> grids.Grid:
    return grids.cells(math.prod(images.shape[:3]), images.shape[3])


def _geometry(x: Array, y: Array, window: Window) -> tuple[Any, ...]:
    return len(x), *axes(x, y, window), x.shape[3]


class CudaPool(CudaFamily, PoolKernels):
    """Pooling and resampling on the GPU."""

    @operation
    def max(self, x: Array, y: Array, winners: Array, window: Window) -> Calls:
        yield self.launch(native.maximum, _grid(y), x, y, winners, *_geometry(x, y, window))

    @operation
    def max_backward(self, dy: Array, winners: Array, dx: Array, window: Window) -> Calls:
        """Each cell looks for the outputs that it won. Atomic adds would come in any order."""
        geometry = _geometry(dx, dy, window)
        yield self.launch(native.maximum_backward, _grid(dx), dy, winners, dx, *geometry)

    @operation
    def average(self, x: Array, y: Array, window: Window) -> Calls:
        yield self.launch(native.average, _grid(y), x, y, *_geometry(x, y, window))

    @operation
    def average_backward(self, dy: Array, dx: Array, window: Window) -> Calls:
        yield self.launch(native.average_backward, _grid(dx), dy, dx, *_geometry(dx, dy, window))

    @operation
    def resample(self, x: Array, y: Array, rows: Array, columns: Array) -> Calls:
        tables = *self._sparse(rows), *self._sparse(columns)
        yield self.launch(native.resample, _grid(y), x, y, *tables, *x.shape[:3], *y.shape[1:])

    def _sparse(self, matrix: Array) -> tuple[Array, Array, Array]:
        """Where each row's cells that are not zero start, their columns, and their values."""
        table = self.gpu.table
        rows, columns = np.nonzero(matrix)
        starts = starts_of(np.bincount(rows, minlength=len(matrix)))
        return table(starts), table(columns), table(matrix[rows, columns], np.float32)
