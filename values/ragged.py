"""Sequences of different lengths, without padding."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt

from oarlock.errors import DataError


class Ragged:
    """Sequences of different lengths, stacked as rows with no padding.

    Parameters
    ----------
    values : array of shape [steps of all the sequences, ...]
        The steps of the first sequence, then those of the second, and so on.
    lengths : array of shape [sequences]
        The number of steps in each. They add up to `len(values)`, and may be 0.
    sublengths : array of shape [sub-sequences], optional
        For nested sequences, such as the sentences of paragraphs: the number of steps in each
        sub-sequence, in order. Each is 1 or more, and lies within one sequence.

    Examples
    --------
    >>> import oarlock
    >>> words = oarlock.Ragged([4, 1, 7, 2, 9], lengths=[3, 2])
    >>> len(words), words.lengths.tolist()
    (2, [3, 2])
    """

    __slots__ = ("_lengths", "_sublengths", "_values")

    def __init__(
        self, values: npt.ArrayLike, lengths: npt.ArrayLike, sublengths: npt.ArrayLike | None = None
    ) -> None:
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
        self._sublengths = None if sublengths is None else _nesting(self._lengths, sublengths)

    @property
    def values(self) -> npt.NDArray[Any]:
        """The steps of all the sequences, one after another."""
        return self._values

    @property
    def lengths(self) -> npt.NDArray[np.int64]:
        """The number of steps in each sequence."""
        return self._lengths

    @property
    def sublengths(self) -> npt.NDArray[np.int64] | None:
        """The number of steps in each sub-sequence, or None if the sequences are not nested."""
        return self._sublengths

    def __len__(self) -> int:
        """The number of sequences."""
        return len(self._lengths)

    def __repr__(self) -> str:
        nesting = "" if self._sublengths is None else f", {self._sublengths!r}"
        return f"Ragged({self._values!r}, {self._lengths!r}{nesting})"


def rows_of(column: npt.NDArray[Any] | Ragged) -> npt.NDArray[Any]:
    """An array itself, or the stacked rows of sequences."""
    return column.values if isinstance(column, Ragged) else column


def _nesting(lengths: npt.NDArray[np.int64], given: npt.ArrayLike) -> npt.NDArray[np.int64]:
    """The sublengths, if they divide these sequences."""
    counts = np.asarray(given)
    if counts.ndim != 1 or (counts.size and (counts.dtype.kind not in "iu" or counts.min() < 1)):
        raise DataError("sublengths has a whole number of 1 or more for each sub-sequence.")
    if (total := sum(counts.tolist())) != lengths.sum():
        raise DataError(f"the sublengths add up to {total}, but there are {lengths.sum()} rows.")
    sublengths = counts.astype(np.int64)
    is_cut = ~np.isin(lengths.cumsum(), [0, *sublengths.cumsum()])
    if is_cut.any():
        raise DataError(f"sequence {is_cut.argmax()} ends within a sub-sequence.")
    sublengths.flags.writeable = False
    return sublengths


def subsequence_counts(
    lengths: npt.NDArray[Any], sublengths: npt.NDArray[Any]
) -> npt.NDArray[np.int64]:
    """The number of sub-sequences in each sequence."""
    return np.diff(np.searchsorted(sublengths.cumsum(), lengths.cumsum(), "right"), prepend=0)
