"""The cost and the metrics of many batches together."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from oarlock.data.dataset import Batch, Dataset, rows_of
from oarlock.errors import RunError
from oarlock.graph.engine import Engine, Request
from oarlock.graph.plan import Plan
from oarlock.layers.arrangement import Kind, lengths_of, spans
from oarlock.layers.base import Call
from oarlock.layers.cost import Cost
from oarlock.proto.vocabularies import vocabularies
from oarlock.trainer.job import Job
from oarlock.trainer.learner import DIVERGENCE_FIX, TRAINING
from oarlock.trainer.sequence_scores import are_chunk_tags, chunks, edit_distance

_LARGEST_EXPONENT = 700
# Every metric is a function of one ratio of sums, and so does not depend on the batch size.
_OF_RATIO: dict[str, Callable[[float], float]] = {
    "rmse": math.sqrt,
    "perplexity": lambda mean: math.exp(min(mean, _LARGEST_EXPONENT)),
}
Share = tuple[str, float, int]  # a metric, and what a batch adds above and below its line


class _Judged(NamedTuple):
    name: str
    layer: Cost
    label: str
    chunk_tags: list[str]  # by id, if the labels are such


def _of_numbers(cost: _Judged, call: Call, batch: Batch) -> Iterator[Share]:
    difference = (call.inputs[0] - call.inputs[1]).ravel()
    # np.dot would wake BLAS's threads.
    yield "rmse", float(np.einsum("i,i", difference, difference)), difference.size


def _of_classes(cost: _Judged, call: Call, batch: Batch) -> Iterator[Share]:
    predicted, wanted = cost.layer.best_ids(call), call.inputs[1]
    lengths = next((rows.lengths for rows in call.rows[:2] if rows.lengths is not None), None)
    yield "accuracy", int(np.count_nonzero(predicted == wanted)), len(wanted)
    if lengths is None:
        return
    if cost.chunk_tags:
        truth = rows_of(batch.tags[cost.label])
        for span in spans(lengths):
            found, real = chunks(cost.chunk_tags[i] for i in predicted[span]), chunks(truth[span])
            yield "chunk_f1", 2 * len(found & real), len(found) + len(real)
    elif cost.layer.output_kind == Kind.ROWS and len(call.inputs) == 2:
        yield "perplexity", float(call.output.sum(dtype=np.float64)), len(wanted)


def _of_labels(cost: _Judged, call: Call, batch: Batch) -> Iterator[Share]:
    predicted, wanted = cost.layer.best_ids(call), call.inputs[1]
    for steps, labels in zip(spans(call.lengths), spans(lengths_of(call.rows[1])), strict=True):
        own = predicted[steps]
        edits = edit_distance(own[own >= 0].tolist(), wanted[labels].tolist())
        yield "edit_distance", edits, 1
        yield "label_error_rate", edits, len(wanted[labels])


_MEASURES = {"numbers": _of_numbers, "classes": _of_classes, "labels": _of_labels}


class Scores:
    """`decoding` adds the metrics that need a search or a loop in Python, which training skips."""

    def __init__(self, job: Job, decoding: bool) -> None:
        graph, tokens = job.graph, vocabularies(job.config.data)
        self._terms = list(graph.objective)
        self._costs = []
        for node in graph.needed_for(graph.objective):
            if isinstance(node.layer, Cost) and (decoding or node.layer.output_kind == Kind.ROWS):
                tags = tokens.get(node.inputs[1], [])
                chunk_tags = ["O", *tags] if decoding and are_chunk_tags(tags) else []
                self._costs.append(_Judged(node.name, node.layer, node.inputs[1], chunk_tags))
        self._sums: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0, 0])

    def _count(self, layer: str, metric: str, above: float, below: int) -> None:
        sums = self._sums[layer, metric]
        sums[0] += above
        sums[1] += below

    def add(self, plan: Plan, batch: Batch) -> None:
        for name in self._terms:
            self._count(name, "cost", plan.term(name), len(plan.value(name)))
        for cost in self._costs:
            for share in _MEASURES[cost.layer.predicts](cost, plan.cost_call(cost.name), batch):
                self._count(cost.name, *share)

    def result(self) -> dict[str, float]:
        result = {"cost": 0.0}
        for (layer, metric), (above, below) in self._sums.items():
            value = _OF_RATIO.get(metric, float)(above / max(below, 1))
            if metric == "cost":
                result[metric] += value
            else:
                result[f"{metric}/{layer}" if metric in result else metric] = value
        return result


def evaluate(job: Job, engine: Engine, dataset: Dataset) -> dict[str, float]:
    """Scores every sample once."""
    scores = Scores(job, decoding=True)
    engine.reset_state()
    for batch in dataset.batches(job.config.training.batch_size):
        plan = engine.forward(batch, Request(objective=True))
        if not math.isfinite(plan.cost(mean=True)):
            origin = engine.forward(batch, TRAINING).not_finite_origin()
            raise RunError(f"the held-out data cannot be scored: {origin}. {DIVERGENCE_FIX}")
        scores.add(plan, batch)
    return {"samples": len(dataset), **scores.result()}
