"""How sums, copies and transposes are split into tasks."""

from __future__ import annotations

import math

import numpy as np

from oarlock.kernels.cpu.arguments import NO_FLOOR, SIGNS
from oarlock.kernels.cpu.product import Products
from oarlock.kernels.cpu.target import LANES
from oarlock.kernels.reference.matrix import MatrixKernels
from oarlock.kernels.types import Array


class CpuMatrix(Products, MatrixKernels):
    """Compiled products, sums and copies. The reference computes the rare broadcasts."""

    def einsum(self, subscripts: str, a: Array, b: Array, c: Array) -> None:
        self.recorder.compute_on(np.einsum, subscripts, a, b, out=c)  # with no copy

    def sum_rows(self, x: Array, total: Array) -> None:
        rows = x.size // total.size
        width = total.size
        tasks = self.tasks_for(x.size, rows, per_thread=1)
        # Narrow rows are summed several abreast, so that the vectors are full.
        is_narrow = width < 4 * LANES <= rows // 8 and not self.recorder.spare_rows.rows_of(x)
        abreast = math.gcd(rows, 4 * LANES) if is_narrow else 1
        if tasks * abreast > 1:
            sums = self.temporary("sums", tasks * abreast * width)
            self.launch(
                "matrix.sum_rows",
                tasks,
                x=x,
                rows=self.in_use(x, rows // abreast),
                width=abreast * width,
                sums=sums,
            )
            x = sums
            rows = tasks * abreast
        self.launch("matrix.sum_rows", 1, x=x, rows=self.in_use(x, rows), width=width, sums=total)

    def clear(self, x: Array) -> None:
        tasks = self.tasks_for(x.size, x.size, per_thread=1)
        self.launch("matrix.clear", tasks, x=x, size=self.in_use(x, x.size))

    def add(self, x: Array, y: Array) -> None:
        tasks = self.tasks_for(y.size, x.size // LANES, per_thread=1)
        rows = 1 if self.recorder.spare_rows.rows_of(x) else self.in_use(y, y.size // x.size)
        self.launch("matrix.add", tasks, x=x, y=y, rows=rows, width=self.in_use(x, x.size))

    def elementwise(self, sign: str, a: Array, b: Array, c: Array) -> None:
        if a.shape[2] != b.shape[2]:
            super().elementwise(sign, a, b, c)
            return
        samples, pixels, width = c.shape
        if a.shape == b.shape:
            rows = 1
            width = self.in_use(c, c.size)
        else:
            rows = self.in_use(c, samples * pixels)
        self.launch(
            "matrix.elementwise",
            self.tasks_for(c.size, c.size if a.shape == b.shape else samples * pixels),
            output=c,
            sign=SIGNS[sign],
            a=a,
            a_repeats=pixels if a.shape != c.shape else 1,
            b=b,
            b_repeats=pixels if b.shape != c.shape else 1,
            floor=NO_FLOOR,
            c=c,
            rows=rows,
            width=width,
        )

    def sum_pixels(self, x: Array, total: Array) -> None:
        samples, pixels, width = x.shape
        if total.shape[1:] == (1, width):
            self.launch(
                "matrix.sum_rows", samples, x=x, rows=samples * pixels, width=width, sums=total
            )
        else:
            super().sum_pixels(x, total)

    def transpose(self, x: Array, y: Array) -> None:
        samples, rows, columns = x.shape
        tasks = self.tasks_for(x.size, samples)
        self.launch(
            "matrix.transpose", tasks, x=x, y=y, samples=samples, rows=rows, columns=columns
        )

    def copy_columns(self, x: Array, y: Array, x_start: int, y_start: int, count: int) -> None:
        self.launch(
            "matrix.copy_columns",
            self.tasks_for(len(x) * count, len(x), per_thread=1),
            x=x.reshape(-1)[x_start:],
            x_step=x.shape[1],
            y=y.reshape(-1)[y_start:],
            y_step=y.shape[1],
            rows=self.in_use(x),
            count=count,
        )
