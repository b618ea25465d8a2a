"""Random batches that fit a model, for when there is no data or it does not matter."""

from __future__ import annotations

import numpy as np

from oarlock.data.dataset import Column
from oarlock.graph.graph import Graph
from oarlock.ragged import Ragged


def made_up_batch(
    graph: Graph, samples: int, rng: np.random.Generator, seq_len: tuple[int, int] = (2, 5)
) -> dict[str, Column]:
    """Numbers are from 0 to 1, which suits images, weights and probabilities alike."""
    lengths = rng.permutation(np.linspace(*seq_len, samples).round().astype(np.int64))
    # Every layer works row by row, so data that meets a sequence must be one too.
    is_ragged = any(spec.sequence for spec in graph.data.values())
    rows = int(lengths.sum()) if is_ragged else samples
    batch: dict[str, Column] = {}
    for name, spec in graph.data.items():
        values = (
            rng.integers(spec.size, size=rows)
            if spec.ids
            else 1 - rng.random((rows, *spec.shape), np.float32)
        )
        batch[name] = Ragged(values, lengths) if is_ragged else values
    return batch
