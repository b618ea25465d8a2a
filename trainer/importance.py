"""Permutation importance: how much worse a model scores when one column is shuffled."""

from __future__ import annotations

import copy
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oarlock.data.dataset import Batch, Dataset
from oarlock.data.forecast.layout import ForecastLayout
from oarlock.errors import Error
from oarlock.graph.predictions import predictions_of
from oarlock.model.preprocessing import open_pipeline
from oarlock.model.resolved import ResolvedConfig
from oarlock.runtime.engine import Engine
from oarlock.trainer.metrics.scores import Scores
from oarlock.values.ragged import rows_of

_FEWEST_PAIRS, _MOST_PAIRS = 100, 5000  # of a row and the one whose value it gets
_MOST_SHUFFLES = 10
_FLOPS = 2e11  # that all the columns may take together
_USUAL_STEPS = 16  # of a sequence

# The values that a column feeds, by data layer. None stands for all of a layer.
Places = dict[str, list[int] | None]


class Importance(NamedTuple):
    """A model's error on some rows, and how much each column's shuffling adds to it."""

    metric: str
    score: float
    by_column: dict[str, float]  # the largest first


def _owners(resolved: ResolvedConfig) -> Mapping[str, Sequence[str]]:
    """The column of each value of each input. An input that is fed as a whole has one."""
    pipeline = open_pipeline(resolved.as_config, resolved.graph.data_for(resolved.graph.objective))
    if resolved.config.data.HasField("forecast"):
        return ForecastLayout(pipeline).owners()
    inputs = [each for each in pipeline.encoders if not each.role.is_scored]
    owners = defaultdict[str, list[str]](list)
    together: dict[str, str] = {}  # columns that one layer reads as a whole, such as two texts
    for each in inputs:
        own = each.owners()
        owners[each.entry.layer] += own
        together |= {name: own[0] for name in each.columns if name not in own}
    return {layer: [together.get(name, name) for name in own] for layer, own in owners.items()}


def input_columns(resolved: ResolvedConfig) -> dict[str, Places]:
    """The columns that the model reads, and what each feeds."""
    found = defaultdict[str, Places](dict)
    for layer, owners in _owners(resolved).items():
        positions = defaultdict[str, list[int]](list)
        for position, name in enumerate(owners):
            positions[name].append(position)
        for name in filter(None, positions):
            found[name][layer] = positions[name] if len(positions) > 1 else None
    return found


def _mixed(batch: Batch, other: Batch, places: Places) -> Batch:
    """The batch, with the other's values in these places."""
    mixed = copy.copy(batch)
    for layer in places.keys() & batch.keys():
        mixed[layer] = other[layer]
        if (positions := places[layer]) is not None:
            values = mixed[layer] = rows_of(batch[layer]).copy()
            flat = rows_of(other[layer]).reshape(len(values), -1)
            values.reshape(len(values), -1)[:, positions] = flat[:, positions]
    return mixed


def _pair_count(resolved: ResolvedConfig, columns: int, rows: int) -> int:
    graph = resolved.graph
    flops = sum(
        node.layer.flops * (_USUAL_STEPS if node.name in graph.sequences else 1)
        for node in graph.nodes()
    )
    affordable = int(_FLOPS / (columns * max(flops, 1)))
    return min(max(affordable, _FEWEST_PAIRS), _MOST_PAIRS, _MOST_SHUFFLES * rows)


def why_no_importance(resolved: ResolvedConfig) -> str:
    """What keeps a model from having importances; empty if nothing does."""
    if not (resolved.config.data.columns and resolved.graph.objective):
        return "it needs a model that reads the columns of a table, and has a cost."
    graph, predictions = predictions_of(resolved.graph)
    if resolved.config.training.prev_batch_state or any(
        each.value in graph.sequences for each in predictions
    ):
        return "it needs a model that gives one prediction for each row."
    return ""


def importance_of(resolved: ResolvedConfig, engine: Engine, dataset: Dataset) -> Importance:
    """The importance of each column, on these samples or on a seeded choice of them."""
    if problem := why_no_importance(resolved):
        raise Error(f"{resolved.source.name} cannot be explained: {problem}")
    if len(dataset) < 2:
        raise Error("one row cannot be shuffled. Give more data.")
    places = input_columns(resolved)
    count = _pair_count(resolved, len(places), len(dataset))
    rng = np.random.default_rng(0)
    orders = [rng.permutation(dataset.samples()) for _ in range(-(-count // len(dataset)))]
    own, others = (np.concatenate([np.roll(each, n) for each in orders])[:count] for n in (0, 1))
    in_full = resolved.config.data.HasField("forecast")
    plain = Scores(resolved, in_full)
    shuffled = {name: Scores(resolved, in_full) for name in places}
    for part in np.array_split(np.arange(count), max(count // _batch_size(resolved), 1)):
        batch = dataset.batch(own[part])
        other = dataset.batch(others[part])
        plain.add(engine.forward(batch, plain.request), batch)
        for name, scores in shuffled.items():
            mixed = _mixed(batch, other, places[name])
            scores.add(engine.forward(mixed, scores.request), mixed)
    before = plain.result()
    is_alone = len(resolved.graph.objective) == 1
    metric = next(
        key for key in ("mase", "rmse", "cost") if key == "cost" or (is_alone and key in before)
    )
    rises = Counter(
        {name: each.result()[metric] - before[metric] for name, each in shuffled.items()}
    )
    return Importance(metric, before[metric], dict(rises.most_common()))


def _batch_size(resolved: ResolvedConfig) -> int:
    return max(resolved.config.training.batch_size, 2)
