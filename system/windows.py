"""What Python's own library cannot ask of Windows."""

from __future__ import annotations

import ctypes
import functools
import os
from typing import Any

IS_WINDOWS = os.name == "nt"


class _MemoryStatus(ctypes.Structure):
    """MEMORYSTATUSEX."""

    _fields_ = (
        ("length", ctypes.c_uint32),
        ("load", ctypes.c_uint32),
        ("installed", ctypes.c_uint64),
        ("others", ctypes.c_uint64 * 6),
    )


@functools.cache
def _kernel32() -> Any:
    return vars(ctypes)["WinDLL"]("kernel32")


def _handle(descriptor: int) -> ctypes.c_void_p:
    import msvcrt

    return ctypes.c_void_p(vars(msvcrt)["get_osfhandle"](descriptor))


def installed_memory() -> int:
    """In bytes; 0 if Windows does not say."""
    status = _MemoryStatus(length=ctypes.sizeof(_MemoryStatus))
    _kernel32().GlobalMemoryStatusEx(ctypes.pointer(status))
    return int(status.installed)


def bound_cores() -> frozenset[int]:
    """The numbers of the cores that the process may run on."""
    this_process = ctypes.c_void_p(-1)
    own, whole = ctypes.c_size_t(), ctypes.c_size_t()
    _kernel32().GetProcessAffinityMask(this_process, ctypes.pointer(own), ctypes.pointer(whole))
    if own.value == whole.value:  # it is not bound, and a mask has room for only 64 cores
        return frozenset(range(os.cpu_count() or 1))
    return frozenset(core for core in range(own.value.bit_length()) if own.value >> core & 1)


def yield_function() -> Any:
    """The system call that offers this core to another thread."""
    return _kernel32().SwitchToThread


def is_pipe_empty(descriptor: int) -> bool:
    """Whether reading it would wait. At the pipe's end it would not."""
    waiting = ctypes.c_uint32()
    peek = _kernel32().PeekNamedPipe
    is_open = peek(_handle(descriptor), None, 0, None, ctypes.pointer(waiting), None)
    return bool(is_open) and not waiting.value
