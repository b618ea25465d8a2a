"""Products, sums and transposes."""

from __future__ import annotations

import numpy as np

from oarlock.kernels.recording import Family, recorded
from oarlock.kernels.types import Array


class MatrixKernels(Family):
    """Products, sums and copies of matrices and flat arrays."""

    @recorded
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
    ) -> None:
        """c = a @ b + bias, or with `accumulate` and no bias, c += a @ b. No axis is empty."""
        left = a.T if transpose_a else a
        right = b.T if transpose_b else b
        if accumulate:
            c += left @ right
        else:
            np.matmul(left, right, out=c)
        if bias is not None:
            c += bias

    def weight_gradient(self, x: Array, dy: Array, dw: Array, db: Array | None = None) -> None:
        """dw = x.T @ dy, and db = the sum of dy's rows."""
        if db is not None:
            self.sum_rows(dy, db)
        self.multiply(x, dy, dw, transpose_a=True)

    @recorded
    def einsum(self, subscripts: str, a: Array, b: Array, c: Array) -> None:
        """c = numpy.einsum(subscripts, a, b)."""
        c[...] = np.einsum(subscripts, a, b)  # CuPy's has no `out`

    @recorded
    def sum_rows(self, x: Array, total: Array) -> None:
        """Sums x, read as rows of total.size values."""
        x.reshape(-1, total.size).sum(0, out=total.reshape(-1))

    @recorded
    def clear(self, x: Array) -> None:
        """x = 0."""
        x.fill(0)

    @recorded
    def add(self, x: Array, y: Array) -> None:
        """y += x, with y read as rows of x.size values."""
        rows = y.reshape(-1, x.size)
        rows += x.reshape(-1)

    @recorded
    def product(self, a: Array, b: Array, c: Array) -> None:
        """c = a * b, element by element."""
        np.multiply(a, b, out=c)

    @recorded
    def elementwise(self, sign: str, a: Array, b: Array, c: Array) -> None:
        """c = a + b, a - b or a * b. They are [N, P, C]; a P or C of 1 in a or b is repeated."""
        {"+": np.add, "-": np.subtract, "*": np.multiply}[sign](a, b, out=c)

    @recorded
    def sum_pixels(self, x: Array, total: Array) -> None:
        """Sums x, [N, P, C], along each axis on which `total` is 1."""
        x.sum(tuple(axis for axis in (1, 2) if total.shape[axis] == 1), out=total, keepdims=True)

    @recorded
    def transpose(self, x: Array, y: Array) -> None:
        """Swaps the last two axes. x: [N, A, B]   y: [N, B, A]."""
        y[...] = x.transpose(0, 2, 1)

    @recorded
    def copy_columns(self, x: Array, y: Array, x_start: int, y_start: int, count: int) -> None:
        """Copies some columns of one matrix to another, and leaves y's others as they are."""
        y[:, y_start : y_start + count] = x[:, x_start : x_start + count]
