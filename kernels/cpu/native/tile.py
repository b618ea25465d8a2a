"""The micro-kernel: one tile of a matrix product, summed in registers.

    C[c_rows[i] + c_columns[v] + lane] (+)= sum_k A[a_rows[i] + a_columns[k]] * B[k, v, lane]

The offset tables are what lets one kernel serve convolutions too, with no im2col buffer. It is
emitted as LLVM code because its loops over rows and vectors must be unrolled.
"""

from __future__ import annotations

from typing import Any

from numba.core import cgutils, types

from oarlock.kernels.cpu.native.lowlevel import F32, FLOATS, I64, OFFSETS, call, emitted
from oarlock.kernels.cpu.native.simd import (
    SUFFIX,
    VECTOR,
    emit_at_least,
    emit_load,
    emit_splat,
    emit_store,
)
from oarlock.kernels.cpu.target import LANES, TILE_ROWS

_LARGEST_TILE = max(rows * vectors for vectors, rows in TILE_ROWS.items())


@emitted(FLOATS())
def new_spill(builder: Any) -> Any:
    """Room on the stack for the sums of one tile."""
    return builder.bitcast(
        cgutils.alloca_once(builder, VECTOR, size=_LARGEST_TILE), F32.as_pointer()
    )


def make_tile(rows: int, vectors: int) -> Any:
    """The function that computes a tile of `rows` by `vectors`.

    A whole tile is added to C, or stored there with the bias, and raised to `floor`. One at the
    edge of C repeats the last row of A, and leaves its sums in `spill` for the caller to finish.
    """
    left = (FLOATS, OFFSETS, types.int64, OFFSETS, types.int64)
    result = (FLOATS, OFFSETS, OFFSETS, FLOATS, types.float32, types.boolean)

    @emitted(types.void(*left, FLOATS, *result, types.boolean, FLOATS))
    def tile(
        builder: Any,
        a: Any,
        a_rows: Any,
        last_row: Any,
        a_columns: Any,
        depth: Any,
        b: Any,
        c: Any,
        c_rows: Any,
        c_columns: Any,
        bias: Any,
        floor: Any,
        accumulate: Any,
        whole: Any,
        spill: Any,
    ) -> None:
        def at(pointer: Any, index: Any) -> Any:
            return builder.gep(pointer, [I64(index) if isinstance(index, int) else index])

        def look_up(pointer: Any, table: Any, index: Any) -> Any:
            return at(pointer, builder.load(at(table, index)))

        starts = [
            look_up(a, a_rows, call(builder, "llvm.smin.i64", I64, I64(i), last_row))
            for i in range(rows)
        ]
        cells = [(i, v) for i in range(rows) for v in range(vectors)]
        slots = {cell: cgutils.alloca_once_value(builder, VECTOR(None)) for cell in cells}
        with cgutils.for_range(builder, depth) as loop:
            column = builder.load(at(a_columns, loop.index))
            b_row = at(b, builder.mul(loop.index, I64(vectors * LANES)))
            right = [emit_load(builder, at(b_row, v * LANES)) for v in range(vectors)]
            for i, start in enumerate(starts):
                scalar = emit_splat(builder, builder.load(at(start, column)))
                for v in range(vectors):
                    terms = scalar, right[v], builder.load(slots[i, v])
                    builder.store(
                        call(builder, f"llvm.fmuladd.{SUFFIX}", VECTOR, *terms), slots[i, v]
                    )

        def finish(add_to_c: bool) -> None:
            floors = emit_splat(builder, floor)
            columns = [look_up(c, c_columns, v) for v in range(vectors)]
            biases = (
                []
                if add_to_c
                else [emit_load(builder, at(bias, v * LANES)) for v in range(vectors)]
            )
            for i in range(rows):
                row = builder.load(at(c_rows, i))
                for v in range(vectors):
                    target = at(columns[v], row)
                    base = emit_load(builder, target) if add_to_c else biases[v]
                    value = builder.fadd(builder.load(slots[i, v]), base)
                    emit_store(builder, target, emit_at_least(builder, value, floors))

        with builder.if_else(whole) as (inside, edge):
            with inside, builder.if_else(accumulate) as (adding, storing):
                with adding:
                    finish(add_to_c=True)
                with storing:
                    finish(add_to_c=False)
            with edge:
                for n, cell in enumerate(cells):
                    emit_store(builder, at(spill, n * LANES), builder.load(slots[cell]))

    return tile
