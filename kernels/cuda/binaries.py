"""Finds a kernel's machine code in the cache, or has it compiled."""

from __future__ import annotations

import functools
import importlib.metadata
from typing import Any, NamedTuple

from oarlock.errors import Error
from oarlock.kernels import cache
from oarlock.kernels.cuda.native import compiler
from oarlock.system.files import cache_root


class Binary(NamedTuple):
    """A compiled kernel: the name of its entry point, and its machine code."""

    entry: str
    cubin: bytes


def binary_of(kernel: Any, capability: int) -> Binary:
    name = f"{kernel.py_func.__module__.rpartition('.')[2]}.{kernel.py_func.__name__}"
    path = cache_root() / f"cuda-{_source_key()}-sm{capability}" / f"{name}.kernel"
    return Binary(*cache.cached(path, "GPU", lambda: _compile(name, kernel, capability)))


@functools.cache
def _source_key() -> str:
    return cache.key_for(f"{importlib.metadata.version('numba-cuda')} {compiler.linker_version()}")


def _compile(name: str, kernel: Any, capability: int) -> tuple[str, bytes]:
    try:
        ptx = compiler.to_ptx(kernel, capability)
        return compiler.entry_name(ptx), compiler.to_cubin(ptx, capability)
    except compiler.FAILURES as error:
        raise Error(
            f"cannot compile {name} for this GPU (sm_{capability}): {str(error).strip()}\n"
            'Update the compiler: pip install --upgrade "oarlock[cuda]"'
        ) from None
