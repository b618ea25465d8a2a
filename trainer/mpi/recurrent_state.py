"""Carried recurrent state in a checkpoint, which is the same for any number of ranks."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from oarlock.data.dataset import shard_by_place
from oarlock.kernels.types import Array
from oarlock.runtime.engine import Engine
from oarlock.system.ranks import Ranks


def whole_state(engine: Engine, batch_size: int) -> dict[Hashable, Array]:
    """A row for each place in the batch that has had a sequence."""
    if not engine.carried:
        return {}
    own = {key: engine.kernels.fetch(array) for key, array in engine.carried.arrays.items()}
    whole: dict[Hashable, Array] = {}
    for number, arrays in enumerate(engine.ranks.exchange(own)):
        start = shard_by_place(batch_size, number, engine.ranks.count).start
        for key, array in arrays.items():
            before = whole.get(key, array[:0])
            gap = np.zeros((start - len(before), array.shape[1]), array.dtype)
            whole[key] = np.concatenate([before, gap, array])
    return whole


def own_rows(stored: Array, batch_size: int, ranks: Ranks) -> Array:
    return stored[shard_by_place(batch_size, ranks.number, ranks.count)]
