"""Finds a kernel's machine code in the cache, or has it compiled, and loads it.

numba's own cache is not used. It misses a changed helper in another file, fails on a damaged or
unwritable cache, and needs numba imported, which is most of a short command's time.
"""

from __future__ import annotations

import functools
import json
import threading
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm

from oarlock.kernels import cache
from oarlock.kernels.cpu import target
from oarlock.system import windows
from oarlock.system.files import cache_root

_lock = threading.Lock()


class Kernel(NamedTuple):
    """A compiled kernel, loaded in this process."""

    address: int
    parameters: dict[str, str]  # name -> annotation, in order


@functools.cache
def load(name: str) -> Kernel:
    """The kernel `module.function` of the native package."""
    with _lock:  # two threads may both miss the outer cache
        return _load(name)


@functools.cache
def _load(name: str) -> Kernel:
    symbol = "oarlock_" + name.replace(".", "_")
    path = cache_folder() / f"{name}.kernel"
    parameters, code = cache.cached(path, "processor", lambda: _compile(name, symbol))
    engine = _engine()
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return Kernel(engine.get_function_address(symbol), json.loads(parameters))


@functools.cache
def cache_folder() -> Path:
    """A folder of its own for each version of the kernels' source and each kind of processor."""
    key = cache.key_for(
        f"{llvmlite.__version__} {llvm.get_process_triple()} "
        f"{target.CPU_NAME} {target.CPU_FEATURES} {target.LANES}"
    )
    return cache_root() / f"kernels-{key}"


def _compile(name: str, symbol: str) -> tuple[str, bytes]:
    from oarlock.kernels.cpu.native.compiler import compile_kernel

    parameters, code = compile_kernel(name, symbol, _machine())
    return json.dumps(parameters), code


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=target.CPU_NAME, features=target.CPU_FEATURES, opt=3, jit=True
    )


@functools.cache
def _engine() -> Any:
    if windows.IS_WINDOWS:  # or a process that has imported numba would get other last digits
        for name, address in windows.logarithms().items():
            llvm.add_symbol(name, address)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
    # Workers may still be spinning in this code while the interpreter shuts down.
    engine._dispose = lambda: None
    return engine
