"""The cost and the metrics of many batches together."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from oarlock.data.dataset import Batch, Dataset
from oarlock.data.encoders.base import TargetInfo
from oarlock.errors import DivergedError
from oarlock.layers.costs.base import Cost
from oarlock.layers.rows import Kind
from oarlock.model.generation.generator import generates_from_inputs
from oarlock.model.preprocessing import target_infos
from oarlock.model.resolved import ResolvedConfig
from oarlock.runtime.engine import Engine, Request
from oarlock.runtime.plan import Plan
from oarlock.system.ranks import Ranks
from oarlock.trainer.checkpoint import Checkpoint, ScoresState
from oarlock.trainer.metrics.by_cost import METRICS, Metric, MetricContext
from oarlock.trainer.metrics.evaluators import Evaluator
from oarlock.trainer.metrics.forecasts import ForecastMetric
from oarlock.trainer.metrics.generated import NAMES, GeneratedScores
from oarlock.trainer.step import DIVERGENCE_FIX, TRAINING

_LOWER_IS_BETTER = (
    "cost",
    "rmse",
    "mae",
    "mase",
    "perplexity",
    "edit_distance",
    "label_error_rate",
)


def as_loss(metric: str, value: float) -> float:
    """A number that is lower where the metric is better."""
    name = metric.partition("/")[0]
    return value if name in _LOWER_IS_BETTER or "error" in name else -value


class Scores:
    """The running cost and metrics of a model's objective.

    Without `in_full`, it has only the metrics that do not slow training.
    """

    def __init__(self, resolved: ResolvedConfig, in_full: bool) -> None:
        graph = resolved.graph
        known = target_infos(resolved.as_config)
        self._terms = list(graph.objective)
        self._is_forecast = resolved.config.data.HasField("forecast")
        self._generated = None
        if in_full and generates_from_inputs(graph):
            generated = GeneratedScores(resolved)
            self._generated = generated if generated.transducer.target in graph.data else None
        self._contexts = dict[str, MetricContext]()
        for node in graph.needed_for(graph.objective):
            cost = node.layer
            if (
                isinstance(cost, Cost)
                and node.name not in graph.within
                and not (self._generated and node.inputs[1] == self._generated.transducer.target)
                and cost.predicts in METRICS
                and (in_full or cost.output_kind == Kind.ROWS)
            ):
                label = node.inputs[1]
                is_sequence = node.sources[0] in graph.sequences
                target = known.get(label, TargetInfo())
                self._contexts[node.name] = MetricContext(
                    cost, label, target, is_sequence, resolved.config.training.top_k, in_full
                )
        fed = graph.data_for(graph.objective).keys()  # nothing else is read
        asked = (each for each in graph.config.evaluators if in_full)
        self._asked = [each for each in asked if graph.data_for(each.input_layers).keys() <= fed]
        self.request = Request(
            tuple(name for each in self._asked for name in each.input_layers), True
        )
        self.reset()

    def reset(self) -> None:
        if self._generated:
            self._generated.reset()
        self._evaluators = list(map(Evaluator, self._asked))
        self._totals = defaultdict[str, Any](float)  # they stay on the device until they are read
        self._rows = Counter[str]()
        self._metrics: dict[str, Metric] = {
            name: (ForecastMetric if self._is_forecast else METRICS[context.layer.predicts])(
                context
            )
            for name, context in self._contexts.items()
        }

    def add(self, plan: Plan, batch: Batch) -> None:
        if not len(next(iter(batch.values()))):  # an empty share
            return
        for name in self._terms:
            costs = plan.value(name)
            context = self._contexts.get(name)
            unseen = batch.metric_inputs.get(context.label) if context else None
            if isinstance(unseen, np.ndarray) and unseen.dtype == bool and unseen.any():
                costs = costs[np.flatnonzero(~unseen)]  # such a label has no cost
            self._totals[name] += plan.objective[name] * costs.sum(dtype=np.float64)
            self._rows[name] += len(costs)
        for name, each in self._metrics.items():
            each.add(*plan.cost_call(name), batch)
        for evaluator in self._evaluators:
            evaluator.add(list(map(plan.result, evaluator.config.input_layers)))

    def add_generated(self, engine: Engine, batch: Batch) -> None:
        """Scores what a sequence-to-sequence model generates for the batch."""
        if self._generated and len(next(iter(batch.values()))):
            self._generated.add(engine, batch)

    def _read_totals(self) -> dict[str, float]:
        return {name: float(self._totals[name]) for name in self._terms}

    def pool(self, ranks: Ranks) -> None:
        """Moves what every rank has seen to the first."""
        if ranks.count == 1:
            return
        own = self._read_totals(), self._rows, self._metrics, self._evaluators
        for totals, rows, metrics, evaluators in ranks.collect(own):
            self._rows.update(rows)
            for name, total in totals.items():
                self._totals[name] += total
            for name, each in metrics.items():
                self._metrics[name].absorb(each)
            for mine, theirs in zip(self._evaluators, evaluators, strict=True):
                mine.absorb(theirs)
        if self._generated:
            for counts in ranks.collect(self._generated.counts):
                self._generated.counts.update(counts)
        if not ranks.is_first:
            self.reset()

    def state(self) -> ScoresState:
        """The sums so far, for a checkpoint. They are whole only without `in_full`."""
        metrics = {name: each.state() for name, each in self._metrics.items()}
        return {"totals": self._read_totals(), "rows": self._rows, "judges": metrics}

    def restore(self, checkpoint: Checkpoint) -> None:
        state = checkpoint.progress["scores"]
        if not self._metrics.keys() <= state["judges"].keys():
            raise checkpoint.mismatch()
        self.reset()
        self._totals.update(state["totals"])
        self._rows.update(state["rows"])
        for name, each in self._metrics.items():
            each.restore(state["judges"][name])

    def _keys(self) -> Iterator[tuple[str, str, str]]:
        """Each metric's key, layer and own name. Only the first to have a name goes by it alone."""
        taken: set[str] = set()
        for layer, each in self._metrics.items():
            for metric in each.names():
                yield f"{metric}/{layer}" if metric in taken else metric, layer, metric
                taken.add(metric)

    def _costs(self) -> dict[str, float]:
        totals = self._read_totals().items()
        terms = {f"cost/{name}": total / max(self._rows[name], 1) for name, total in totals}
        return {"cost": sum(terms.values())} | (terms if len(terms) > 1 else {})

    def names(self) -> Iterable[str]:
        asked = (name for each in self._evaluators for name in each.names())
        return [
            *self._costs(),
            *(key for key, _, _ in self._keys()),
            *asked,
            *(NAMES if self._generated else ()),
        ]

    def result(self) -> dict[str, float]:
        found = {layer: each.result() for layer, each in self._metrics.items()}
        own = {key: found[layer][name] for key, layer, name in self._keys() if name in found[layer]}
        asked = {key: value for each in self._evaluators for key, value in each.result().items()}
        own |= self._generated.result() if self._generated else {}
        return {**self._costs(), **own, **asked, **self._costs()}

    def details(self) -> dict[str, Any]:
        """What `test` gives besides: the baselines, and the results for each class.

        `baseline` says how the baseline predicts; with several, `baseline/<metric>` does.
        """
        keys = {(layer, metric): key for key, layer, metric in self._keys()}
        found = self._generated.details() if self._generated else {}
        rules: dict[str, str] = {}
        for layer, each in self._metrics.items():
            own = each.details()
            rule = own.pop("baseline", "")
            for metric in each.names():
                if f"baseline_{metric}" in own:
                    key = keys[layer, metric]
                    found[f"baseline_{key}"] = own.pop(f"baseline_{metric}")
                    rules[f"baseline/{key}"] = rule
            found |= {
                f"{key}/{layer}" if key in found else key: value for key, value in own.items()
            }
        if len(rules) == 1 or (rules and len(self._metrics) == 1):
            return found | {"baseline": rules.popitem()[1]}
        return found | rules


def evaluate(
    resolved: ResolvedConfig,
    engine: Engine,
    dataset: Dataset,
    scores: Scores | None = None,
    after_batch: Callable[[], None] = lambda: None,
) -> dict[str, float]:
    """Scores every sample once. Any `scores` that are given are used, and keep the details.

    Of several ranks, only the first gets the scores.
    """
    scores = scores or Scores(resolved, in_full=True)
    scores.reset()
    engine.reset_state()
    for batch in dataset.batches(
        resolved.config.training.batch_size,
        fewest=resolved.fewest_rows(train=False),
        ranks=resolved.ranks,
        keep_places=resolved.config.training.prev_batch_state,
    ):
        plan = engine.forward(batch, scores.request)
        if not math.isfinite(plan.cost(mean=True)):
            origin = engine.forward(batch, TRAINING).not_finite_origin()
            raise DivergedError(f"the held-out data cannot be scored: {origin}. {DIVERGENCE_FIX}")
        scores.add(plan, batch)
        scores.add_generated(engine, batch)
        del plan  # if the next batch outgrows its buffers, they can be freed
        after_batch()
    scores.pool(resolved.ranks)
    return {"samples": len(dataset), **scores.result()}
