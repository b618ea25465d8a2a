"""What the families of operations share. An operation yields the calls that carry it out."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any, Concatenate, ParamSpec, TypeAlias, TypeVar

from oarlock.kernels.cuda import grids
from oarlock.kernels.cuda.blas import Operand, Product
from oarlock.kernels.cuda.gpu import Gpu
from oarlock.kernels.cuda.launch import CudaLaunch, checked_pointer
from oarlock.kernels.cuda.native import matrix
from oarlock.kernels.cuda.replay import StreamCall, Stretch
from oarlock.kernels.recording import Family, Recorder
from oarlock.kernels.types import Array

Calls: TypeAlias = Iterator[StreamCall]


class CudaFamily(Family):
    """Operations that launch CUDA kernels and cuBLAS products."""

    def __init__(self, recorder: Recorder, gpu: Gpu) -> None:
        super().__init__(recorder, gpu.cupy)
        self.gpu = gpu

    def submit(self, calls: list[StreamCall]) -> None:
        self.recorder.submit(Stretch(self.gpu, calls))

    def launch(self, kernel: Any, grid: grids.Grid, *arguments: Any) -> CudaLaunch:
        function = self.gpu.function(kernel)
        return CudaLaunch(function, grid, function.values_of(arguments), arguments)

    def on_cells(self, kernel: Any, shape: tuple[int, ...], *arguments: Any) -> CudaLaunch:
        """A launch of a kernel whose last parameters are the rows and the width of a matrix."""
        return self.launch(kernel, grids.cells(*shape), *arguments, *shape)

    def on_rows(self, kernel: Any, shape: tuple[int, ...], *arguments: Any) -> CudaLaunch:
        """The same, for one that reduces each row."""
        return self.launch(kernel, grids.whole_rows(*shape), *arguments, *shape)

    def multiplying(
        self,
        shape: tuple[int, int, int],
        a: Operand,
        b: Operand,
        c: Operand,
        *,
        adds: bool = False,
        groups: int = 1,
    ) -> Product:
        for operand in (a, b, c):
            checked_pointer(operand.array)
        return Product(self.gpu.blas, shape, a, b, c, adds=adds, groups=groups)

    def clearing(self, x: Array) -> CudaLaunch:
        return self.launch(matrix.clear, grids.flat(x.size), x, x.size)

    def adding(self, x: Array | None, y: Array) -> Calls:
        """Adds x, if there is one, to each row of y."""
        if x is not None and y.size:
            yield self.on_cells(matrix.add_to_rows, (y.size // x.size, x.size), x, y)

    def transposing(self, x: Array, y: Array, samples: int, height: int, width: int) -> CudaLaunch:
        if 1 in (height, width):
            return self.copying(x, y)
        shape = samples, height, width
        return self.launch(matrix.transpose, grids.tiles(*shape), x, y, *shape)

    def copying(self, x: Array, y: Array) -> CudaLaunch:
        return self.on_cells(matrix.copy_columns, (1, x.size), x, 0, 0, y, 0, 0)

    def summing_columns(
        self, kernel: Any, rows: int, arguments: tuple[Any, ...], *totals: Array
    ) -> Calls:
        """The launches that sum columns into `totals`.

        The kernel leaves each block's part of each total in its last parameters.
        """
        width = totals[0].size
        grid = grids.column_parts(rows, width)
        if (count := grid.blocks_y) == 1:
            yield self.launch(kernel, grid, *arguments, *totals)
            return
        parts = [self.gpu.temporary(f"parts {i}", count * width) for i in range(len(totals))]
        yield self.launch(kernel, grid, *arguments, *parts)
        last = grids.cells(count, width)._replace(blocks_y=1)
        for own, total in zip(parts, totals, strict=True):
            yield self.launch(matrix.sum_columns, last, own, 1, count, width, 1.0, total)


F = TypeVar("F", bound=CudaFamily)
P = ParamSpec("P")


def operation(method: Callable[Concatenate[F, P], Calls]) -> Callable[Concatenate[F, P], None]:
    """Makes the calls that a method yields one step, to run now or to be recorded."""

    @functools.wraps(method)
    def submit(self: F, /, *args: P.args, **kwargs: P.kwargs) -> None:
        self.submit(list(method(self, *args, **kwargs)))

    return submit
