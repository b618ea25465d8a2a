"""A vector of LANES float32 values for numba, so that kernels stay plain Python.

Vectors take + - * / and >, with each other or with a number. LLVM does not vectorise the short
channel loops of a network by itself. No flag here assumes that there are no NaNs.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from oarlock.kernels.cpu.native.lowlevel import (
    F32,
    FLOATS,
    I32,
    I64,
    INTS,
    Floats,
    call,
    emitted,
    helper,
    share,
)
from oarlock.kernels.cpu.target import HAS_MASKED_STORES, LANES, LINE
from oarlock.kernels.reference.rows import HASH_ROUNDS

Vector: TypeAlias = Any

VECTOR, _INTEGERS, _MASK = (ir.VectorType(lane, LANES) for lane in (F32, I32, ir.IntType(1)))
SUFFIX = f"v{LANES}f32"


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, llvm_type: Any) -> None:
        super().__init__(str(llvm_type))
        self.llvm_type = llvm_type


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, lanes.llvm_type)


register_model(_Lanes)(_LanesModel)
vector = _Lanes(VECTOR)
mask = _Lanes(_MASK)


def emit_splat(builder: Any, scalar: Any) -> Any:
    undefined = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    first = builder.insert_element(undefined, scalar, I32(0))
    return builder.shuffle_vector(first, undefined, _INTEGERS(None))


def emit_load(builder: Any, pointer: Any, kind: Any = VECTOR) -> Any:
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=4)


def emit_store(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=4)


def emit_masked_load(builder: Any, pointer: Any, lanes: Any) -> Any:
    arguments = builder.bitcast(pointer, VECTOR.as_pointer()), I32(4), lanes, VECTOR(None)
    return call(builder, f"llvm.masked.load.{SUFFIX}.p0", VECTOR, *arguments)


def emit_masked_store(builder: Any, pointer: Any, value: Any, lanes: Any) -> None:
    arguments = value, builder.bitcast(pointer, VECTOR.as_pointer()), I32(4), lanes
    call(builder, f"llvm.masked.store.{SUFFIX}.p0", ir.VoidType(), *arguments)


def emit_at_least(builder: Any, value: Any, floor: Any) -> Any:
    # In this order the comparison is one instruction on x86, and a NaN value survives it.
    return builder.select(builder.fcmp_ordered(">", floor, value), floor, value)


def _define(operation: Any, result: _Lanes, emit: Callable[[Any, Any, Any], Any]) -> None:
    def typer(a: Any, b: Any) -> Any:
        return result if vector in (a, b) else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = (
            value
            if kind == vector
            else emit_splat(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(arguments, signature.args, strict=True)
        )
        return emit(builder, a, b)

    type_callable(operation)(lambda _: typer)
    for kinds in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(operation, *kinds)(lower)


_FUSE = ("contract",)  # lets a * b + c be one instruction
_define(operator.add, vector, lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_define(operator.sub, vector, lambda builder, a, b: builder.fsub(a, b, flags=_FUSE))
_define(operator.mul, vector, lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
_define(operator.truediv, vector, lambda builder, a, b: builder.fdiv(a, b))
_define(operator.gt, mask, lambda builder, a, b: builder.fcmp_ordered(">", a, b))


@emitted(vector(types.float32))
def splat(builder: Any, number: Any) -> Any:
    return emit_splat(builder, number)


@emitted(mask(types.int64))
def first_lanes(builder: Any, count: Any) -> Any:
    return emit_first_lanes(builder, count)


def emit_first_lanes(builder: Any, count: Any) -> Any:
    counts = emit_splat(builder, builder.trunc(count, I32))
    return builder.icmp_signed("<", _INTEGERS(list(range(LANES))), counts)


@emitted(vector(FLOATS, types.int64))
def load(builder: Any, pointer: Any, count: Any) -> Any:
    """The first `count` floats, or LANES if there are more. Other lanes are 0, and not read."""
    result = cgutils.alloca_once(builder, VECTOR)
    with builder.if_else(builder.icmp_signed(">=", count, I64(LANES))) as (whole, part):
        with whole:
            builder.store(emit_load(builder, pointer), result)
        with part:
            lanes = emit_first_lanes(builder, count)
            builder.store(emit_masked_load(builder, pointer, lanes), result)
    return builder.load(result)


@emitted(types.void(FLOATS, vector, types.int64))
def store(builder: Any, pointer: Any, value: Any, count: Any) -> None:
    """Writes the first `count` lanes (1 or more), or all of them."""
    with builder.if_else(builder.icmp_signed(">=", count, I64(LANES))) as (whole, part):
        with whole:
            emit_store(builder, pointer, value)
        with part:
            if HAS_MASKED_STORES:
                emit_masked_store(builder, pointer, value, emit_first_lanes(builder, count))
            else:
                spilled = builder.bitcast(cgutils.alloca_once(builder, VECTOR), F32.as_pointer())
                emit_store(builder, spilled, value)
                _emit_short_copy(builder, spilled, pointer, count, LANES // 2)


def _emit_short_copy(builder: Any, source: Any, target: Any, count: Any, piece: int) -> None:
    """Copies fewer than 2 * piece floats as two pieces that overlap."""
    if piece == 1:
        builder.store(builder.load(source), target)
        return
    with builder.if_else(builder.icmp_signed(">=", count, I64(piece))) as (enough, fewer):
        with enough:
            for at in (I64(0), builder.sub(count, I64(piece))):
                value = emit_load(builder, builder.gep(source, [at]), ir.VectorType(F32, piece))
                emit_store(builder, builder.gep(target, [at]), value)
        with fewer:
            _emit_short_copy(builder, source, target, count, piece // 2)


@emitted(types.void(FLOATS))
def prefetch(builder: Any, pointer: Any) -> None:
    """Asks for a line in the L2 cache. Any address is allowed."""
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(2), I32(1))


@emitted(vector(mask, vector, vector))
def where(builder: Any, condition: Any, a: Any, b: Any) -> Any:
    return builder.select(condition, a, b)


@emitted(vector(vector, vector))
def at_least(builder: Any, value: Any, floor: Any) -> Any:
    return emit_at_least(builder, value, floor)


@emitted(mask(vector, vector))
def greater_or_nan(builder: Any, value: Any, best: Any) -> Any:
    """Where `value` is greater than `best`, or is NaN."""
    greater = builder.fcmp_ordered(">", value, best)
    return builder.or_(greater, builder.fcmp_unordered("uno", value, value))


@emitted(vector(vector))
def sqrt(builder: Any, value: Any) -> Any:
    return call(builder, f"llvm.sqrt.{SUFFIX}", VECTOR, value)


@emitted(types.float32(vector))
def total(builder: Any, value: Any) -> Any:
    half = LANES // 2
    while half:
        swapped = _INTEGERS([lane ^ half for lane in range(LANES)])
        value = builder.fadd(value, builder.shuffle_vector(value, value, swapped))
        half //= 2
    return builder.extract_element(value, I32(0))


@emitted(vector(vector))
def shift_to_exponent(builder: Any, value: Any) -> Any:
    """Moves the low bits of each lane to where a float keeps its exponent."""
    bits = builder.shl(builder.bitcast(value, _INTEGERS), _INTEGERS([23] * LANES))
    return builder.bitcast(bits, VECTOR)


@emitted(vector(vector))
def exponent_of(builder: Any, value: Any) -> Any:
    """The whole n for which 2^n <= value < 2^(n + 1), as a float."""
    bits = builder.lshr(builder.bitcast(value, _INTEGERS), _INTEGERS([23] * LANES))
    return builder.sitofp(builder.sub(bits, _INTEGERS([127] * LANES)), VECTOR)


@emitted(vector(types.int64))
def splat_bits(builder: Any, integer: Any) -> Any:
    """An int32 in every lane, for `where` and `store` to carry; it is not a number to add to."""
    return builder.bitcast(emit_splat(builder, builder.trunc(integer, I32)), VECTOR)


@emitted(mask(*[types.int64] * 4))
def dropout_mask(builder: Any, position: Any, key0: Any, key1: Any, threshold: Any) -> Any:
    """Where the 31-bit hash of a lane's position reaches `threshold`; see reference/rows.py."""
    position, key0, key1, threshold = (
        emit_splat(builder, builder.trunc(each, I32)) for each in (position, key0, key1, threshold)
    )

    def constant(number: int) -> Any:
        return _INTEGERS([number] * LANES)

    bits = builder.add(builder.add(position, _INTEGERS(list(range(LANES)))), key0)
    for multiplier, shift in HASH_ROUNDS:
        bits = builder.mul(bits, constant(multiplier))
        bits = builder.xor(builder.xor(bits, builder.lshr(bits, constant(shift))), key1)
    return builder.icmp_unsigned(">=", builder.lshr(bits, constant(1)), threshold)


