"""The micro-kernel: one tile of a matrix product, summed in registers.

    C[c_rows[i] + c_columns[v] + lane] (+)= sum_k A[a_rows[i] + a_columns[k]] * B[k, v, lane]

The offset tables are what lets one kernel serve convolutions too, with no im2col buffer. It is
emitted as LLVM code because its loops over rows and vectors must be unrolled.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils, types

from oarlock.kernels.cpu.native.lowlevel import F32, FLOATS, I32, I64, OFFSETS, call, emitted
from oarlock.kernels.cpu.native.simd import (
    SUFFIX,
    VECTOR,
    emit_at_least,
    emit_first_lanes,
    emit_load,
    emit_masked_load,
    emit_masked_store,
    emit_splat,
    emit_store,
)
from oarlock.kernels.cpu.target import HAS_MASKED_STORES, LANES, TILE_HEIGHTS

STEPS_PER_PREFETCH = 4  # along the depth, which take about as long as memory needs for a line
_WIDEST = max(TILE_HEIGHTS)
TILE_ROWS = TILE_HEIGHTS[_WIDEST][-1]  # of the full tile, which does nearly all the work
_LARGEST_TILE = max(heights[-1] * vectors for vectors, heights in TILE_HEIGHTS.items())


class _Result(NamedTuple):
    c: Any
    c_rows: Any
    c_columns: Any
    bias: Any
    floor: Any
    accumulate: Any


@emitted(FLOATS())
def new_spill(builder: Any) -> Any:
    """Room on the stack for the sums of one tile."""
    return builder.bitcast(
        cgutils.alloca_once(builder, VECTOR, size=_LARGEST_TILE), F32.as_pointer()
    )


def at(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.gep(pointer, [I64(index) if isinstance(index, int) else index])


def emit_barrier(builder: Any) -> None:
    """Stops LLVM from loading all the rows' values first, and spilling sums to make room."""
    builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)


def _emit_sums(
    builder: Any,
    starts: Sequence[Any],
    a_columns: Any,
    depth: Any,
    b: Any,
    vectors: int,
    ahead: Any,
) -> list[list[Any]]:
    """The sums by row and vector. `starts` point to the rows of A. `ahead` may be None."""
    slots = [
        [cgutils.alloca_once_value(builder, VECTOR(None)) for _ in range(vectors)] for _ in starts
    ]

    def step(k: Any) -> None:
        b_row = at(builder, b, builder.mul(k, I64(vectors * LANES)))
        right = [emit_load(builder, at(builder, b_row, v * LANES)) for v in range(vectors)]
        column = builder.load(at(builder, a_columns, k))
        for start, row in zip(starts, slots, strict=True):
            scalar = emit_splat(builder, builder.load(at(builder, start, column)))
            for weights, slot in zip(right, row, strict=True):
                terms = scalar, weights, builder.load(slot)
                builder.store(call(builder, f"llvm.fmuladd.{SUFFIX}", VECTOR, *terms), slot)
            if vectors == 1:
                emit_barrier(builder)

    done = I64(0)
    if ahead:
        lines, count = ahead
        with cgutils.for_range(builder, count) as loop:
            line = builder.inttoptr(builder.load(at(builder, lines, loop.index)), F32.as_pointer())
            call(builder, "llvm.prefetch.p0", ir.VoidType(), line, I32(0), I32(2), I32(1))
            first = builder.mul(loop.index, I64(STEPS_PER_PREFETCH))
            for k in range(STEPS_PER_PREFETCH):
                step(builder.add(first, I64(k)))
        done = builder.mul(count, I64(STEPS_PER_PREFETCH))
    with cgutils.for_range(builder, depth, start=done) as loop:
        step(loop.index)
    return [[builder.load(slot) for slot in row] for row in slots]


