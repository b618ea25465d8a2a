"""Arrays that are mapped from files, and the check that such a file stays as it was.

Touching a mapped file that was cut short kills the process, and one that is written in place
would mix two versions of the data. One that is deleted or renamed over stays readable.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from oarlock.system import read_files
from oarlock.system.files import cache_root

LARGEST_COPIED = 1 << 30  # bytes


class Watch:
    """The state of a mapped file. Of one that this run fills, only the size counts."""

    def __init__(self, path: Path, is_filled: bool) -> None:
        self._path = path
        self._is_filled = is_filled
        self._handle = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._handle)
        self._first = self._state()

    def _state(self) -> tuple[int, int]:
        status = os.fstat(self._handle)
        return status.st_size, 0 if self._is_filled else status.st_mtime_ns

    def check(self) -> None:
        if self._state() != self._first:
            raise read_files.changed(self._path)


_watches = weakref.WeakKeyDictionary[mmap.mmap, Watch]()


def watched(array: np.memmap[Any, Any], path: Path) -> np.memmap[Any, Any]:
    """Starts to watch the file that an array has just been mapped from."""
    if isinstance(array.base, mmap.mmap):
        _watches[array.base] = Watch(path, is_filled=array.flags.writeable)
    return array


def watches_of(arrays: Iterable[object]) -> list[Watch]:
    """The watches on the files that any of these arrays are views of."""
    found = []
    for base in arrays:
        while isinstance(base, np.ndarray):
            base = base.base
        if isinstance(base, mmap.mmap) and base in _watches:
            found.append(_watches[base])
    return list(dict.fromkeys(found))


@contextlib.contextmanager
def unchanged(watches: Sequence[Watch]) -> Iterator[None]:
    """Surrounds each reading of mapped arrays."""
    for each in watches:
        each.check()
    yield
    for each in watches:
        each.check()


def private_copy(path: Path) -> IO[bytes] | None:
    """A copy with no name, which nothing can change. None if it is too large, or has no room."""
    if path.stat().st_size > LARGEST_COPIED:
        return None
    for folder in (cache_root(), None):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            copy = stack.enter_context(tempfile.TemporaryFile(dir=folder))
            with path.open("rb") as file:
                shutil.copyfileobj(file, copy, 1 << 20)
            copy.flush()
            stack.pop_all()
            return copy
    return None
