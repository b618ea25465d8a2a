"""Dividing a batch among ranks. Each gets a run of its samples, so their order is kept."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt

from oarlock.system.ranks import Ranks


def by_weight(weights: npt.NDArray[np.intp], ranks: Ranks) -> slice:
    """No share is further from an even one than the weight of one sample."""
    doubled_middles = 2 * weights.cumsum() - weights
    owners = doubled_middles * ranks.count // (2 * weights.sum())
    return slice(*np.searchsorted(owners, [ranks.number, ranks.number + 1]).tolist())


def by_place(batch_size: int, number: int, count: int) -> slice:
    """The same places in every batch, for state that is carried. The last takes any more."""
    stop = batch_size * (number + 1) // count
    return slice(batch_size * number // count, stop if number + 1 < count else None)
