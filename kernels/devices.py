"""Choosing a back end by the name of a device."""

from __future__ import annotations

import re

from oarlock.errors import Error, suggest
from oarlock.kernels.reference import Kernels
from oarlock.system.resources import available_cores

MOST_THREADS = 1024


def open_device(device: str = "cpu", threads: int | None = None, local_rank: int = 0) -> Kernels:
    """`local_rank` is the number of this process among those of its run on this machine."""
    if threads is not None and not (isinstance(threads, int) and 1 <= threads <= MOST_THREADS):
        raise Error(f"threads is {threads!r}. Give a whole number from 1 to {MOST_THREADS}.")
    if device == "cpu":
        from oarlock.kernels.cpu import CpuKernels

        return CpuKernels(threads)
    if device == "reference":
        from oarlock.kernels.reference import ReferenceKernels

        kernels = ReferenceKernels()
        kernels.blas_threads = threads or available_cores()
        return kernels
    if match := re.fullmatch(r"cuda(?::([0-9]{1,9}))?", device):
        from oarlock.kernels.cuda import open_gpu

        return open_gpu(int(match[1]) if match[1] else None, local_rank)
    raise Error(f"there is no device {device!r}. {suggest(device, ['cpu', 'cuda', 'reference'])}")
