"""Keeps what the embeddings of numbers mean when further training moves their quantiles."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from oarlock.data.encoders.quantiles import overlap, places_among
from oarlock.data.spelling import column_key
from oarlock.kernels.types import Array
from oarlock.model.resolved import ResolvedConfig
from oarlock.proto import DataConfig


def _moved(slope: Array, rises: Array, old: Sequence[float], new: Sequence[float]) -> Array:
    """The bins' vectors with which the quantiles `new` give each number the vector that it had."""
    bins = len(rises)
    edges = np.linspace(0, 1, bins + 1)
    numbers = np.interp(edges, np.linspace(0, 1, len(new)), new)
    passed = (bins * places_among(numbers, old)[:, None] - np.arange(bins)).clip(0, 1)
    even = 2 * slope / bins
    moved: Array = np.diff(passed @ (rises + even), axis=0) - even
    return moved


def requantiled(
    arrays: dict[str, Array], stored: DataConfig, resolved: ResolvedConfig
) -> Iterator[tuple[str, Array]]:
    """The new value of each parameter that goes by quantiles. `arrays` suit the new columns."""
    earlier = {column_key(fit.column): fit for entry in stored.columns for fit in entry.fitted}
    entries = {
        each.layer: each for each in resolved.config.data.columns if each.type == "quantiles"
    }
    for node in resolved.graph.nodes():
        if node.config.type != "number_embedding" or node.inputs[0] not in entries:
            continue
        if any(np.shape(arrays.get(each.name, ())) != each.shape for each in node.layer.parameters):
            continue
        slopes, rises = (arrays[each.name].copy() for each in node.layer.parameters)
        for row, fit in enumerate(entries[node.inputs[0]].fitted):
            old = earlier.get(column_key(fit.column))
            if old and old.quantiles != fit.quantiles and overlap(old.quantiles, fit.quantiles):
                rises[row] = _moved(slopes[row], rises[row], old.quantiles, fit.quantiles)
        yield node.layer.parameters[1].name, rises
