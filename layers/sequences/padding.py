"""Sequences as a few padded blocks, for a device on which a loop over them would be all launches.

x: [rows, ...]   a block of it: [sequences, longest, ...]
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.layers.base import Call
from oarlock.layers.device_copies import uploaded

_MOST_GROWTH = 2  # of a block's rows, by padding


class Block:
    """Some sequences, none empty. Each is padded with copies of its last step."""

    def __init__(self, kernels: Kernels, lengths: Array, numbers: Array) -> None:
        host, own = kernels.host, lengths[numbers, None]
        steps, starts = host.arange(own.max()), (lengths.cumsum() - lengths)[numbers, None]
        rows, is_real = starts + host.minimum(steps, own - 1), steps < own
        self.numbers, self.rows, self.is_real, self._real_places, self._real_rows = (
            uploaded(kernels, table, "int32")
            for table in (numbers, rows, is_real, host.flatnonzero(is_real), rows[is_real])
        )

    def gather(self, x: Array) -> Array:
        block: Array = x[self.rows]
        return block

    def scatter(self, block: Array, y: Array) -> None:
        """Writes the real steps to their rows of y."""
        y[self._real_rows] = block.reshape(-1, *y.shape[1:])[self._real_places]


def blocks_of(call: Call, most_pairs: float = math.inf) -> list[Block]:
    """The first input's. Only a lone sequence may have more pairs of steps than `most_pairs`."""
    if "blocks" not in call.kept:
        groups = _similar(call.kernels, call.lengths, most_pairs)
        call.kept["blocks"] = [Block(call.kernels, call.lengths, group) for group in groups]
    blocks: list[Block] = call.kept["blocks"]
    return blocks


def _similar(kernels: Kernels, lengths: Array, most_pairs: float) -> Iterator[Array]:
    """The numbers of each block's sequences, the longest first."""
    host = kernels.host
    waiting = (-lengths).argsort(kind="stable")[: host.count_nonzero(lengths)]
    while len(waiting):
        longest = int(lengths[waiting[0]])
        padded = longest * host.arange(1, len(waiting) + 1)
        fits = (padded <= _MOST_GROWTH * lengths[waiting].cumsum()) & (
            padded * longest <= most_pairs
        )
        count = max(1, host.count_nonzero(fits))
        yield waiting[:count]
        waiting = waiting[count:]
