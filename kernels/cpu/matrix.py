"""How products, sums and transposes are split into tasks."""

from __future__ import annotations

import math

from oarlock.kernels.cpu.launch import PRODUCTS_PER_VALUE, NativeFamily, steps
from oarlock.kernels.cpu.shapes import NO_FLOOR, SIGNS
from oarlock.kernels.cpu.target import COLUMN_BLOCK, DEPTH_BLOCK, LANES, WIDEST_TILE
from oarlock.kernels.cpu.threads import aligned_zeros
from oarlock.kernels.interface import Array
from oarlock.kernels.reference import matrix as reference

_FEWEST_ROWS = 24  # that repay a task for packing its own copy of B


def _tables(matrix: Array, transposed: bool) -> tuple[Array, Array]:
    """The offsets of the rows and of the columns."""
    rows, columns = steps(len(matrix), matrix.shape[1]), steps(matrix.shape[1])
    return (columns, rows) if transposed else (rows, columns)


class Matrix(NativeFamily, reference.Matrix):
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
        (a_rows, a_columns), (b_rows, b_columns) = _tables(a, transpose_a), _tables(b, transpose_b)
        (rows, columns), depth = c.shape, len(a_columns)
        wanted = self.tasks_for(c.size * depth // PRODUCTS_PER_VALUE, c.size, per_thread=2)
        task_columns = COLUMN_BLOCK
        while task_columns > WIDEST_TILE * LANES and -(-columns // task_columns) < wanted:
            task_columns //= 2
        column_parts = -(-columns // task_columns)
        row_parts = max(1, min(-(-wanted // column_parts), rows // _FEWEST_ROWS))
        self.launch(
            "matrix.multiply",
            column_parts * row_parts,
            scratch=DEPTH_BLOCK * task_columns,
            output=c,
            a=a,
            a_rows=a_rows,
            a_columns=a_columns,
            b=b,
            b_rows=b_rows,
            b_columns=b_columns,
            transpose_b=transpose_b,
            bias=aligned_zeros(columns) if bias is None else bias,
            floor=NO_FLOOR,
            c=c,
            c_rows=steps(rows, columns),
            c_columns=steps(task_columns // LANES, LANES),
            rows=rows,
            columns=columns,
            depth=depth,
            row_parts=row_parts,
            task_columns=task_columns,
        )

    def sum_rows(self, x: Array, total: Array) -> None:
        rows, width = x.size // total.size, total.size
        tasks = self.tasks_for(x.size, rows, per_thread=1)
        # Narrow rows are summed several abreast, so that the vectors are full.
        abreast = math.gcd(rows, 4 * LANES) if width < 4 * LANES <= rows // 8 else 1
        if tasks * abreast > 1:
            sums = aligned_zeros(tasks * abreast * width)
            self.launch(
                "matrix.sum_rows",
                tasks,
                x=x,
                rows=rows // abreast,
                width=abreast * width,
                sums=sums,
            )
            x, rows = sums, tasks * abreast
        self.launch("matrix.sum_rows", 1, x=x, rows=rows, width=width, sums=total)

    def add(self, x: Array, y: Array) -> None:
        tasks = self.tasks_for(y.size, x.size // LANES, per_thread=1)
        self.launch("matrix.add", tasks, x=x, y=y, rows=y.size // x.size, width=x.size)

    def elementwise(self, sign: str, a: Array, b: Array, c: Array) -> None:
        if a.shape[2] != b.shape[2]:
            super().elementwise(sign, a, b, c)
            return
        samples, pixels, width = (1, 1, c.size) if a.shape == b.shape else c.shape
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
            rows=samples * pixels,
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
            rows=len(x),
            count=count,
        )
