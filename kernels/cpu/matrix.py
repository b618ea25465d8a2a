"""How products, sums and transposes are split into tasks."""

from __future__ import annotations

import math

import numpy as np

from oarlock.kernels.cpu.arguments import NO_FLOOR, PACKED, PLAIN, SIGNS, TRANSPOSED
from oarlock.kernels.cpu.launch import PRODUCTS_PER_VALUE, NativeFamily
from oarlock.kernels.cpu.tables import shared_steps
from oarlock.kernels.cpu.target import (
    COLUMN_BLOCK,
    DEPTH_BLOCK,
    FEWEST_ROWS,
    LANES,
    PANEL,
    ROW_BLOCK,
    whole_vectors,
)
from oarlock.kernels.reference.matrix import MatrixKernels
from oarlock.kernels.types import Array

_PADDING_TO_KEEP = 1 << 18  # floats


class CpuMatrix(NativeFamily, MatrixKernels):
    """Compiled products, sums and copies. The reference computes the rare broadcasts."""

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
        rows, columns = c.shape
        depth = b.shape[transpose_b]
        a_tables = shared_steps(len(a), a.shape[1]), shared_steps(a.shape[1])
        a_rows, a_columns = a_tables[::-1] if transpose_a else a_tables
        layout = TRANSPOSED if transpose_b else PLAIN
        is_mostly_padding = depth * (whole_vectors(columns) - 2 * columns) > _PADDING_TO_KEEP
        is_kept = self.recorder.keeps(b) and not is_mostly_padding
        if is_kept or (rows > 2 * ROW_BLOCK and depth <= rows):
            b = self.packed_matrix(b, transpose_b)
            layout = PACKED
        row_parts, task_columns = self._split(rows, columns, depth, layout == PACKED)
        self.launch(
            "matrix.product",
            row_parts * -(-columns // task_columns),
            scratch=0 if layout == PACKED else DEPTH_BLOCK * task_columns,
            output=c,
            a=a,
            a_rows=a_rows,
            a_columns=a_columns,
            b=b,
            b_layout=layout,
            bias=self.bias_or_zeros(bias, columns),
            floor=NO_FLOOR,
            c=c,
            c_rows=shared_steps(rows, columns),
            c_columns=shared_steps(task_columns // LANES, LANES),
            rows=self.in_use(c),
            columns=columns,
            depth=self.in_use(a) if transpose_a else depth,
            row_parts=row_parts,
            task_columns=task_columns,
        )

    def _split(self, rows: int, columns: int, depth: int, is_packed: bool) -> tuple[int, int]:
        """The parts that the rows are in, and the columns of a task."""
        work = rows * columns * depth // PRODUCTS_PER_VALUE
        panels = -(-columns // PANEL)
        wanted = self.tasks_for(work, rows * columns, per_thread=4 if is_packed else 1)
        most_row_parts = max(1, rows // FEWEST_ROWS)
        if is_packed:
            column_parts = 1 if rows >= wanted * FEWEST_ROWS else min(wanted, panels)
        else:  # tasks that share columns would each pack them
            blocks = -(-columns // COLUMN_BLOCK)
            column_parts = min(-(-blocks // wanted) * wanted, panels)
        task_columns = -(-panels // column_parts) * PANEL
        column_parts = -(-columns // task_columns)
        # With few tasks, their count must be a multiple of the threads', or one would wait.
        row_parts = 1 if column_parts >= 4 * wanted else wanted // math.gcd(wanted, column_parts)
        return min(row_parts, most_row_parts), task_columns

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
