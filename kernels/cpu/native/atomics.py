"""What the scheduler needs from the processor: atomics, calls by address, and float modes."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from oarlock.kernels.cpu.native.lowlevel import I32, I64, OFFSETS, emitted
from oarlock.kernels.cpu.target import IS_ARM, IS_X86

_VOID = ir.VoidType()
# The bits of the float control register that turn denormals into zeros.
FLUSH_DENORMALS = 0x8040 if IS_X86 else 1 << 24


def _assembly(builder: Any, text: str, constraints: str, result: Any, *arguments: Any) -> Any:
    function_type = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.asm(function_type, text, constraints, arguments, side_effect=True)


@emitted(types.int64(OFFSETS))
def read(builder: Any, word: Any) -> Any:
    return builder.load_atomic(word, "acquire", 8)


@emitted(types.void(OFFSETS, types.int64))
def publish(builder: Any, word: Any, value: Any) -> None:
    builder.store_atomic(value, word, "release", 8)


@emitted(types.void(OFFSETS, types.int64))
def increase(builder: Any, word: Any, amount: Any) -> None:
    builder.atomic_rmw("add", word, amount, "acq_rel")


@emitted(types.boolean(OFFSETS, types.int64, types.int64))
def exchange(builder: Any, word: Any, expected: Any, value: Any) -> Any:
    """Stores `value` if the word holds `expected`, and says whether it did."""
    return builder.extract_value(builder.cmpxchg(word, expected, value, "acq_rel", "acquire"), 1)


@emitted(types.void())
def pause(builder: Any) -> None:
    if IS_X86 or IS_ARM:
        _assembly(builder, "pause" if IS_X86 else "isb", "", _VOID)


@emitted(types.void(*[types.int64] * 5))
def call_kernel(
    builder: Any, address: Any, task: Any, tasks: Any, scratch: Any, block: Any
) -> None:
    kernel = builder.inttoptr(address, ir.FunctionType(_VOID, [I64] * 4).as_pointer())
    builder.call(kernel, [task, tasks, scratch, block])


@emitted(types.void(types.int64))
def call_plain(builder: Any, address: Any) -> None:
    builder.call(builder.inttoptr(address, ir.FunctionType(I32, []).as_pointer()), [])


@emitted(types.int64())
def float_mode(builder: Any) -> Any:
    if IS_X86:
        slot = cgutils.alloca_once(builder, I32)
        _assembly(builder, "stmxcsr ($0)", "r,~{memory}", _VOID, slot)
        return builder.zext(builder.load(slot), I64)
    return _assembly(builder, "mrs $0, fpcr", "=r", I64) if IS_ARM else I64(0)


@emitted(types.void(types.int64))
def set_float_mode(builder: Any, mode: Any) -> None:
    if IS_X86:
        slot = cgutils.alloca_once_value(builder, builder.trunc(mode, I32))
        _assembly(builder, "ldmxcsr ($0)", "r,~{memory}", _VOID, slot)
    elif IS_ARM:
        _assembly(builder, "msr fpcr, $0", "r", _VOID, mode)
