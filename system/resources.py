"""How much of the machine this process may use."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from oarlock.system import windows
from oarlock.system.cores import usable_cores

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of the process's control group and of those around it, in either version."""
    with contextlib.suppress(OSError, ValueError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(name.lstrip("/"))
                yield from (_CGROUPS / controllers / each for each in (own, *own.parents))


def _numbers(*files: Path) -> list[int]:
    """The numbers in some files of a control group; none without a file, or without a limit."""
    try:
        numbers = [int(word) for file in files for word in file.read_text().split()]
    except (OSError, ValueError):
        return []
    return numbers if min(numbers, default=0) > 0 else []


def _quota() -> float:
    """The cores' worth of time that the process's container gets."""
    quotas = (
        _numbers(group / "cpu.max")
        or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        for group in _cgroups("cpu")
    )
    return min((math.ceil(each[0] / each[-1]) for each in quotas if each), default=math.inf)


def _requested_threads() -> int | None:
    """OMP_NUM_THREADS, by which clusters and joblib share out cores. It may be a list of levels."""
    found = re.fullmatch(r"([1-9][0-9]{0,2})(,.*)?", os.environ.get("OMP_NUM_THREADS", "").strip())
    return int(found[1]) if found else None


def available_cores() -> int:
    """How many cores to use: OMP_NUM_THREADS, or what affinity and any quota allow."""
    return core_share([usable_cores()], 0)


def core_share(bindings: Sequence[frozenset[int]], own: int) -> int:
    """The cores for one of several processes, given those that each is bound to."""
    if requested := _requested_threads():
        return requested
    rivals = sum(not bindings[own].isdisjoint(each) for each in bindings)
    return max(1, int(min(len(bindings[own]) / rivals, _quota() / len(bindings))))


@functools.cache
def available_memory() -> float:
    """The bytes that are installed, within the limits of the process and of its container."""
    if windows.IS_WINDOWS:
        return windows.installed_memory() or math.inf
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    for group in _cgroups("memory"):
        limits += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    return min((each for each in limits if each > 0), default=math.inf)


def shortage(needed: float) -> str | None:
    """What to say if so many bytes cannot be had."""
    if needed <= (available := available_memory()):
        return None
    return f"at least {needed / 1e9:,.1f} GB of memory, and there are {available / 1e9:,.1f} GB"
