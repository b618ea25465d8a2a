"""Checks that the data feeds every data layer, with sequences whose lengths suit the model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from oarlock.data.dataset import Dataset, Indexes
from oarlock.data.forecast.layout import AHEAD, HISTORY, WEIGHTS
from oarlock.errors import DataError
from oarlock.graph.graph import Graph
from oarlock.graph.lowering import lower
from oarlock.graph.operation import Operation
from oarlock.model.resolved import ResolvedConfig
from oarlock.runtime.batch_rows import arrange
from oarlock.values.spec import Rows, Spec

_BLOCK = 4096  # samples that are checked together


def require_fed(resolved: ResolvedConfig, layers: Mapping[str, Spec]) -> None:
    """Refuses a config in which no column, and no running text, feeds one of `layers`."""
    data = resolved.config.data
    fed = [data.text.layer, data.text.next_layer, *(entry.layer for entry in data.columns)]
    if data.HasField("forecast"):
        fed += [HISTORY, AHEAD, WEIGHTS]
    if missing := [name for name in layers if name not in fed]:
        problem = f"nothing in the files feeds the data layer {missing[0]!r}. Give it a column."
        raise resolved.source.error(("data",), problem)


def require_matching_lengths(
    graph: Graph,
    dataset: Dataset,
    layers: Mapping[str, Spec],
    place_of: Callable[[int], str],
    fetched: Sequence[str] = (),
) -> None:
    """Refuses the first sample that a layer would refuse, such as tags that outnumber their words.

    `place_of` says where a sample is in the user's file. With nothing `fetched`, it is for the
    objective.
    """
    has_limit = any(node.layer.max_length for node in graph.nodes())
    if len(dataset.sequences(np.arange(0))) < (1 if has_limit else 2):
        return
    operations = lower(graph, fetched or graph.objective)

    def fault(samples: Indexes) -> str:
        return _fault(operations, dataset, layers, samples)

    for start in range(0, len(dataset), _BLOCK):
        samples = np.arange(start, min(start + _BLOCK, len(dataset)))
        if not fault(samples):
            continue
        for sample in samples.tolist():
            if problem := fault(np.array([sample])):
                problem = problem.replace("sequence 0", "this row")
                raise DataError(f"{place_of(sample)}: {problem} {_lengths(dataset, sample)}")


def _lengths(dataset: Dataset, sample: int) -> str:
    """The lengths that a sample feeds to the data layers, which the user can find in the file."""
    counts = []
    for name, column in dataset.sequences(np.array([sample])).items():
        steps = len(column.values)
        counts.append(f"{name!r} has {steps} {'step' if steps == 1 else 'steps'}")
    return f"Its sequences: {', '.join(counts)}."


def _fault(
    operations: Sequence[Operation], dataset: Dataset, layers: Mapping[str, Spec], samples: Indexes
) -> str:
    """Why a layer would refuse these samples; empty if none would."""
    rows = {name: Rows(name, len(samples), None) for name in layers}
    for name, column in dataset.sequences(samples).items():
        ids = column.values.reshape(-1) if layers[name].ids else None
        rows[name] = Rows(name, len(column.values), column.lengths, ids, column.sublengths)
    try:
        arrange(operations, rows)
    except DataError as error:
        return str(error)
    return ""
