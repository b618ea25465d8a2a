"""The int8 micro-kernel: one tile of a product, from the processor's dot-product instructions.

A row of the left side is a list of records, one for each block of the depth: the block's values in
words, then its scale, then the integer that its sums start from. The sums of a block are exact.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from oarlock.kernels.cpu.native.lowlevel import F32, FLOATS, I32, I64, INTS, call, emitted
from oarlock.kernels.cpu.native.simd import SUFFIX, VECTOR, emit_load, emit_splat, emit_store
from oarlock.kernels.cpu.native.tile import at, emit_barrier
from oarlock.kernels.cpu.target import (
    BLOCK_WORDS,
    DOT,
    INT8_TILE_ROWS,
    LANES,
    LINE,
    PANEL,
    RECORD,
    WORD,
    DotInstruction,
)

I8, I16 = ir.IntType(8), ir.IntType(16)
_WORDS = ir.VectorType(I32, LANES)
_UNROLLED = 4  # words of the depth
_WORDS_AHEAD = 512  # that a lone row asks memory for
_MULTIPLY_BYTES = {
    4: "llvm.x86.ssse3.pmadd.ub.sw.128",
    8: "llvm.x86.avx2.pmadd.ub.sw",
    16: "llvm.x86.avx512.pmaddubs.w.512",
}
_MULTIPLY_HALVES = {
    4: "llvm.x86.sse2.pmadd.wd",
    8: "llvm.x86.avx2.pmadd.wd",
    16: "llvm.x86.avx512.pmaddw.d.512",
}


def emit_dot(builder: Any, dot: DotInstruction, sums: Any, weights: Any, inputs: Any) -> Any:
    """`sums`, plus the dot product of the bytes of two words in each lane."""
    words = sums.type
    lanes = words.count
    if dot is DotInstruction.VNNI:
        # LLVM 22 takes these operands as bytes, and converts this older form.
        return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * lanes}", words, sums, weights, inputs)
    pair = [builder.bitcast(each, ir.VectorType(I8, WORD * lanes)) for each in (weights, inputs)]
    if dot is DotInstruction.NEON:
        return call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", words, sums, *pair)
    if dot is DotInstruction.PAIRS:
        halves = call(builder, _MULTIPLY_BYTES[lanes], ir.VectorType(I16, 2 * lanes), *pair)
        ones = halves.type([1] * 2 * lanes)
        return builder.add(sums, call(builder, _MULTIPLY_HALVES[lanes], words, halves, ones))
    products = builder.mul(*(builder.sext(each, ir.VectorType(I16, WORD * lanes)) for each in pair))
    halves = builder.add(*_even_and_odd(builder, products))
    even, odd = (builder.sext(each, words) for each in _even_and_odd(builder, halves))
    return builder.add(sums, builder.add(even, odd))


def _even_and_odd(builder: Any, vector: Any) -> list[Any]:
    count = vector.type.count
    order = ir.VectorType(I32, count // 2)
    return [builder.shuffle_vector(vector, vector, order([*range(n, count, 2)])) for n in (0, 1)]


def _emit_block(builder: Any, records: list[Any], panel: Any) -> list[list[Any]]:
    """The integer sums of one block, by row and vector."""
    vectors = range(PANEL // LANES)
    slots = []
    for record in records:
        start = emit_splat(builder, builder.load(at(builder, record, BLOCK_WORDS + 1)))
        slots.append([cgutils.alloca_once_value(builder, start) for _ in vectors])
    with cgutils.for_range(builder, I64(BLOCK_WORDS // _UNROLLED)) as loop:
        for offset in range(_UNROLLED):
            k = builder.add(builder.mul(loop.index, I64(_UNROLLED)), I64(offset))
            line = at(builder, panel, builder.mul(k, I64(PANEL)))
            weights = [emit_load(builder, at(builder, line, v * LANES), _WORDS) for v in vectors]
            for start in range(0, PANEL if len(records) == 1 else 0, LINE):
                ahead = builder.bitcast(at(builder, line, _WORDS_AHEAD + start), F32.as_pointer())
                call(builder, "llvm.prefetch.p0", ir.VoidType(), ahead, I32(0), I32(3), I32(1))
            for record, row in zip(records, slots, strict=True):
                inputs = emit_splat(builder, builder.load(at(builder, record, k)))
                for own, slot in zip(weights, row, strict=True):
                    total = emit_dot(builder, DOT, builder.load(slot), own, inputs)
                    builder.store(_emit_pinned(builder, total), slot)
    return [[builder.load(slot) for slot in row] for row in slots]


def _emit_pinned(builder: Any, value: Any) -> Any:
    """Stops LLVM from regrouping integer sums into trees, which need more registers than exist."""
    if DOT is not DotInstruction.PAIRS:
        return value
    signature = ir.FunctionType(value.type, [value.type])
    return builder.asm(signature, "", "=v,0", [value], side_effect=True)


def _emit_tile(builder: Any, height: int, a: Any, blocks: Any, panel: Any, sums: Any) -> None:
    for place in range(0, height * PANEL, LANES):
        emit_store(builder, at(builder, sums, place), VECTOR(None))
    rows = [at(builder, a, builder.mul(blocks, I64(i * RECORD))) for i in range(height)]
    with cgutils.for_range(builder, blocks) as loop:
        records = [at(builder, row, builder.mul(loop.index, I64(RECORD))) for row in rows]
        block = at(builder, panel, builder.mul(loop.index, I64(BLOCK_WORDS * PANEL)))
        exact = _emit_block(builder, records, block)
        emit_barrier(builder)  # the float sums stay in memory, as the registers are full
        for i, (record, row) in enumerate(zip(records, exact, strict=True)):
            scale = builder.bitcast(builder.load(at(builder, record, BLOCK_WORDS)), F32)
            for v, value in enumerate(row):
                place = at(builder, sums, i * PANEL + v * LANES)
                terms = builder.sitofp(value, VECTOR), emit_splat(builder, scale)
                total = call(
                    builder, f"llvm.fmuladd.{SUFFIX}", VECTOR, *terms, emit_load(builder, place)
                )
                emit_store(builder, place, total)


@emitted(types.void(types.int64, INTS, types.int64, INTS, FLOATS))
def int8_tile(builder: Any, height: Any, a: Any, blocks: Any, panel: Any, sums: Any) -> None:
    """Sets `sums`, [height, PANEL], to the product of so many rows of records with a panel."""
    for rows in range(1, INT8_TILE_ROWS + 1):
        with builder.if_then(builder.icmp_signed("==", height, I64(rows))):
            _emit_tile(builder, rows, a, blocks, panel, sums)
