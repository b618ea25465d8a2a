"""The cost and the metrics of many batches together."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oarlock.data.dataset import Dataset
from oarlock.errors import RunError
from oarlock.graph.engine import Engine, Request
from oarlock.graph.graph import Graph
from oarlock.graph.plan import Plan
from oarlock.kernels.interface import Array
from oarlock.layers.cost import Cost
from oarlock.trainer.learner import DIVERGENCE_FIX, TRAINING


class _Metric(NamedTuple):
    total: Callable[[Array, Array], float]  # over a batch; the count is the target's size
    of_mean: Callable[[float], float]


def _hits(scores: Array, ids: Array) -> float:
    return int(np.count_nonzero(scores.argmax(1) == ids))


def _squared_error(prediction: Array, target: Array) -> float:
    difference = (prediction - target).ravel()
    return float(np.einsum("i,i", difference, difference))  # np.dot would wake BLAS's threads


_METRICS = {"accuracy": _Metric(_hits, float), "rmse": _Metric(_squared_error, math.sqrt)}


class Scores:
    """Sums and counts, so that the result does not depend on the batch size."""

    def __init__(self, graph: Graph) -> None:
        self._terms = list(graph.objective)
        self._metrics: dict[str, tuple[str, _Metric]] = {}
        for node in graph.needed_for(graph.objective):
            if isinstance(node.layer, Cost):
                kind = node.layer.metric
                key = f"{kind}/{node.name}" if kind in self._metrics else kind
                self._metrics[key] = node.name, _METRICS[kind]
        self._totals: dict[tuple[str, str], float] = defaultdict(float)
        self._counts: dict[tuple[str, str], int] = defaultdict(int)

    def add(self, plan: Plan) -> None:
        for name in self._terms:
            self._totals["term", name] += plan.term(name)
            self._counts["term", name] += len(plan.value(name))
        for key, (name, metric) in self._metrics.items():
            prediction, target = plan.cost_inputs(name)[:2]
            self._totals["metric", key] += metric.total(prediction, target)
            self._counts["metric", key] += target.size

    def result(self) -> dict[str, float]:
        means = {key: total / self._counts[key] for key, total in self._totals.items()}
        metrics = {key: m.of_mean(means["metric", key]) for key, (_, m) in self._metrics.items()}
        return {"cost": sum(means["term", name] for name in self._terms), **metrics}


def evaluate(engine: Engine, dataset: Dataset, batch_size: int) -> dict[str, float]:
    """Scores every sample once."""
    scores = Scores(engine.graph)
    for feed in dataset.batches(batch_size):
        plan = engine.forward(feed, Request(objective=True))
        if not math.isfinite(plan.cost(mean=True)):
            origin = engine.forward(feed, TRAINING).not_finite_origin()
            raise RunError(f"the held-out data cannot be scored: {origin}. {DIVERGENCE_FIX}")
        scores.add(plan)
    return {"samples": len(dataset), **scores.result()}
