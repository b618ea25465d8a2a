"""Sequences of different lengths, without padding."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt

from oarlock.errors import DataError


class Ragged:
    """The steps of several sequences stacked as rows, and the number of rows in each."""

    __slots__ = ("_lengths", "_values")

    def __init__(self, values: npt.ArrayLike, lengths: npt.ArrayLike) -> None:
        rows = np.asarray(values)
        counts = np.asarray(lengths)
        if rows.ndim == 0 or counts.ndim != 1 or (counts.size and counts.dtype.kind not in "iu"):
            raise DataError("sequences need rows of values, and one whole number for each length.")
        if (counts < 0).any():
            first = int(np.argmax(counts < 0))
            raise DataError(f"sequence {first} has length {counts[first]}. A length is 0 or more.")
        if (total := sum(counts.tolist())) != len(rows):
            raise DataError(f"the lengths add up to {total}, but there are {len(rows)} rows.")
        self._values = rows
        self._lengths = counts.astype(np.int64)
        self._lengths.flags.writeable = False

    @property
    def values(self) -> npt.NDArray[Any]:
        return self._values

    @property
    def lengths(self) -> npt.NDArray[np.int64]:
        return self._lengths

    def __len__(self) -> int:
        """The number of sequences."""
        return len(self._lengths)

    def __repr__(self) -> str:
        return f"Ragged({self._values!r}, {self._lengths!r})"
