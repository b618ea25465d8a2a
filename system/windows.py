"""What Python's own library cannot ask of Windows."""

from __future__ import annotations

import ctypes
import functools
import os
from typing import Any

IS_WINDOWS = os.name == "nt"
_CORE = 0  # RelationProcessorCore
_MOST_PARTS = 1024  # Windows tells of at most 64 cores, each with a few caches


class _MemoryStatus(ctypes.Structure):
    """MEMORYSTATUSEX."""

    _fields_ = (
        ("length", ctypes.c_uint32),
        ("load", ctypes.c_uint32),
        ("installed", ctypes.c_uint64),
        ("others", ctypes.c_uint64 * 6),
    )


class _ProcessorPart(ctypes.Structure):
    """SYSTEM_LOGICAL_PROCESSOR_INFORMATION: a core, a cache or the like, and its threads' mask."""

    _fields_ = (
        ("threads", ctypes.c_size_t),
        ("kind", ctypes.c_int),
        ("others", ctypes.c_uint64 * 2),
    )


@functools.cache
def _library(name: str) -> Any:
    return vars(ctypes)["WinDLL"](name)


def _kernel32() -> Any:
    return _library("kernel32")


def _handle(descriptor: int) -> ctypes.c_void_p:
    import msvcrt

    return ctypes.c_void_p(vars(msvcrt)["get_osfhandle"](descriptor))


def installed_memory() -> int:
    """In bytes; 0 if Windows does not say."""
    status = _MemoryStatus(length=ctypes.sizeof(_MemoryStatus))
    _kernel32().GlobalMemoryStatusEx(ctypes.pointer(status))
    return int(status.installed)


def bound_cores() -> frozenset[int]:
    """The cores that the process may run on, each by the number of its last hardware thread."""
    this_process = ctypes.c_void_p(-1)
    own, whole = ctypes.c_size_t(), ctypes.c_size_t()
    _kernel32().GetProcessAffinityMask(this_process, ctypes.pointer(own), ctypes.pointer(whole))
    parts = (_ProcessorPart * _MOST_PARTS)()
    size = ctypes.c_uint32(ctypes.sizeof(parts))
    _kernel32().GetLogicalProcessorInformation(parts, ctypes.pointer(size))
    cores = (each for each in parts if each.kind == _CORE and each.threads & own.value)
    numbers = [each.threads.bit_length() - 1 for each in cores]
    return frozenset(numbers or range(os.cpu_count() or 1))


def yield_function() -> Any:
    """The system call that offers this core to another thread."""
    return _kernel32().SwitchToThread


def logarithms() -> dict[str, int]:
    """Their addresses in today's C library. An older one is loaded too, and rounds otherwise."""
    library = _library("ucrtbase")
    functions = {name: getattr(library, name) for name in ("log", "logf")}
    return {name: ctypes.cast(each, ctypes.c_void_p).value or 0 for name, each in functions.items()}


def is_pipe_empty(descriptor: int) -> bool:
    """Whether reading it would wait. At the pipe's end it would not."""
    waiting = ctypes.c_uint32()
    peek = _kernel32().PeekNamedPipe
    is_open = peek(_handle(descriptor), None, 0, None, ctypes.pointer(waiting), None)
    return bool(is_open) and not waiting.value
