"""Compiles a kernel to an object file that needs neither numba nor Python to run."""

from __future__ import annotations

import importlib
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import types

from oarlock.kernels.cpu import arguments as shapes
from oarlock.kernels.cpu.native.lowlevel import OPTIONS, PARAMETERS
from oarlock.kernels.cpu.native.pipelines import KernelCompiler

_LLVM_TYPES = {"Floats": "float*", "Ints": "i32*", "Offsets": "i64*", "float": "double"}
_TYPES = {kind: (each, _LLVM_TYPES.get(kind, "i64")) for kind, each in PARAMETERS.items()}
_TASK_PARAMETERS = ["task", "tasks", "scratch"]
_C_LIBRARY = {"exp", "log", "logf"}


def _types(kind: str) -> tuple[Any, str]:
    """The numba and LLVM types of an annotation."""
    if kind in _TYPES:
        return _TYPES[kind]
    bundle = getattr(shapes, kind)
    count = len(bundle._fields)
    numba_type, llvm_type = _TYPES["Offsets" if bundle is shapes.Schedule else "int"]
    return types.NamedUniTuple(numba_type, count, bundle), f"[{count} x {llvm_type}]"


def _entry_point(symbol: str, target: str, kinds: list[str]) -> str:
    """LLVM code that calls a kernel with the arguments in a block of 8-byte words."""
    fields = [_types(kind)[1] for kind in kinds]
    block = "{" + ", ".join(fields) + "}"
    unpack = "\n".join(f"%a{i} = extractvalue {block} %all, {i}" for i in range(len(fields)))
    arguments = ", ".join(f"{field} %a{i}" for i, field in enumerate(fields))
    return f"""
        declare void @"{target}"(i64, i64, float*, {", ".join(fields)})
        define void @"{symbol}"(i64 %task, i64 %tasks, float* %scratch, {block}* %block) {{
            %all = load {block}, {block}* %block, align 8
            {unpack}
            call void @"{target}"(i64 %task, i64 %tasks, float* %scratch, {arguments})
            ret void
        }}"""


def compile_kernel(name: str, symbol: str, machine: Any) -> tuple[dict[str, str], bytes]:
    """The parameters of `module.function` with their annotations, and its object code.

    A kernel is exported in the one form that the scheduler calls; anything else, as it is.
    """
    module_name, function_name = name.split(".")
    function = getattr(importlib.import_module(f"{__package__}.{module_name}"), function_name)
    kinds = {key: kind for key, kind in function.__annotations__.items() if key != "return"}
    signature = types.void(*(_types(kind)[0] for kind in kinds.values()))
    compiled = numba.cfunc(signature, pipeline_class=KernelCompiler, **OPTIONS)(function)
    module = llvm.parse_assembly(compiled.inspect_llvm())
    if list(kinds)[:3] == _TASK_PARAMETERS:
        kinds = dict(list(kinds.items())[3:])
        entry = llvm.parse_assembly(_entry_point(symbol, compiled.native_name, [*kinds.values()]))
        entry.triple = module.triple
        entry.data_layout = module.data_layout
        module.link_in(entry)
    else:
        module.get_function(compiled.native_name).name = symbol
    for defined in module.functions:
        if not defined.is_declaration and defined.name != symbol:
            defined.linkage = "internal"
    passes = llvm.create_new_module_pass_manager()
    # These drop the wrapper's handling of exceptions, once they see that there can be none.
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(0)))
    needed = {
        f.name for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")
    }
    if needed - _C_LIBRARY:
        raise TypeError(f"kernel {name} may raise or allocate: it needs {needed - _C_LIBRARY}")
    return kinds, machine.emit_object(module)
