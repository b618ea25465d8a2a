"""Sequences as a few padded blocks, since on a GPU a loop over them would be all launches.

x: [rows, ...]   a block of it: [sequences, longest, ...]
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from oarlock.kernels.types import Array

Upload: TypeAlias = Callable[[Array], Array]  # copies a NumPy array to the device, as int32
_MOST_GROWTH = 2  # of a block's rows, by padding


class PaddedBlock:
    """Some sequences, none empty. Each is padded with copies of its last step."""

    def __init__(self, upload: Upload, lengths: Array, numbers: Array) -> None:
        own = lengths[numbers, None]
        steps = np.arange(own.max())
        starts = (lengths.cumsum() - lengths)[numbers, None]
        rows = starts + np.minimum(steps, own - 1)
        is_real = steps < own
        self.numbers = upload(numbers)
        self.rows = upload(rows)
        self.is_real = upload(is_real)
        self._real_places = upload(np.flatnonzero(is_real))
        self._real_rows = upload(rows[is_real])

    def gather(self, x: Array) -> Array:
        block: Array = x[self.rows]
        return block

    def scatter(self, block: Array, y: Array) -> None:
        """Writes the real steps to their rows of y."""
        y[self._real_rows] = block.reshape(-1, *y.shape[1:])[self._real_places]


def similar_lengths(lengths: Array, most_pairs: float) -> Iterator[Array]:
    """The numbers of each block's sequences, the longest first.

    Only a lone sequence may have more pairs of steps than `most_pairs`.
    """
    waiting = (-lengths).argsort(kind="stable")[: np.count_nonzero(lengths)]
    while len(waiting):
        longest = int(lengths[waiting[0]])
        padded = longest * np.arange(1, len(waiting) + 1)
        is_dense = padded <= _MOST_GROWTH * lengths[waiting].cumsum()
        is_small = padded * longest <= most_pairs
        count = max(1, int(np.count_nonzero(is_dense & is_small)))
        yield waiting[:count]
        waiting = waiting[count:]
