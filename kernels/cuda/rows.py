"""Moving, mixing and masking whole rows."""

from __future__ import annotations

import numpy as np

from oarlock.kernels.cuda import grids
from oarlock.kernels.cuda.family import Calls, CudaFamily, operation
from oarlock.kernels.cuda.native import rows as native
from oarlock.kernels.reference.rows import RowKernels, drop_threshold
from oarlock.kernels.types import Array

SPAN = 4096  # ids that are searched for repeats together, which takes its square in comparisons


class CudaRows(CudaFamily, RowKernels):
    """Row sums, embedding look-ups and dropout on the GPU."""

    @operation
    def combine(self, x: Array, y: Array, targets: Array, sources: Array, weights: Array) -> Calls:
        order = np.argsort(targets, kind="stable")
        table = self.gpu.table
        starts = np.searchsorted(targets[order], np.arange(len(y) + 1))
        tables = table(starts), table(sources[order]), table(weights[order], np.float32)
        yield self.on_cells(native.combine, y.shape, x, y, *tables)

    @operation
    def look_up(self, table: Array, ids: Array, y: Array) -> Calls:
        yield self.on_cells(native.look_up, y.shape, table, ids, y)

    @operation
    def look_up_backward(self, dy: Array, ids: Array, dtable: Array, used: Array) -> Calls:
        count, width = dy.shape
        chains = [self.gpu.temporary(name, count).view(np.int32) for name in ("first", "second")]
        yield self.on_rows(native.clear_used, dtable.shape, dtable, used)
        yield self.clearing(used)
        grid = grids.whole_rows(count, min(count, SPAN))
        yield self.launch(native.chain_ids, grid, ids, used, *chains, count, SPAN)
        for start in range(0, count, SPAN):
            size = min(SPAN, count - start)
            arguments = dy, ids, *chains, dtable, width, start, size
            yield self.launch(native.add_chains, grids.cells(size, width), *arguments)

    @operation
    def dropout(
        self, x: Array, y: Array, key: Array, salt: int, rate: float, scale: float
    ) -> Calls:
        arguments = x, y, key, salt, drop_threshold(rate), scale, x.size, x.shape[1]
        yield self.launch(native.dropout, grids.flat(x.size), *arguments)
