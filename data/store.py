"""Joins encoded chunks into whole columns: in memory or, once they are large, in the cache."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from oarlock.data import cache
from oarlock.data.dataset import StackedSequences, Stored
from oarlock.system import memory_maps, writing
from oarlock.values.ragged import Ragged

_MANIFEST, _ENDS = "manifest.json", ":ends"


class Store:
    """The encoded columns of one file, as they are added a chunk at a time.

    With no entry of the cache to spill into, they stay in memory. With `is_costly`, they go to the
    cache however small they are.
    """

    def __init__(self, entry: cache.Entry | None, is_costly: bool = False) -> None:
        self._is_costly = is_costly and entry is not None and entry.is_kept
        self._entry = entry
        self._folder: Path | None = None
        self._waiting: dict[str, list[npt.NDArray[Any]]] = defaultdict(list)
        self._layouts: dict[str, tuple[str, list[int]]] = {}  # each array's type and shape
        self._size = 0

    def add(self, columns: Mapping[str, npt.NDArray[Any] | Ragged]) -> None:
        for name, column in columns.items():
            if isinstance(column, Ragged):
                before = self._layouts[name][1][0] if name in self._layouts else 0
                self._append(name + _ENDS, before + column.lengths.cumsum())
            self._append(name, column.values if isinstance(column, Ragged) else column)
        if self._entry and (self._is_costly or self._size > cache.LARGEST_IN_MEMORY):
            self._folder = self._folder or self._entry.start()
            self._write(self._folder)

    def _append(self, name: str, array: npt.NDArray[Any]) -> None:
        self._layouts.setdefault(name, (array.dtype.str, [0, *array.shape[1:]]))[1][0] += len(array)
        self._waiting[name].append(array)
        self._size += array.nbytes

    def _write(self, folder: Path) -> None:
        for number, name in enumerate(self._layouts):
            with cache.writing(), writing.append_to(folder / f"{number}.bin") as file:
                file.writelines(array.tobytes() for array in self._waiting.pop(name, ()))

    def finish(self, warnings: list[str], keep: bool) -> dict[str, Stored]:
        if self._entry is None or self._folder is None:
            return _columns({name: np.concatenate(parts) for name, parts in self._waiting.items()})
        self._write(self._folder)
        with cache.writing():
            with writing.append_to(self._folder / _MANIFEST) as file:
                file.write(json.dumps({"arrays": self._layouts, "warnings": warnings}).encode())
            try:
                columns = _mapped(self._folder)[0]
            except ValueError:  # a file is shorter than what was written to it
                raise cache.spoiled() from None
        if keep:
            self._entry.keep(self._folder)
        return columns


def _columns(arrays: Mapping[str, npt.NDArray[Any]]) -> dict[str, Stored]:
    return {
        name: StackedSequences(array, arrays[name + _ENDS]) if name + _ENDS in arrays else array
        for name, array in arrays.items()
        if not name.endswith(_ENDS)
    }


def _mapped_array(path: Path, dtype: str, shape: tuple[int, ...]) -> npt.NDArray[Any]:
    if not math.prod(shape):
        return np.empty(shape, dtype)
    if path.stat().st_size < math.prod(shape) * np.dtype(dtype).itemsize:
        raise ValueError(f"{path} is too short")  # Windows would say that it is out of memory
    return memory_maps.watched(np.memmap(path, dtype, "r", shape=shape), path)


def _mapped(folder: Path) -> tuple[dict[str, Stored], list[str]]:
    manifest = json.loads((folder / _MANIFEST).read_bytes())
    arrays = {
        name: _mapped_array(folder / f"{number}.bin", dtype, tuple(shape))
        for number, (name, (dtype, shape)) in enumerate(manifest["arrays"].items())
    }
    return _columns(arrays), manifest["warnings"]


def stored(entry: cache.Entry) -> tuple[dict[str, Stored], list[str]] | None:
    """The columns and the warnings of an earlier reading, if they are there and whole."""
    try:
        return _mapped(folder) if (folder := entry.find()) else None
    except (OSError, ValueError, KeyError, TypeError):
        entry.discard()
        return None
