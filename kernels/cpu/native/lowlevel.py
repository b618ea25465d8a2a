"""Raw pointers for numba, and the shorthand with which this package emits LLVM code."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, type_callable

from oarlock.kernels.cpu.native.pipelines import HelperCompiler

# The compiler reads these names from a kernel's annotations.
Floats: TypeAlias = Any  # float32 *
Ints: TypeAlias = Any  # int32 *
Offsets: TypeAlias = Any  # int64 *
Routine: TypeAlias = int  # the address of a function that is compiled once, for many kernels

I32, I64, F32 = ir.IntType(32), ir.IntType(64), ir.FloatType()
FLOATS, INTS, OFFSETS = map(types.CPointer, (types.float32, types.int32, types.int64))
PARAMETERS = {
    "Floats": FLOATS,
    "Ints": INTS,
    "Offsets": OFFSETS,
    "Routine": types.int64,
    "int": types.int64,
    "float": types.float64,
}
OPTIONS = {"error_model": "numpy", "_nrt": False}  # no division checks, no reference counts

Function = TypeVar("Function", bound=Callable[..., Any])


def helper(function: Function) -> Function:
    """Compiles a function that only kernels call, and that is inlined into them."""
    compile_ = numba.njit(
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        forceinline=True,
        pipeline_class=HelperCompiler,
        **OPTIONS,
    )
    return cast(Function, compile_(function))


def emitted(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turns `emit(builder, *llvm_values)` into a function that kernels can call."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            result = emit(builder, *arguments)
            return context.get_dummy_value() if result is None else result

        def resolve(*_: Any, **__: Any) -> Any:
            return signature, generate

        # numba binds arguments by the signature that it is shown.
        resolve.__signature__ = inspect.signature(emit)  # type: ignore[attr-defined]
        resolve.__name__ = emit.__name__
        return intrinsic(resolve)

    return decorate


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Calls one of LLVM's own intrinsics."""
    function_type = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, arguments)


def caller_of(routine: Callable[..., None]) -> Any:
    """The function that takes a routine's address and its arguments, and calls it."""
    kinds = [PARAMETERS[kind] for key, kind in routine.__annotations__.items() if key != "return"]

    def emit(builder: Any, address: Any, *arguments: Any) -> None:
        function_type = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
        builder.call(builder.inttoptr(address, function_type.as_pointer()), arguments)

    names = "builder", "address", *inspect.signature(routine).parameters
    emit.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    )
    return emitted(types.void(types.int64, *kinds))(emit)


@emitted(OFFSETS(types.int64))
def words_at(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, I64.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def block_of(_: Any, arguments: Any) -> Any:
    """The address of a tuple of pointers and int64 on the stack: the arguments of a kernel."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once_value(builder, values[0]), I64)

    return types.int64(arguments), generate


def _type_pointer_sum(_: Any) -> Any:
    def typer(pointer: Any, count: Any) -> Any:
        if isinstance(pointer, types.CPointer) and isinstance(count, types.Integer):
            return pointer
        return None

    return typer


def _advance(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    count = context.cast(builder, arguments[1], signature.args[1], types.int64)
    return builder.gep(arguments[0], [count])


type_callable(operator.add)(_type_pointer_sum)
lower_builtin(operator.add, types.CPointer, types.Integer)(_advance)


@helper
def share(count: int, part: int, parts: int) -> tuple[int, int]:
    """The start and stop of one of `parts` even shares of `count`."""
    return count * part // parts, count * (part + 1) // parts
