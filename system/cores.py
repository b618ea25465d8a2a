"""The processor's cores, of which each is worth one thread."""

from __future__ import annotations

import ctypes
import os
import re
import sys
from pathlib import Path

from oarlock.system import windows

_PROCESSORS = Path("/sys/devices/system/cpu")


def usable_cores() -> frozenset[int]:
    """The numbers of the cores that the process is bound to.

    The hardware threads of a core share its vector units, so they count once. Apple's efficiency
    cores do not count, since every kernel would wait for them.
    """
    if windows.IS_WINDOWS:
        return windows.bound_cores()
    if hasattr(os, "sched_getaffinity"):
        return frozenset(map(_core_of, os.sched_getaffinity(0)))
    return frozenset(range(_apple_cores() or os.cpu_count() or 1))


def _core_of(processor: int) -> int:
    """The number of the first hardware thread of the same core, on Linux."""
    try:
        siblings = (_PROCESSORS / f"cpu{processor}/topology/thread_siblings_list").read_text()
        return int(re.split("[,-]", siblings)[0])
    except (OSError, ValueError):
        return processor


def _apple_cores() -> int:
    """A Mac's performance cores, or all its cores if they are alike. Elsewhere it is 0."""
    if sys.platform == "darwin":
        return _sysctl("hw.perflevel0.physicalcpu") or _sysctl("hw.physicalcpu")
    return 0


def _sysctl(name: str) -> int:
    """A number that macOS keeps, or 0 if it has none of this name."""
    value = ctypes.c_int(0)
    size = ctypes.c_size_t(ctypes.sizeof(value))
    read = ctypes.CDLL(None).sysctlbyname
    read(name.encode(), ctypes.byref(value), ctypes.byref(size), None, ctypes.c_size_t(0))
    return value.value


def yield_address() -> int:
    """The address of the system call that offers this core to another thread."""
    call = windows.yield_function() if windows.IS_WINDOWS else ctypes.CDLL(None).sched_yield
    return ctypes.cast(call, ctypes.c_void_p).value or 0
