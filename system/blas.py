"""Limits on the threads of NumPy's BLAS, which has a pool of its own."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

import threadpoolctl

# The limit is the whole process's. Two threads that each put back what they found could leave
# the other's limit in place, so only one sets it at a time.
_limiting = threading.Lock()


@functools.cache
def _libraries() -> Any:
    """The loaded BLAS libraries. Finding them takes milliseconds."""
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


def _exceeds(threads: int) -> bool:
    return any(each.num_threads > threads for each in _libraries().lib_controllers)


def lower_blas_threads(threads: int) -> None:
    """Holds BLAS to at most so many threads for the rest of the process."""
    if _exceeds(threads):
        _libraries().limit(limits=threads)


@contextlib.contextmanager
def blas_within(threads: int | None) -> Iterator[None]:
    """A context in which BLAS has at most so many threads."""
    if threads is None or not _exceeds(threads) or not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with _libraries().limit(limits=threads):
            yield
    finally:
        _limiting.release()
