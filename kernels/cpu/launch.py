"""Calls of compiled kernels, and their joining into programs that run with no Python."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock.kernels.cpu import loader
from oarlock.kernels.cpu.tables import OffsetTable
from oarlock.kernels.cpu.target import LANES, whole_vectors
from oarlock.kernels.cpu.threads import aligned_zeros, thread_pool
from oarlock.kernels.recording import Family, Recorder
from oarlock.kernels.spare_rows import InUse, RowCount, offsets_of
from oarlock.kernels.types import Array, address_of

PRODUCTS_PER_VALUE = 16  # multiply-adds that take about as long as moving one value
_DTYPES = {"Floats": np.dtype("f4"), "Ints": np.dtype("i4"), "Offsets": np.dtype("i8")}
_ROUTINES = {"gemm": "gemm.product"}  # by the name of the parameter that takes the address
_VALUES_WORTH_A_TASK = 8192  # fewer take less time than handing them to another thread
_TASKS_PER_THREAD = 4  # lets a thread that is ahead take work from one that is behind


@dataclass(slots=True)
class CpuLaunch:
    """One recorded call of a compiled kernel, with its arguments by name."""

    kernel: str
    threads: int
    tasks: int
    scratch: int  # floats that each thread needs
    arguments: dict[str, Any]
    wakes_workers: bool
    output: Array | None = None  # set if the kernel has a `floor`, which can apply a ReLU to this

    def __call__(self) -> None:
        NativeProgram([self])()


def _words(kinds: dict[str, str], arguments: dict[str, Any]) -> list[int | InUse]:
    words: list[int | InUse] = []
    for name, kind in kinds.items():
        value: Any = arguments.get(name)
        if kind == "int":
            words.append(value)
        elif type(value) is OffsetTable:
            words.append(value.address)
        elif kind in _DTYPES:
            # The last check before a raw pointer.
            if value.dtype != _DTYPES[kind] or not value.flags.c_contiguous:
                raise TypeError(f"{name} must be contiguous {_DTYPES[kind]}, and is {value.dtype}")
            words.append(address_of(value))
        elif kind == "Routine":
            words.append(loader.load(_ROUTINES[name]).address)
        elif kind == "float":
            words += struct.unpack("q", struct.pack("d", value))
        else:
            words += [table.address for table in value] if kind == "Schedule" else value
    return words


class _Patch:
    """The words of a program's arguments that follow one count of rows."""

    def __init__(self, rows: RowCount, per_row: dict[int, int]) -> None:
        self._rows = rows
        self._places = np.array(list(per_row))
        self._per_row = np.array(list(per_row.values()))

    def apply(self, arguments: Array) -> None:
        arguments[self._places] = self._per_row * self._rows.used


def _patches(words: Sequence[int | InUse]) -> list[_Patch]:
    found: dict[RowCount, dict[int, int]] = {}
    for place, word in enumerate(words):
        if isinstance(word, InUse):
            found.setdefault(word.rows, {})[place] = word.per_row
    return [_Patch(rows, per_row) for rows, per_row in found.items()]


class NativeProgram:
    """Launches that are packed once, and then run by the scheduler in one native call."""

    def __init__(self, launches: Sequence[CpuLaunch]) -> None:
        self._launches = launches  # they keep the arrays alive
        table: list[int] = []
        words: list[int | InUse] = []
        for launch in launches:
            address, parameters = loader.load(launch.kernel)
            table += address, launch.tasks, 8 * len(words)
            words += _words(parameters, launch.arguments)
        self._patches = _patches(words)
        self._arguments = np.array(words, np.int64)
        self._table = np.array(table, np.int64)
        self._table[2::3] += address_of(self._arguments)
        self._threads = launches[0].threads
        self._request = (
            address_of(self._table),
            len(launches),
            max(launch.scratch for launch in launches),
            any(launch.wakes_workers for launch in launches),
        )

    def __call__(self) -> None:
        for patch in self._patches:
            patch.apply(self._arguments)
        thread_pool(self._threads).run(*self._request)


class NativeFamily(Family):
    """Operations that launch compiled kernels."""

    def __init__(self, recorder: Recorder, threads: int) -> None:
        super().__init__(recorder)
        self.threads = threads
        self._temporaries: dict[str, Array] = {}

    def temporary(self, name: str, size: int) -> Array:
        """Memory for the launches of one operation, which the next operation takes over."""
        array = self._temporaries.get(name)
        if array is None or len(array) < size:
            array = self._temporaries[name] = aligned_zeros(size)
        return array[:size]

    def bias_or_zeros(self, bias: Array | None, size: int) -> Array:
        if bias is not None:
            return bias
        return _zeros(1 << size.bit_length())[:size]

    def from_weights(
        self, w: Array, name: str, how: Hashable, size: int, fill: Callable[[Array], None]
    ) -> Array:
        """An array that `fill` computes from w: once for many passes, if w changes seldom."""
        is_kept = self.recorder.keeps(w)

        def make() -> Array:
            array = aligned_zeros(size) if is_kept else self.temporary(name, size)
            fill(array)
            return array

        return self.recorder.derive((name, how, address_of(w), w.shape), w, make)

    def in_use(self, array: Array, count: int | None = None) -> Any:
        """For a launch's argument: the array's length, or a `count` that is in proportion to it.

        If the array has spare rows, the kernel gets the count for the rows that are in use.
        """
        return self.recorder.spare_rows.in_use(array, len(array) if count is None else count)

    def offsets(self, lengths: Array) -> Array:
        """Where each sequence starts, and the last one ends, in an array that follows `lengths`."""
        return self.recorder.spare_rows.tables(offsets_of, lengths)[0]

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
        shares_out: bool = False,
        **arguments: Any,
    ) -> None:
        if self.recorder.spare_rows:
            self.recorder.spare_rows.require_counts(kernel, list(arguments.values()))
        wakes = tasks > 1 or shares_out
        self.recorder.submit(
            CpuLaunch(kernel, self.threads, tasks, scratch, arguments, wakes, output)
        )

    def packed_matrix(self, b: Array, transposed: bool, name: str = "packed") -> Array:
        depth, columns = b.shape[::-1] if transposed else b.shape

        def fill(packed: Array) -> None:
            tasks = self.tasks_for(b.size, depth // LANES, per_thread=1)
            used = depth if transposed else self.in_use(b)
            shape = {"depth": used, "columns": columns, "transposed": transposed}
            self.launch("packing.matrix", tasks, b=b, packed=packed, **shape)

        return self.from_weights(b, name, transposed, depth * whole_vectors(columns), fill)

    def gather(
        self, w: Array, groups: int, group_step: int, rows: Array, columns: Array, packed: Array
    ) -> None:
        """Packs, for each group, the matrix w[rows[k] + columns[n]]."""
        width = whole_vectors(len(columns))
        self.launch(
            "packing.gathered",
            self.tasks_for(4 * packed.size, len(rows), per_thread=1),
            w=w,
            groups=groups,
            group_step=group_step,
            rows=rows,
            depth=len(rows),
            columns=np.concatenate([columns, np.full(width - len(columns), -1)]),
            count=width,
            packed=packed,
        )


@functools.cache
def _zeros(size: int) -> Array:
    return np.zeros(size, np.float32)
