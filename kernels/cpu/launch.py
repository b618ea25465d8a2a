"""Calls of compiled kernels, and their joining into programs that run with no Python."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock.kernels.cpu import loader
from oarlock.kernels.cpu.target import whole_vectors
from oarlock.kernels.cpu.threads import aligned_zeros, team
from oarlock.kernels.interface import Array
from oarlock.kernels.recording import Family, Recorder

PRODUCTS_PER_VALUE = 16  # multiply-adds that take about as long as moving one value
_DTYPES = {"Floats": np.float32, "Ints": np.int32, "Offsets": np.int64}
_VALUES_WORTH_A_TASK = 8192  # fewer take less time than handing them to another thread
_TASKS_PER_THREAD = 4  # lets a thread that is ahead take work from one that is behind


@dataclass
class Launch:
    kernel: str
    threads: int
    tasks: int
    scratch: int  # floats that each thread needs
    arguments: dict[str, Any]
    output: Array | None = None  # set if the kernel has a `floor`, which can apply a ReLU to this

    def __call__(self) -> None:
        NativeProgram([self])()


def _words(kind: str, value: Any) -> bytes:
    if kind in _DTYPES:
        # The last check before a raw pointer.
        if value.dtype != _DTYPES[kind] or not value.flags.c_contiguous:
            raise TypeError(f"a kernel needs contiguous {kind}, not this {value.dtype} array")
        return struct.pack("Q", value.ctypes.data)
    if kind == "Walk":
        return b"".join(_words("Offsets", table) for table in value)
    if isinstance(value, tuple):
        return struct.pack(f"{len(value)}q", *value)
    return struct.pack("d" if kind == "float" else "q", value)


class NativeProgram:
    def __init__(self, launches: Sequence[Launch]) -> None:
        self._launches = launches  # they keep the arrays alive
        self._blocks: list[Array] = []
        self._table = np.empty((len(launches), 3), np.int64)
        for row, launch in zip(self._table, launches, strict=True):
            address, parameters = loader.load(launch.kernel)
            words = (_words(kind, launch.arguments[name]) for name, kind in parameters.items())
            self._blocks.append(np.frombuffer(b"".join(words), np.int64).copy())
            row[:] = address, launch.tasks, self._blocks[-1].ctypes.data
        self._threads = launches[0].threads
        self._request = (
            self._table.ctypes.data,
            len(launches),
            max(launch.scratch for launch in launches),
            any(launch.tasks > 1 for launch in launches),
        )

    def __call__(self) -> None:
        team(self._threads).run(*self._request)


class NativeFamily(Family):
    """Operations that launch compiled kernels."""

    def __init__(self, recorder: Recorder, threads: int) -> None:
        super().__init__(recorder)
        self.threads = threads

    def tasks_for(self, values: int, most: int, per_thread: int = _TASKS_PER_THREAD) -> int:
        """How many tasks to make of work on so many values that splits in at most `most`."""
        worthwhile = min(values // _VALUES_WORTH_A_TASK, most)
        if self.threads == 1 or worthwhile <= self.threads:
            return max(1, min(worthwhile, self.threads))
        return self.threads * min(per_thread, worthwhile // self.threads)

    def launch(
        self,
        kernel: str,
        tasks: int,
        *,
        scratch: int = 0,
        output: Array | None = None,
        **arguments: Any,
    ) -> None:
        self.recorder.submit(Launch(kernel, self.threads, tasks, scratch, arguments, output))

    def packed(self, w: Array, groups: int, rows: Array, columns: Array) -> tuple[Array, int]:
        """Packs, for each group, the matrix w[rows[k] + columns[n]]. Also returns its width."""
        width = whole_vectors(len(columns))
        packed = aligned_zeros(groups * len(rows) * width)
        self.launch(
            "matrix.pack_weights",
            self.tasks_for(packed.size, len(rows), per_thread=1),
            w=w,
            groups=groups,
            group_size=w.size // groups,
            rows=rows,
            depth=len(rows),
            columns=np.concatenate([columns, np.full(width - len(columns), -1)]),
            width=width,
            packed=packed,
        )
        return packed, width


def steps(count: int, step: int = 1) -> Array:
    """The offset table 0, step, 2 * step, ..."""
    return np.arange(count, dtype=np.int64) * step


def grid(*axes: Array) -> Array:
    """The offset table of every sum of one entry from each axis, the last axis fastest."""
    table: Array = np.zeros(1, np.int64)
    for axis in axes:
        table = np.add.outer(table, axis).ravel()
    return table
