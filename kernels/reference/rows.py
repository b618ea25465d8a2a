"""Moving, mixing and masking whole rows."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from oarlock.kernels.recording import Family, recorded
from oarlock.kernels.types import Array

# Each round multiplies a 32-bit word by an odd number, and folds its high bits into its low ones.
HASH_ROUNDS = ((0x9E3779B1, 16), (0x85EBCA6B, 13), (0xC2B2AE35, 16))


def drop_threshold(rate: float) -> int:
    """A value is dropped if its 31-bit hash is below this."""
    return round(rate * 2**31)


def dropout_hash(positions: Array, key0: Array, key1: Array) -> Array:
    """The 31-bit hash of each position. All three are uint32, and are broadcast together."""
    bits: Array = positions + key0
    for multiplier, shift in HASH_ROUNDS:
        bits *= np.uint32(multiplier)
        bits = bits ^ (bits >> shift) ^ key1
    return bits >> 1


class RowDropout(NamedTuple):
    """The settings of `RowKernels.dropout`."""

    key: Array
    salt: int
    rate: float
    scale: float


NO_DROPOUT = RowDropout(np.zeros(3, np.int32), salt=0, rate=0, scale=1)


def dropped(xp: Any, x: Array, dropout: RowDropout) -> Array:
    """What `RowKernels.dropout` makes of x."""
    key = dropout.key.view(np.uint32)
    key0, key1 = key[:2] ^ np.uint32(dropout.salt)
    first = key[2:] * np.uint32(x.shape[1])
    positions = xp.arange(x.size, dtype=np.uint32).reshape(x.shape) + first
    is_kept = dropout_hash(positions, key0, key1) >= drop_threshold(dropout.rate)
    return np.where(is_kept, x * dropout.scale, 0)


def sequence_of_rows(xp: Any, offsets: Array, count: int) -> Array:
    """The sequence that each of so many rows is in."""
    sequences: Array = xp.searchsorted(offsets, xp.arange(count), side="right") - 1
    return sequences


def _set_rows(xp: Any, terms: Array, ids: Array, dtable: Array, used: Array) -> None:
    dtable[used != 0] = 0
    used[...] = 0
    used[ids] = 1
    xp.add.at(dtable, ids, terms)


class RowKernels(Family):
    """Row sums, embedding look-ups and dropout, on arrays [rows, size]."""

    @recorded
    def combine(self, x: Array, y: Array, targets: Array, sources: Array, weights: Array) -> None:
        """y = 0, then y[targets[j]] += weights[j] * x[sources[j]].

        Swapping the two tables gives the gradient.
        """
        y[...] = 0
        self.xp.add.at(y, targets, self.xp.asarray(weights)[:, None] * x[sources])

    @recorded
    def look_up(self, table: Array, ids: Array, y: Array) -> None:
        """y = table[ids]."""
        y[...] = table[ids]

    @recorded
    def pick(self, table: Array, ids: Array, y: Array) -> None:
        """y = table[ids], with zeros where an id is -1. The rows may hold ids too."""
        y[...] = np.where(ids[:, None] >= 0, table[ids], 0)

    @recorded
    def place(self, x: Array, ids: Array, table: Array) -> None:
        """table[ids] = x, but for the rows whose id is -1. No other id comes twice."""
        # Those rows repeat the move of another, since selecting rows would make a device wait.
        spare = ids.argmax()
        rows = np.where(ids >= 0, self.xp.arange(len(ids)), spare)
        own = ids[rows]
        table[own] = np.where(own[:, None] >= 0, x[rows], table[own])

    @recorded
    def look_up_backward(self, dy: Array, ids: Array, dtable: Array, used: Array) -> None:
        """The gradient of the table.

        It touches only the rows in `ids`, and those that `used` marks as not zero.

        `used` has an int32 for each row of the table, and is left marking the rows in `ids`.
        """
        _set_rows(self.xp, dy, ids, dtable, used)

    @recorded
    def bag(self, offsets: Array, table: Array, ids: Array, factors: Array, y: Array) -> None:
        """y[s] = the sum of factors[j] * table[ids[j]] over the rows j of sequence s.

        `factors` is [rows, 1].
        """
        y[...] = 0
        self.xp.add.at(y, sequence_of_rows(self.xp, offsets, len(ids)), factors * table[ids])

    @recorded
    def bag_backward(
        self, offsets: Array, dy: Array, ids: Array, factors: Array, dtable: Array, used: Array
    ) -> None:
        """The gradient of the table. `used` is as for `look_up_backward`."""
        terms = factors * dy[sequence_of_rows(self.xp, offsets, len(ids))]
        _set_rows(self.xp, terms, ids, dtable, used)

    @recorded
    def dropout(self, x: Array, y: Array, key: Array, salt: int, rate: float, scale: float) -> None:
        """y = scale * x, or 0 with probability `rate`.

        The choice is a hash of the position, `salt` and the first two int32 of `key`. So it is the
        same on every back end and thread, and calling this on a gradient applies the same mask.
        Positions count from row key[2], for an x that is a share of a batch.
        """
        y[...] = dropped(self.xp, x, RowDropout(key, salt, rate, scale))
