"""Runs a network in test mode over a data set, a batch at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from oarlock.data.dataset import Column, Dataset
from oarlock.model.resolved import ResolvedConfig
from oarlock.runtime.engine import Engine, Request
from oarlock.values.ragged import Ragged, rows_of


def forward_batches(
    resolved: ResolvedConfig,
    engine: Engine,
    dataset: Dataset,
    names: Sequence[str],
    batch_size: int | None = None,
    fewest: int | None = None,
) -> Iterator[tuple[slice, list[Column]]]:
    """Yields the samples that each batch has, with copies of its values `names`.

    `batch_size` is that of training by default, and `fewest` the rows that the model needs in one.
    """
    request = Request(tuple(names))
    size = batch_size or resolved.config.training.batch_size
    start = 0
    for batch in dataset.batches(size, fewest=fewest or resolved.fewest_rows(train=False)):
        with engine.lock:
            plan = engine.forward(batch, request)
            values = [plan.result(name) for name in names]
            del plan  # if the next batch outgrows its buffers, they can be freed
        stop = start + len(next(iter(batch.values())))
        yield slice(start, stop), values
        start = stop


def forward_all(
    resolved: ResolvedConfig, engine: Engine, dataset: Dataset, names: Sequence[str]
) -> dict[str, Column]:
    """The values `names` for every sample. One that depends on no data is given once."""
    batches = [values for _, values in forward_batches(resolved, engine, dataset, names)]
    return {
        name: _joined(parts) if engine.graph.data_for([name]) else parts[0]
        for name, parts in zip(names, zip(*batches, strict=True), strict=True)
    }


def _joined(parts: Sequence[Column]) -> Column:
    rows = np.concatenate([rows_of(part) for part in parts])
    ragged = [part for part in parts if isinstance(part, Ragged)]
    if not ragged:
        return rows
    nesting = [part.sublengths for part in ragged if part.sublengths is not None]
    lengths = np.concatenate([part.lengths for part in ragged])
    return Ragged(rows, lengths, np.concatenate(nesting) if nesting else None)
