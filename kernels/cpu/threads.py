"""The process's worker threads, which spin briefly between steps and otherwise sleep."""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.kernels.cpu import loader
from oarlock.kernels.cpu.arguments import BOARD_LINE
from oarlock.kernels.types import Array, address_of
from oarlock.system.cores import yield_address

_CACHE_LINE = 64


def aligned_zeros(size: int, dtype: Any = np.float32) -> Array:
    """A flat array that starts on a cache line, so that no aligned vector straddles two."""
    length = size * np.dtype(dtype).itemsize
    raw = np.zeros(length + _CACHE_LINE, np.uint8)
    start = -address_of(raw) % _CACHE_LINE
    array: Array = raw[start : start + length].view(dtype)
    return array


def _native(name: str) -> Callable[..., None]:
    """A function of the scheduler. ctypes lets go of the interpreter lock while it runs."""
    address, parameters = loader.load(name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(parameters))(address)


class ThreadPool:
    """The calling thread and `threads - 1` workers. It runs one caller's program at a time."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._board = aligned_zeros((2 + threads) * BOARD_LINE, np.int64)
        self.board_address = address_of(self._board)
        self._common = (self.board_address, threads, yield_address())
        self._run = _native("scheduler.run")
        self._reserve(0)
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._board.fill(0)
        self._wake_events: list[threading.Event] = []

    def _wake_workers(self) -> None:
        while (thread := len(self._wake_events) + 1) < self._threads:
            arguments = (_native("scheduler.work"), thread, wake := threading.Event())
            threading.Thread(target=self._work, args=arguments, name="oarlock", daemon=True).start()
            self._wake_events.append(wake)
        for wake in self._wake_events:
            if not wake.is_set():
                wake.set()

    def _reserve(self, floats: int) -> None:
        line = _CACHE_LINE // 4
        step = -(-floats // line) * line
        self._scratch = aligned_zeros(step * self._threads)
        self._scratch_floats = step
        self._scratch_layout = (self._scratch.ctypes.data, step * self._scratch.itemsize)

    def _work(self, work: Callable[..., None], thread: int, wake: threading.Event) -> None:
        while True:
            wake.wait()
            # Cleared first. Afterwards this thread may have to wait for the interpreter lock, and
            # would then wipe out the call to a program that has started meanwhile.
            wake.clear()
            work(*self._common, thread)

    def run(self, program: int, length: int, scratch_floats: int, parallel: bool) -> None:
        with self._lock:
            if scratch_floats > self._scratch_floats:
                self._reserve(scratch_floats)
            if parallel:
                self._wake_workers()
            self._run(*self._common, *self._scratch_layout, program, length)


_pools: dict[int, ThreadPool] = {}


def thread_pool(threads: int) -> ThreadPool:
    """The process's pool of this size.

    It lasts as long as the process, so programs may hold the address of its board.
    """
    return _pools.get(threads) or _pools.setdefault(threads, ThreadPool(threads))


def _forget_workers() -> None:
    for each in _pools.values():
        each.reset()


if hasattr(os, "register_at_fork"):  # a child process has none of its parent's threads
    os.register_at_fork(after_in_child=_forget_workers)
