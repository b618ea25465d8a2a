"""Products, sums and transposes."""

from __future__ import annotations

import numpy as np

from oarlock.kernels.interface import Array
from oarlock.kernels.recording import Family, recorded


class Matrix(Family):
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
    ) -> None:
        np.matmul(a.T if transpose_a else a, b.T if transpose_b else b, out=c)
        if bias is not None:
            c += bias

    @recorded
    def sum_rows(self, x: Array, total: Array) -> None:
        x.reshape(-1, total.size).sum(0, out=total.reshape(-1))

    @recorded
    def clear(self, x: Array) -> None:
        x.fill(0)

    @recorded
    def add(self, x: Array, y: Array) -> None:
        rows = y.reshape(-1, x.size)
        rows += x.reshape(-1)

    @recorded
    def product(self, a: Array, b: Array, c: Array) -> None:
        np.multiply(a, b, out=c)

    @recorded
    def elementwise(self, sign: str, a: Array, b: Array, c: Array) -> None:
        {"+": np.add, "-": np.subtract, "*": np.multiply}[sign](a, b, out=c)

    @recorded
    def sum_pixels(self, x: Array, total: Array) -> None:
        x.sum(tuple(axis for axis in (1, 2) if total.shape[axis] == 1), out=total, keepdims=True)

    @recorded
    def transpose(self, x: Array, y: Array) -> None:
        y[...] = x.transpose(0, 2, 1)

    @recorded
    def copy_columns(self, x: Array, y: Array, x_start: int, y_start: int, count: int) -> None:
        y[:, y_start : y_start + count] = x[:, x_start : x_start + count]
