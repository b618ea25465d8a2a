"""Products, sums and transposes."""

from __future__ import annotations

from oarlock.kernels.cuda import grids
from oarlock.kernels.cuda.blas import Operand
from oarlock.kernels.cuda.family import Calls, CudaFamily, operation
from oarlock.kernels.cuda.launch import CudaLaunch
from oarlock.kernels.cuda.native import matrix as native
from oarlock.kernels.reference.matrix import MatrixKernels
from oarlock.kernels.types import Array


def _strides(array: Array) -> list[int]:
    """The strides in values, and 0 along an axis that is repeated."""
    _, pixels, channels = array.shape
    strides = pixels * channels, channels, 1
    pairs = zip(strides, array.shape, strict=True)
    return [stride if size > 1 else 0 for stride, size in pairs]


class CudaMatrix(CudaFamily, MatrixKernels):
    """Products by cuBLAS, and kernels for sums and copies."""

    @operation
    def multiply(
        self,
        a: Array,
        b: Array,
        c: Array,
        bias: Array | None = None,
        *,
        transpose_a: bool = False,
        transpose_b: bool = False,
        accumulate: bool = False,
    ) -> Calls:
        rows, columns = c.shape
        depth = a.shape[0 if transpose_a else 1]
        if c.size and depth:
            left = Operand(a, a.shape[1], transpose_a)
            right = Operand(b, b.shape[1], transpose_b)
            result = Operand(c, columns)
            yield self.multiplying((rows, columns, depth), left, right, result, adds=accumulate)
        elif not accumulate:
            yield self.clearing(c)
        yield from self.adding(bias, c)

    def _summing(self, x: Array, samples: int, rows: int, width: int, total: Array) -> Calls:
        return self.summing_columns(native.sum_columns, rows, (x, samples, rows, width, 1.0), total)

    @operation
    def sum_rows(self, x: Array, total: Array) -> Calls:
        return self._summing(x, 1, x.size // total.size, total.size, total)

    @operation
    def clear(self, x: Array) -> Calls:
        yield self.clearing(x)

    @operation
    def add(self, x: Array, y: Array) -> Calls:
        return self.adding(x, y)

    def _on_equal_shapes(self, sign: str, a: Array, b: Array, c: Array) -> CudaLaunch:
        code = native.SIGNS.index(sign)
        return self.launch(native.elementwise, grids.flat(c.size), code, a, b, c, c.size)

    @operation
    def product(self, a: Array, b: Array, c: Array) -> Calls:
        yield self._on_equal_shapes("*", a, b, c)

    @operation
    def elementwise(self, sign: str, a: Array, b: Array, c: Array) -> Calls:
        if a.shape == b.shape == c.shape:
            yield self._on_equal_shapes(sign, a, b, c)
            return
        grid = grids.cells(c.shape[0] * c.shape[1], c.shape[2])
        code = native.SIGNS.index(sign)
        yield self.launch(
            native.broadcast, grid, code, a, *_strides(a), b, *_strides(b), c, *c.shape
        )

    @operation
    def sum_pixels(self, x: Array, total: Array) -> Calls:
        samples, pixels, channels = x.shape
        if total.shape == x.shape or not total.size:
            yield self.copying(x, total)
        elif total.shape[2] == 1:
            yield self.on_rows(native.sum_each_row, (total.size, x.size // total.size), x, total)
        else:
            yield from self._summing(x, samples, pixels, channels, total)

    @operation
    def transpose(self, x: Array, y: Array) -> Calls:
        yield self.transposing(x, y, *x.shape)

    @operation
    def copy_columns(self, x: Array, y: Array, x_start: int, y_start: int, count: int) -> Calls:
        arguments = x, x_start, x.shape[1], y, y_start, y.shape[1]
        yield self.on_cells(native.copy_columns, (len(x), count), *arguments)
