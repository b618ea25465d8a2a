"""Kernels on int8 weights: quantizing the rows that meet them, their product, and look-ups."""

from __future__ import annotations

import math
from typing import Any

from llvmlite import ir
from numba.core import types

from oarlock.kernels.cpu.native.int8_tile import I8, int8_tile
from oarlock.kernels.cpu.native.lowlevel import (
    F32,
    FLOATS,
    I32,
    INTS,
    Floats,
    Ints,
    call,
    emitted,
    share,
)
from oarlock.kernels.cpu.native.simd import (
    SUFFIX,
    VECTOR,
    at_least,
    copy,
    emit_at_least,
    emit_load,
    emit_splat,
    emit_store,
    fill_zeros,
    load,
    splat,
    store,
)
from oarlock.kernels.cpu.native.tile import at
from oarlock.kernels.cpu.target import BLOCK_WORDS, DOT, INT8_TILE_ROWS, LANES, PANEL, RECORD, WORD
from oarlock.kernels.weights import BLOCK, LARGEST_INPUT

_WEIGHT_OFFSET = 128 if DOT.has_unsigned_weights else 0
_ROTATION_GAIN = math.sqrt(BLOCK)
_WORDS = ir.VectorType(I32, LANES)
_ROUNDING = 1.5 * 2**23  # added to a float, it leaves the nearest integer in the low bits
_WORDS_IN_CACHE = 32_768


def _emit_rotation(builder: Any, vectors: list[Any]) -> list[Any]:
    """The fast Hadamard transform of a block: `weights.rotated`, times _ROTATION_GAIN."""
    for half in (1 << stage for stage in range(int(math.log2(LANES)))):
        order = _WORDS([lane ^ half for lane in range(LANES)])
        signs = VECTOR([-1.0 if lane & half else 1.0 for lane in range(LANES)])
        partners = [builder.shuffle_vector(each, each, order) for each in vectors]
        vectors = [
            call(builder, f"llvm.fmuladd.{SUFFIX}", VECTOR, each, signs, partner)
            for each, partner in zip(vectors, partners, strict=True)
        ]
    for half in (1 << stage for stage in range(int(math.log2(len(vectors))))):
        vectors = [
            (builder.fsub if i & half else builder.fadd)(vectors[i & ~half], vectors[i | half])
            for i in range(len(vectors))
        ]
    return vectors


def _emit_reduction(builder: Any, vectors: list[Any], combine: Any) -> Any:
    """All the lanes of all the vectors combined, in every lane."""
    while len(vectors) > 1:
        vectors = list(map(combine, vectors[::2], vectors[1::2]))
    (value,) = vectors
    for half in (1 << stage for stage in range(int(math.log2(LANES)))):
        order = _WORDS([lane ^ half for lane in range(LANES)])
        value = combine(value, builder.shuffle_vector(value, value, order))
    return value


