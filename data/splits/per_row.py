"""Arrays with a number for each row of a file. Large ones are mapped, so memory stays bounded."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from oarlock.data import cache

_BLOCK = 1 << 16


def blocks(count: int, size: int = _BLOCK) -> Iterator[slice]:
    """The stretches of so many rows that are worked on together."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def filled(count: int, value: float, dtype: npt.DTypeLike = np.int64) -> npt.NDArray[Any]:
    """A new array of one value. Its type must have 64 bits."""
    array = cache.indexes(count).view(dtype)
    array[...] = value
    return array


class Growing:
    """An array of a 64-bit type that is appended to, a chunk at a time."""

    def __init__(self, dtype: npt.DTypeLike = np.int64) -> None:
        self._room = filled(0, 0, dtype)
        self._count = 0

    @property
    def array(self) -> npt.NDArray[Any]:
        return self._room[: self._count]

    def append(self, values: npt.NDArray[Any]) -> None:
        end = self._count + len(values)
        if end > len(self._room):
            room = cache.indexes(2 * end).view(self._room.dtype)
            room[: self._count] = self.array
            self._room = room
        self._room[self._count : end] = values
        self._count = end
