"""Choosing a back end by the name of a device."""

from __future__ import annotations

import re

from oarlock.errors import Error, suggest
from oarlock.kernels.interface import Kernels

MOST_THREADS = 1024


def open_device(device: str = "cpu", threads: int | None = None) -> Kernels:
    if threads is not None and not (isinstance(threads, int) and 1 <= threads <= MOST_THREADS):
        raise Error(f"threads is {threads!r}. Give a whole number from 1 to {MOST_THREADS}.")
    if device == "cpu":
        from oarlock.kernels.cpu import CpuKernels

        return CpuKernels(threads)
    if device == "reference":
        from oarlock.kernels.reference import ReferenceKernels

        return ReferenceKernels()
    if re.fullmatch(r"cuda(:\d+)?", device):
        raise Error(f"device {device!r}: this version has no GPU back end. Use the device cpu.")
    raise Error(f"there is no device {device!r}. {suggest(device, ['cpu', 'reference'])}")
