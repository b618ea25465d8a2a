"""How a product of two matrices is split into tasks, and launched."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from oarlock.kernels.cpu.arguments import NO_FLOOR
from oarlock.kernels.cpu.launch import PRODUCTS_PER_VALUE, NativeFamily
from oarlock.kernels.cpu.packed import PackedFloats, PackedInt8
from oarlock.kernels.cpu.tables import OffsetTable, grid, shared, shared_steps, steps
from oarlock.kernels.cpu.target import (
    COLUMN_BLOCK,
    INT8_TILE_ROWS,
    LANES,
    LINE,
    PACKED_DEPTH,
    PANEL,
    RECORD,
    STRIP,
    STRIP_GROUP,
    WORD,
    whole_vectors,
)
from oarlock.kernels.types import Array
from oarlock.kernels.weights import BLOCK

_BLOCK_FLOATS = PACKED_DEPTH * COLUMN_BLOCK
_WIDEST_BLOCK = 4 * COLUMN_BLOCK
# The line between a strip's groups keeps them out of each other's sets in the L1 cache.
_GROUP_STEP = PACKED_DEPTH * STRIP_GROUP + LINE
_STRIP_FLOATS = STRIP // STRIP_GROUP * _GROUP_STEP
# A block of B and a strip of A, whose rows may each end in a partial line. An address is 2 floats.
_LIST_FLOATS = 2 * ((_BLOCK_FLOATS + STRIP * PACKED_DEPTH) // LINE + 2 * _WIDEST_BLOCK)
_ROWS_THAT_HIDE_PACKING = 512  # for so many, packing B is a few hundredths of the work
_ROWS_OF_READING = 4  # reading B takes as long as multiplying it with so many rows
_PADDING_TO_KEEP = 1 << 18  # floats
_LARGEST_PARTIAL_RESULT = 1 << 17  # floats


class Split(NamedTuple):
    """The number of parts into which tasks cut each axis of a product."""

    rows: int
    columns: int
    depth: int

    @property
    def tasks(self) -> int:
        return self.rows * self.columns * self.depth


def _divide_up(count: int, parts: int) -> int:
    return -(-count // parts)


def _divisors(count: int) -> list[int]:
    return [n for n in range(1, count + 1) if count % n == 0]


@functools.lru_cache(1024)
def split_product(rows: int, columns: int, depth: int, threads: int, splits_depth: bool) -> Split:
    """The split with which the busiest thread has the least to multiply and to read."""
    panels = _divide_up(columns, PANEL)
    block_columns = min(_BLOCK_FLOATS // min(depth or 1, PACKED_DEPTH), _WIDEST_BLOCK)
    fewest_column_parts = _divide_up(panels, block_columns // PANEL)

    def cost(split: Split) -> int:
        height = _divide_up(rows, split.rows)
        width = _divide_up(columns, split.columns)
        if split.tasks <= threads:  # else wide and narrow tasks even out
            width = min(_divide_up(panels, split.columns) * PANEL, columns)
        each_k = height * width // PRODUCTS_PER_VALUE + height + width
        partial_result = 2 * height * width if split.depth > 1 else 0
        task = each_k * _divide_up(depth, split.depth) + partial_result
        return task * _divide_up(split.tasks, threads)

    candidates = []
    for depth_parts in _divisors(threads) if splits_depth else [1]:
        for row_parts in _divisors(threads // depth_parts):
            sharing = threads // depth_parts // row_parts
            column_parts = min(_divide_up(fewest_column_parts, sharing) * sharing, panels)
            candidates.append(Split(min(row_parts, rows), column_parts, depth_parts))
    best = min(candidates, key=cost)
    # With more tasks, a thread that is ahead can take work from one that is behind.
    while 1 < best.tasks < 4 * threads and rows // best.rows >= 2 * _ROWS_THAT_HIDE_PACKING:
        best = best._replace(rows=2 * best.rows)
    return best


@functools.cache
def _packed_strip_rows() -> OffsetTable:
    return shared(grid(steps(STRIP // STRIP_GROUP, _GROUP_STEP), steps(STRIP_GROUP)))


class Products(NativeFamily):
    """The products of the matrix family."""

    def multiply(
        self,
        a: Array,
        b: Array | PackedFloats | PackedInt8,
        c: Array,
        bias: Array | None = None,
        *,
        transpose_a: bool = False,
        transpose_b: bool = False,
        accumulate: bool = False,
    ) -> None:
        if isinstance(b, PackedInt8):
            self._multiply_int8(a, b, c, bias, accumulate)
            return
        rows, columns = c.shape
        depth = b.shape[transpose_b]
        split = self._split(rows, columns, depth, splits_depth=False)
        arguments = self._arguments(
            a, c, self.in_use(a) if transpose_a else depth, split, bias, accumulate
        )
        if isinstance(b, PackedFloats):
            packed = b.panels
        elif not transpose_a and self._keeps_packed(b, rows, columns):
            packed = self.packed_matrix(b, transpose_b)
        else:
            self._launch_blocked(split, b, (transpose_a, transpose_b), None, output=c, **arguments)
            return
        self.launch(
            "product.prepacked",
            split.tasks,
            output=c,
            a_rows=shared_steps(rows, depth),
            a_columns=shared_steps(depth),
            packed=packed,
            c_rows=shared_steps(rows, columns),
            **arguments,
        )

    def _multiply_int8(
        self, a: Array, b: PackedInt8, c: Array, bias: Array | None, accumulate: bool
    ) -> None:
        rows, columns = c.shape
        blocks = _divide_up(b.depth, BLOCK)
        records = self.temporary("records", rows * blocks * RECORD).view("int32")
        self.launch(
            "int8.quantize",
            self.tasks_for(a.size, rows, per_thread=1),
            scratch=BLOCK,
            x=a,
            rows=self.in_use(a),
            depth=b.depth,
            records=records,
        )
        split = self._split(rows, columns, b.depth // WORD, splits_depth=False)
        self.launch(
            "int8.product",
            split.tasks,
            scratch=INT8_TILE_ROWS * PANEL,
            output=c,
            records=records,
            blocks=blocks,
            words=b.words,
            scales=b.scales,
            bias=self.bias_or_zeros(bias, columns),
            floor=NO_FLOOR,
            accumulate=accumulate,
            c=c,
            rows=self.in_use(c),
            columns=columns,
            column_parts=split.columns,
        )

    def weight_gradient(self, x: Array, dy: Array, dw: Array, db: Array | None = None) -> None:
        rows, columns = dw.shape
        split = self._split(rows, columns, len(x), dw.size <= _LARGEST_PARTIAL_RESULT)
        arguments = self._arguments(x, dw, self.in_use(x), split, None, False)
        if split.depth == 1:
            self._launch_blocked(split, dy, (True, False), db, **arguments)
            return
        arguments["c"] = self.temporary("partial dw", split.depth * dw.size)
        sums = None if db is None else self.temporary("partial db", split.depth * columns)
        self._launch_blocked(split, dy, (True, False), sums, **arguments)
        for parts, total in ((arguments["c"], dw), (sums, db)):
            if total is not None:
                tasks = self.tasks_for(split.depth * total.size, total.size, per_thread=1)
                self.launch(
                    "product.sum_parts",
                    tasks,
                    x=parts,
                    parts=split.depth,
                    size=total.size,
                    total=total,
                )

    def _split(self, rows: int, columns: int, depth: int, splits_depth: bool) -> Split:
        work = (rows + _ROWS_OF_READING) * columns * depth // PRODUCTS_PER_VALUE
        threads = self.tasks_for(work, rows * columns, per_thread=1)
        return split_product(rows, columns, depth, threads, splits_depth)

    def _keeps_packed(self, b: Array, rows: int, columns: int) -> bool:
        """Whether a packed copy of B would outlast the pass, and be worth its memory."""
        padding = b.size // columns * (whole_vectors(columns) - columns)
        is_mostly_padding = padding - b.size > _PADDING_TO_KEEP
        return self.recorder.keeps(b) and rows < _ROWS_THAT_HIDE_PACKING and not is_mostly_padding

    def _arguments(
        self, a: Array, c: Array, depth: int, split: Split, bias: Array | None, accumulate: bool
    ) -> dict[str, Any]:
        """The arguments that both kernels take."""
        columns = c.shape[1]
        return {
            "a": a,
            "bias": self.bias_or_zeros(bias, columns),
            "floor": NO_FLOOR,
            "accumulate": accumulate,
            "c": c,
            "c_columns": shared_steps(_WIDEST_BLOCK // LANES, LANES),
            "rows": self.in_use(c),
            "columns": columns,
            "depth": depth,
            "column_parts": split.columns,
        }

    def _launch_blocked(
        self,
        split: Split,
        b: Array,
        transposed: tuple[bool, bool],
        sums: Array | None,
        **arguments: Any,
    ) -> None:
        transpose_a, transpose_b = transposed
        a_step = arguments["a"].shape[1]
        self.launch(
            "product.blocked",
            split.tasks,
            scratch=_BLOCK_FLOATS + _STRIP_FLOATS + _LIST_FLOATS,
            a_step=a_step,
            a_transposed=transpose_a,
            strip_rows=_packed_strip_rows() if transpose_a else shared_steps(STRIP, a_step),
            strip_columns=shared_steps(PACKED_DEPTH, STRIP_GROUP if transpose_a else 1),
            b=b,
            b_step=b.shape[1],
            b_transposed=transpose_b,
            c_rows=shared_steps(STRIP, arguments["columns"]),
            sums=b if sums is None else sums,
            wants_sums=sums is not None,
            row_parts=split.rows,
            strip_at=_BLOCK_FLOATS,
            lines_at=_BLOCK_FLOATS + _STRIP_FLOATS,
            **arguments,
        )