@emitted(types.void(FLOATS, INTS))
def _quantize_block(builder: Any, x: Any, record: Any) -> None:
    """A NaN or an infinity reaches every rotated value, and so the scale."""
    vectors = [emit_load(builder, at(builder, x, i)) for i in range(0, BLOCK, LANES)]
    vectors = _emit_rotation(builder, vectors)
    sizes = [call(builder, f"llvm.fabs.{SUFFIX}", VECTOR, each) for each in vectors]
    largest = _emit_reduction(builder, sizes, lambda a, b: emit_at_least(builder, a, b))
    divisor = emit_at_least(builder, largest, emit_splat(builder, F32(2.0**-100)))
    factor = builder.fdiv(emit_splat(builder, F32(LARGEST_INPUT)), divisor)
    rounding = emit_splat(builder, F32(_ROUNDING))
    whole = []
    for each in vectors:
        bits = builder.bitcast(builder.fadd(builder.fmul(each, factor), rounding), _WORDS)
        whole.append(builder.sub(bits, builder.bitcast(rounding, _WORDS)))
    for i, each in enumerate(whole):
        narrow = builder.trunc(each, ir.VectorType(I8, LANES))
        emit_store(builder, at(builder, record, i * LANES // WORD), narrow)
    scale = builder.extract_element(largest, I32(0))
    scale = builder.fmul(scale, F32(1 / (LARGEST_INPUT * _ROTATION_GAIN)))
    builder.store(builder.bitcast(scale, I32), at(builder, record, BLOCK_WORDS))
    total = builder.extract_element(_emit_reduction(builder, whole, builder.add), I32(0))
    builder.store(builder.mul(total, I32(-_WEIGHT_OFFSET)), at(builder, record, BLOCK_WORDS + 1))


@emitted(types.void(INTS, types.float32, FLOATS))
def _restore_block(builder: Any, words: Any, scale: Any, y: Any) -> None:
    """One block of a channel as floats. Its words are a panel's width apart."""
    vectors = []
    for start in range(0, BLOCK_WORDS, LANES // WORD):
        gathered = ir.VectorType(I32, LANES // WORD)(None)
        for i in range(LANES // WORD):
            word = builder.load(at(builder, words, (start + i) * PANEL))
            gathered = builder.insert_element(gathered, word, I32(i))
        narrow = builder.bitcast(gathered, ir.VectorType(I8, LANES))
        narrow = builder.xor(narrow, narrow.type([-_WEIGHT_OFFSET] * LANES))
        vectors.append(builder.sitofp(narrow, VECTOR))
    scales = emit_splat(builder, builder.fmul(scale, F32(1 / _ROTATION_GAIN)))
    for i, each in enumerate(_emit_rotation(builder, vectors)):
        emit_store(builder, at(builder, y, i * LANES), builder.fmul(each, scales))


def quantize(
    task: int, tasks: int, scratch: Floats, x: Floats, rows: int, depth: int, records: Ints
) -> None:
    """Writes the records of each row of x. Scratch holds a block."""
    start, stop = share(rows, task, tasks)
    blocks = (depth + BLOCK - 1) // BLOCK
    for i in range(start, stop):
        for block in range(blocks):
            source = x + (i * depth + block * BLOCK)
            count = depth - block * BLOCK
            if count < BLOCK:
                fill_zeros(scratch, BLOCK)
                copy(source, scratch, count)
                source = scratch
            _quantize_block(source, records + (i * blocks + block) * RECORD)


def product(
    task: int,
    tasks: int,
    scratch: Floats,
    records: Ints,
    blocks: int,
    words: Ints,
    scales: Floats,
    bias: Floats,
    floor: float,
    accumulate: int,
    c: Floats,
    rows: int,
    columns: int,
    column_parts: int,
) -> None:
    """C = A @ B + (C if accumulate else bias). Scratch holds a tile.

    Some panels stay in the L2 cache while all the rows go past them.
    """
    start, stop = share(rows, task // column_parts, tasks // column_parts)
    first, last = share((columns + PANEL - 1) // PANEL, task % column_parts, column_parts)
    together = max(1, _WORDS_IN_CACHE // (blocks * BLOCK_WORDS * PANEL))
    for left in range(first, last, together):
        for i in range(start, stop, INT8_TILE_ROWS):
            height = min(INT8_TILE_ROWS, stop - i)
            for n in range(left * PANEL, min(left + together, last) * PANEL, PANEL):
                panel = words + n * blocks * BLOCK_WORDS
                int8_tile(height, records + i * blocks * RECORD, blocks, panel, scratch)
                for j in range(n, min(n + PANEL, columns), LANES):
                    count = columns - j
                    scale = load(scales + j, count)
                    offset = load(bias + j, count)
                    for row in range(height):
                        target = c + ((i + row) * columns + j)
                        base = load(target, count) if accumulate else offset
                        value = load(scratch + (row * PANEL + j - n), LANES) * scale + base
                        store(target, at_least(value, splat(floor)), count)


def look_up(
    task: int,
    tasks: int,
    scratch: Floats,
    words: Ints,
    scales: Floats,
    ids: Ints,
    count: int,
    width: int,
    y: Floats,
) -> None:
    """y = the channels with these ids. Scratch holds a block."""
    start, stop = share(count, task, tasks)
    blocks = (width + BLOCK - 1) // BLOCK
    for i in range(start, stop):
        lane = ids[i] % PANEL
        channel = words + ((ids[i] - lane) * blocks * BLOCK_WORDS + lane)
        for block in range(blocks):
            _restore_block(channel + block * BLOCK_WORDS * PANEL, scales[ids[i]], scratch)
            copy(scratch, y + (i * width + block * BLOCK), min(BLOCK, width - block * BLOCK))
