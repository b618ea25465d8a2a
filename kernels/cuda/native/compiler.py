"""Turns a kernel into machine code. It needs no GPU and no driver."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from cuda import pathfinder
from cuda.bindings import nvjitlink, nvvm
from numba import cuda, types
from numba.cuda import dispatcher
from numba.cuda.core.compiler_lock import global_compiler_lock
from numba.cuda.cudadrv.error import NvvmError, NvvmSupportError

from oarlock.kernels.cuda.native.arguments import Axis, kinds_of
from oarlock.kernels.cuda.native.blocks import MOST_THREADS

# A library is missing, or it does not know the GPU.
FAILURES = (
    pathfinder.DynamicLibNotFoundError,
    nvvm.nvvmError,
    nvjitlink.nvJitLinkError,
    NvvmError,
    NvvmSupportError,
)
_TYPES = {
    "Floats": types.CPointer(types.float32),
    "Ints": types.CPointer(types.int32),
    "Words": types.CPointer(types.int32),
    "Axis": types.NamedUniTuple(types.int64, len(Axis._fields), Axis),
    "int": types.int64,
    "float": types.float32,
}


@contextmanager
def _targeting(version: tuple[int, int]) -> Iterator[None]:
    """numba takes the target of a device function from its own current GPU, which it would open."""
    with global_compiler_lock:
        usual = dispatcher.get_current_device
        dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=version)
        try:
            yield
        finally:
            dispatcher.get_current_device = usual


def to_ptx(kernel: Any, capability: int) -> str:
    """`capability` is 90 for sm_90."""
    signature = tuple(_TYPES[kind] for kind in kinds_of(kernel))
    version = divmod(capability, 10)
    with _targeting(version):
        ptx, _ = cuda.compile_ptx(kernel.py_func, signature, cc=version, launch_bounds=MOST_THREADS)
    return str(ptx)


def entry_name(ptx: str) -> str:
    (name,) = re.findall(r"\.entry\s+([\w$]+)", ptx)
    return str(name)


def linker_version() -> str:
    """The version of the linker.

    Its machine code may need a driver as new as it is.
    """
    try:
        return str(nvjitlink.version())
    except FAILURES:  # compiling will say so
        return ""


def to_cubin(ptx: str, capability: int) -> bytes:
    """A driver could do this itself, but it refuses PTX from a compiler that is newer than it."""
    text = ptx.encode()
    linker = nvjitlink.create(1, [f"-arch=sm_{capability}"])
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, text, len(text), "kernel")
        nvjitlink.complete(linker)
        cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, cubin)
    finally:
        nvjitlink.destroy(linker)
    return bytes(cubin)