def _emit_finish(builder: Any, sums: list[list[Any]], rows: Any, last: Any, out: _Result) -> None:
    """`last` is the count of lanes that are wanted of the last vector."""
    floors = emit_splat(builder, out.floor)
    lanes = emit_first_lanes(builder, last)
    vectors = range(len(sums[0]))
    columns = [at(builder, out.c, builder.load(at(builder, out.c_columns, v))) for v in vectors]
    # The sums are added to C or to the bias. Choosing the address keeps it to one copy of the code.
    bases = [
        builder.select(out.accumulate, columns[v], at(builder, out.bias, v * LANES))
        for v in vectors
    ]
    for i, row in enumerate(sums):
        with builder.if_then(builder.icmp_signed("<", I64(i), rows), likely=True):
            offset = builder.load(at(builder, out.c_rows, i))
            base_offset = builder.select(out.accumulate, offset, I64(0))
            for v in vectors:
                base = at(builder, bases[v], base_offset)
                target = at(builder, columns[v], offset)
                if HAS_MASKED_STORES and v == vectors[-1]:
                    value = builder.fadd(row[v], emit_masked_load(builder, base, lanes))
                    emit_masked_store(builder, target, emit_at_least(builder, value, floors), lanes)
                else:
                    value = builder.fadd(row[v], emit_load(builder, base))
                    emit_store(builder, target, emit_at_least(builder, value, floors))


def _emit_tile(
    builder: Any,
    shape: tuple[int, int],
    left: Sequence[Any],
    right: Sequence[Any],
    out: _Result,
    ahead: Any,
) -> None:
    a, a_rows, rows, a_columns, depth = left
    b, columns, spill = right
    height, vectors = shape
    last_row = builder.sub(rows, I64(1))  # a tile that is too tall repeats it
    starts = [call(builder, "llvm.smin.i64", I64, I64(i), last_row) for i in range(height)]
    starts = [at(builder, a, builder.load(at(builder, a_rows, i))) for i in starts]
    sums = _emit_sums(builder, starts, a_columns, depth, b, vectors, ahead)
    last = builder.sub(columns, I64((vectors - 1) * LANES))
    if HAS_MASKED_STORES:
        _emit_finish(builder, sums, rows, last, out)
        return
    with builder.if_else(builder.icmp_signed(">=", last, I64(LANES))) as (whole, edge):
        with whole:
            _emit_finish(builder, sums, rows, last, out)
        with edge:
            for n, value in enumerate(value for row in sums for value in row):
                emit_store(builder, at(builder, spill, n * LANES), value)


_LEFT = types.Tuple((FLOATS, OFFSETS, types.int64, OFFSETS, types.int64))
_RIGHT = types.Tuple((FLOATS, types.int64, FLOATS))
_AHEAD = types.Tuple((OFFSETS, types.int64))
_RESULT = types.Tuple((FLOATS, OFFSETS, OFFSETS, FLOATS, types.float32, types.boolean))


@emitted(types.int64(types.int64, _LEFT, _RIGHT, _RESULT, _AHEAD))
def tile(builder: Any, vectors: Any, left: Any, right: Any, result: Any, ahead: Any) -> Any:
    """Computes the next tile of a panel that is `vectors` wide, and returns its height.

    left is (a, a_rows, rows left, a_columns, depth), right is (b, columns, spill), and result is
    as for `multiply`. With no masked stores, a tile whose last vector is not full leaves its sums
    in `spill`, for the caller to finish. ahead is (lines, count): addresses that a full tile
    prefetches as it goes, at most one for every STEPS_PER_PREFETCH of the depth.
    """
    left, right, result = (cgutils.unpack_tuple(builder, each) for each in (left, right, result))
    ahead = cgutils.unpack_tuple(builder, ahead)
    done = builder.append_basic_block()
    with builder.goto_block(done):
        taken = builder.phi(I64)
    shapes = [(height, n) for n, heights in TILE_HEIGHTS.items() for height in heights]
    for height, n in shapes:
        fits = builder.icmp_signed("==", vectors, I64(n))
        if height != TILE_HEIGHTS[n][-1]:
            fits = builder.and_(fits, builder.icmp_signed("<=", left[2], I64(height)))
        with builder.if_then(fits):
            own_ahead = ahead if (height, n) == (TILE_ROWS, _WIDEST) else None
            _emit_tile(builder, (height, n), left, right, _Result(*result), own_ahead)
            taken.add_incoming(I64(height), builder.block)
            builder.branch(done)
    builder.unreachable()
    builder.position_at_end(done)
    return taken