@emitted(types.void(FLOATS, types.int64, FLOATS, types.int64))
def transpose_block(
    builder: Any, source: Any, source_step: Any, target: Any, target_step: Any
) -> None:
    """Transposes LANES rows of LANES floats, by swapping ever smaller blocks in registers."""

    def row(pointer: Any, step: Any, i: int) -> Any:
        return builder.gep(pointer, [builder.mul(step, I64(i))])

    rows = [emit_load(builder, row(source, source_step, i)) for i in range(LANES)]
    half = LANES // 2
    while half:
        upper = [LANES + j - half if j & half else j for j in range(LANES)]
        orders = _INTEGERS(upper), _INTEGERS([j + half for j in upper])
        rows = [
            builder.shuffle_vector(rows[i & ~half], rows[i | half], orders[bool(i & half)])
            for i in range(LANES)
        ]
        half //= 2
    for i, value in enumerate(rows):
        emit_store(builder, row(target, target_step, i), value)


@emitted(FLOATS(INTS))
def as_floats(builder: Any, pointer: Any) -> Any:
    return builder.bitcast(pointer, F32.as_pointer())


@helper
def padded_width(count: int) -> int:
    """`count` floats, rounded up to fill their last vector."""
    return (count + LANES - 1) & -LANES


@helper
def prefetch_part(source: Floats, count: int, part: int, parts: int) -> None:
    """Prefetches one of the even parts of so many floats."""
    start, stop = share(count, part, parts)
    for i in range(start, stop, LINE):
        prefetch(source + i)


@helper
def fill_zeros(target: Floats, count: int) -> None:
    for i in range(0, count, LANES):
        store(target + i, splat(0), count - i)


@helper
def add_scaled(source: Floats, weight: float, target: Floats, count: int) -> None:
    for i in range(0, count, LANES):
        left = count - i
        store(target + i, load(target + i, left) + load(source + i, left) * weight, left)


@helper
def copy(source: Floats, target: Floats, count: int) -> None:
    for i in range(0, count, LANES):
        store(target + i, load(source + i, count - i), count - i)
