"""The largest value of a row, and where it is."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba.core import types

from oarlock.kernels.cpu.native.lowlevel import I32, I64, Floats, call, emitted, helper
from oarlock.kernels.cpu.native.simd import (
    at_least,
    emit_at_least,
    first_lanes,
    load,
    mask,
    splat,
    vector,
    where,
)
from oarlock.kernels.cpu.target import LANES


@emitted(types.float32(vector))
def _largest_lane(builder: Any, value: Any) -> Any:
    half = LANES // 2
    while half:
        swapped = ir.VectorType(I32, LANES)([lane ^ half for lane in range(LANES)])
        value = emit_at_least(builder, value, builder.shuffle_vector(value, value, swapped))
        half //= 2
    return builder.extract_element(value, I32(0))


@emitted(types.int64(mask))
def _first_unset(builder: Any, lanes: Any) -> Any:
    """The first lane that is not set; LANES if all are."""
    bits = builder.zext(builder.bitcast(lanes, ir.IntType(LANES)), I64)
    return call(builder, "llvm.cttz.i64", I64, builder.not_(bits), ir.IntType(1)(0))


@helper
def largest_of(x: Floats, width: int) -> float:
    """The largest value of a row; any of its values, if one is a NaN."""
    largest = splat(x[0])
    whole = width & -LANES
    for j in range(0, whole, LANES):
        largest = at_least(largest, load(x + j, LANES))
    if whole < width:
        last = where(first_lanes(width - whole), load(x + whole, width - whole), largest)
        largest = at_least(largest, last)
    result: float = _largest_lane(largest)
    return result


@helper
def place_of(largest: float, x: Floats, width: int) -> int:
    """The first place in the row that holds its largest value, or a NaN."""
    for j in range(0, width, LANES):
        lane: int = _first_unset(splat(largest) > load(x + j, width - j))
        if lane < LANES:
            return j + lane
    return 0
