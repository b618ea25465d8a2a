"""The metrics that go with each kind of cost. None depends on the size of the batches."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.data.dataset import Batch
from oarlock.data.encoders.base import TargetInfo
from oarlock.data.encoders.text import CHUNK_MARKS
from oarlock.data.tags import are_chunk_tags, chunks
from oarlock.kernels.types import Array
from oarlock.layers.base import Call
from oarlock.layers.costs.base import Cost
from oarlock.layers.rows import lengths_of, spans
from oarlock.trainer.metrics.class_scores import (
    ClassCounts,
    mean_auc,
    mean_average_precision,
    places_of,
)
from oarlock.trainer.metrics.sequence_scores import ChunkCounts, edit_distance
from oarlock.values.ragged import rows_of

_LARGEST_EXPONENT = 700
_MOST_KEPT_SCORES = 1 << 25  # AUC needs them all; past this many it is left out


class MetricContext(NamedTuple):
    """What a metric knows of its cost."""

    layer: Cost
    label: str
    target_info: TargetInfo
    is_sequence: bool
    top_k: Sequence[int]
    in_full: bool  # training takes only the metrics that cost next to nothing


class Metric(ABC):
    """The scores that suit one kind of cost, summed over batches as ratios."""

    def __init__(self, context: MetricContext) -> None:
        self._context = context
        self._numerators = Counter[str]()
        self._denominators = Counter[str]()

    @abstractmethod
    def names(self) -> list[str]:
        """The scores that it gives, wherever the data defines them."""

    @abstractmethod
    def add(self, cost: Any, call: Call, batch: Batch) -> None:
        """Counts a batch. `cost` is the layer that ran on it."""

    def _fetched(self, call: Call, *arrays: Array) -> Sequence[Any]:
        """The namespace to work in, and these arrays in it.

        Training's counts are made and kept on the device, so that a step need not wait for them.
        """
        kernels = call.kernels
        return [np, *map(kernels.fetch, arrays)] if self._context.in_full else [kernels.xp, *arrays]

    def _count(self, metric: str, numerator: Any, denominator: Any) -> None:
        # Not in place: a device's count of whole numbers may get a float.
        self._numerators[metric] = self._numerators[metric] + numerator
        self._denominators[metric] = self._denominators[metric] + denominator

    def _values(self) -> dict[str, float]:
        return {
            name: numerator / max(denominator, 1)
            for name, (numerator, denominator) in self.state().items()
        }

    def details(self) -> dict[str, Any]:
        """The baseline, and any scores for each class."""
        return {}

    def state(self) -> dict[str, tuple[float, float]]:
        return {
            name: (float(n), float(self._denominators[name]))
            for name, n in self._numerators.items()
        }

    def restore(self, state: Mapping[str, Sequence[float]]) -> None:
        for name, counts in state.items():
            self._count(name, *counts)

    def __getstate__(self) -> dict[str, Any]:
        """What travels to another rank's `absorb`."""
        own = {name: value for name, value in vars(self).items() if name != "_context"}
        return own | {
            side: Counter({name: float(n) for name, n in own[side].items()})
            for side in ("_numerators", "_denominators")
        }

    def absorb(self, other: Any) -> None:
        """Adds what a metric of the same cost has seen."""
        self.restore(other.state())

    def result(self) -> dict[str, float]:
        values = self._values()
        return {
            name: values[name] for name in self.names() if math.isfinite(values.get(name, math.nan))
        }


class RegressionMetric(Metric):
    """RMSE, MAE and R², in the target's own units."""

    def __init__(self, context: MetricContext) -> None:
        super().__init__(context)
        self._origin: Array | None = None  # a target; distances from it do not cancel when squared
        self._sums: Any = 0
        self._rows = 0
        self._squares = 0.0

    def names(self) -> list[str]:
        return ["rmse", "mae", "r2"] if self._context.in_full else ["rmse"]

    def add(self, cost: Any, call: Call, batch: Batch) -> None:
        xp, predicted, wanted = self._fetched(call, *call.inputs[:2])
        if spreads := self._context.target_info.spreads:  # in the user's own units
            units = xp.asarray(spreads)
            predicted = predicted * units
            wanted = wanted * units
        latest = batch.metric_inputs.get(self._context.label)
        if spreads and latest is not None and self._context.in_full:
            misses = xp.asarray(rows_of(latest)) * units - wanted
            self._count("baseline", xp.square(misses).sum(), wanted.size)
        errors = (predicted - wanted).ravel()
        squares = xp.einsum("i,i", errors, errors)  # np.dot would wake BLAS's threads
        self._count("mse", squares.astype(float), errors.size)
        if self._context.in_full and len(wanted):
            self._count("mae", abs(errors).sum(dtype=float), errors.size)
            self._origin = wanted[0].astype(float) if self._origin is None else self._origin
            distances = wanted - self._origin
            self._rows = self._rows + len(wanted)
            self._sums = self._sums + distances.sum(0)
            self._squares += np.square(distances).sum()

    def absorb(self, other: RegressionMetric) -> None:
        super().absorb(other)
        if other._origin is not None:
            self._origin = other._origin if self._origin is None else self._origin
            shift = other._origin - self._origin
            rows = other._rows
            self._squares += other._squares + (shift * (2 * other._sums + rows * shift)).sum()
            self._rows = self._rows + rows
            self._sums = self._sums + other._sums + rows * shift

    def _values(self) -> dict[str, float]:
        values = super()._values()
        spread = self._spread()
        r2 = 1 - float(self._numerators["mse"]) / spread if spread > 0 else math.nan
        return values | {"rmse": math.sqrt(values.get("mse", 0)), "r2": r2}

    def _spread(self) -> float:
        return max(float(self._squares - np.square(self._sums).sum() / max(self._rows, 1)), 0)

    def details(self) -> dict[str, Any]:
        if "baseline" in self._numerators:
            return {
                "baseline_rmse": math.sqrt(self._values()["baseline"]),
                "baseline": "the last value that is known",
            }
        rmse = math.sqrt(self._spread() / max(self._denominators["mse"], 1))
        return {"baseline_rmse": rmse, "baseline": "always the mean of these targets"}


class _PerClassMetric(Metric):
    """The base of the metrics that count right and wrong choices for each class."""

    def __init__(self, context: MetricContext) -> None:
        super().__init__(context)
        self._counts = ClassCounts()
        self._kept: list[tuple[Array, Array]] = []
        self._scores_seen = 0
        scores = context.layer.reads[0]
        self._is_mask = scores.is_image and scores.shape[0] < scores.size
        self._has_auc = context.in_full and not self._is_mask and not context.is_sequence

    def names(self) -> list[str]:
        names = ["accuracy"]
        if not self._context.in_full:
            return names
        if self._is_mask:
            names.append("iou")
        names += ["precision", "recall", "f1"]
        if self._has_auc:
            names += ["auc", "pr_auc"]
        return names

    def _count_right(self, cost: Cost, call: Call, is_right: Array, missed: int = 0) -> Any:
        """Counts the accuracy. Returns which of the labels are not ignored, or None for all."""
        found = cost.labelled(call)
        xp, *labelled = self._fetched(call, *(() if found is None else (found,)))
        if not labelled:
            self._count("accuracy", xp.count_nonzero(is_right), is_right.size + missed)
            return None
        right, total = map(xp.count_nonzero, (is_right & labelled[0], labelled[0]))
        self._count("accuracy", right, total + missed)
        return labelled[0]

    def _has_room(self, count: int) -> bool:
        """Counts so many more scores. If AUC cannot keep them all, it drops those that it has."""
        self._scores_seen += count
        if self._scores_seen > _MOST_KEPT_SCORES:
            self._kept.clear()
        return self._scores_seen <= _MOST_KEPT_SCORES

    def absorb(self, other: _PerClassMetric) -> None:
        super().absorb(other)
        self._counts.absorb(other._counts)
        if self._has_room(other._scores_seen):
            self._kept += other._kept

    def _values(self) -> dict[str, float]:
        values = super()._values() | self._counts.scores()
        if self._kept:
            scores, truth = map(np.concatenate, zip(*self._kept, strict=True))
            values["auc"] = mean_auc(scores, truth)
            values["pr_auc"] = mean_average_precision(scores, truth)
        return values

    def _names(self, count: int) -> list[str]:
        return list(self._context.target_info.classes) or [str(number) for number in range(count)]


class ClassificationMetric(_PerClassMetric):
    """The scores of one class for each row, pixel or step: accuracy, perplexity, F1 and more."""

    def __init__(self, context: MetricContext) -> None:
        super().__init__(context)
        self._classes = context.layer.reads[1].size
        tags = context.target_info.classes[1:]
        self._chunk_tags: list[str] = []
        self._chunks = ChunkCounts()
        if context.in_full and context.is_sequence and are_chunk_tags(tags):
            self._chunk_tags = ["O", *tags]
        self._top_k: Sequence[int] = []
        if context.in_full and context.layer.reads_probabilities:
            default = [5] if self._classes > 5 else []
            self._top_k = context.top_k or default

    def names(self) -> list[str]:
        accuracy, *by_class = super().names()
        names = [accuracy]
        # The data may decide whether there are sequences.
        has_sequences = self._context.is_sequence or "surprise" in self._numerators
        if self._chunk_tags:
            names.append("chunk_f1")
        elif has_sequences and self._context.layer.is_likelihood:
            names.append("perplexity")
        return [*names, *(f"top_{k}_accuracy" for k in self._top_k), *by_class]

    def add(self, cost: Any, call: Call, batch: Batch) -> None:
        context = self._context
        xp, predicted, wanted = self._fetched(call, cost.best_ids(call), call.inputs[1].ravel())
        if context.in_full and context.target_info.decision_weights and cost.reads_probabilities:
            predicted = self._balanced(cost, call)
        unseen = batch.metric_inputs.get(context.label)
        marks = None if unseen is None else rows_of(unseen)
        if marks is not None and marks.any():  # one past the classes, for all unseen ones
            wanted = xp.where(xp.asarray(marks), self._classes, wanted)
        labelled = self._count_right(cost, call, predicted == wanted)
        lengths = next((rows.lengths for rows in call.rows[:2] if rows.lengths is not None), None)
        if lengths is not None and self._chunk_tags:
            truth = [
                f"{CHUNK_MARKS[marks[row]]}-?"
                if marks is not None and marks[row]
                else self._chunk_tags[i]
                for row, i in enumerate(wanted.tolist())
            ]
            for span in spans(lengths):
                found = chunks(self._chunk_tags[i] for i in predicted[span])
                real = chunks(truth[span])
                self._count("chunk_f1", 2 * len(found & real), len(found) + len(real))
                self._chunks.add(found, real)
        elif lengths is not None:
            self._count(
                "surprise", self._fetched(call, call.output)[1].sum(dtype=float), len(wanted)
            )
        if context.in_full:
            rows = slice(None) if labelled is None else labelled
            self._counts.add_ids(predicted[rows], wanted[rows], self._classes)
            self._add_scores(cost, call, wanted[rows], rows)

    def _balanced(self, cost: Any, call: Call) -> Array:
        """The class of each row whose probability, times its decision weight, is the highest."""
        weights = self._context.target_info.decision_weights
        ids: Array = (call.kernels.fetch(cost.probabilities(call)) * weights).argmax(1)
        return ids

    def _add_scores(self, cost: Any, call: Call, wanted: Array, rows: Array | slice) -> None:
        if self._top_k:
            scores = call.kernels.fetch(call.inputs[0]).reshape(-1, self._classes)[rows]
            places = places_of(wanted % self._classes, scores)
            for k in self._top_k:
                self._count(
                    f"top_{k}_accuracy",
                    np.count_nonzero((places < k) & (wanted < self._classes)),
                    len(wanted),
                )
        count = len(wanted) * (1 if self._classes == 2 else self._classes)
        if (
            self._has_auc
            and self._has_room(count)
            and (scores := cost.class_scores(call)) is not None
        ):
            scores = call.kernels.fetch(scores)[rows]
            truth = wanted[:, None] == np.arange(self._classes)
            if self._classes == 2:
                self._kept.append((scores[:, 1:] - scores[:, :1], truth[:, 1:]))
            else:
                self._kept.append((scores.copy(), truth))

    def _values(self) -> dict[str, float]:
        values = super()._values()
        return values | {"perplexity": math.exp(min(values.get("surprise", 0), _LARGEST_EXPONENT))}

    def absorb(self, other: Any) -> None:
        super().absorb(other)
        self._chunks.absorb(other._chunks)

    def details(self) -> dict[str, Any]:
        return self._chunks.details() | self._counts.details(self._names(self._classes))


class MultiLabelMetric(_PerClassMetric):
    """The scores of a yes or a no for each label."""

    def add(self, cost: Any, call: Call, batch: Batch) -> None:
        _, scores, predicted, truth = self._fetched(call, *cost.flags(call))
        marks = batch.metric_inputs.get(self._context.label)
        missed = 0 if marks is None else int(np.count_nonzero(rows_of(marks)))  # unseen labels
        labelled = self._count_right(cost, call, predicted == truth, missed)
        if self._context.in_full:
            self._counts.add_flags(predicted, truth, missed, labelled)
        if self._has_auc and labelled is None and self._has_room(scores.size):
            self._kept.append((scores.copy(), truth))

    def details(self) -> dict[str, Any]:
        return self._counts.details(self._names(self._context.layer.reads[0].stored_shape[-1]))


class RankingMetric(Metric):
    """The share of pairs that are put in the right order."""

    def names(self) -> list[str]:
        return ["accuracy"]

    def add(self, cost: Any, call: Call, batch: Batch) -> None:
        xp, left, right, label = self._fetched(call, *call.inputs[:3])
        is_right = (left - right) * (label - 0.5) > 0
        self._count("accuracy", xp.count_nonzero(is_right), xp.count_nonzero(label != 0.5))


class ListMetric(Metric):
    """The mean NDCG of the lists, which their cost gives on each of their rows."""

    def names(self) -> list[str]:
        return ["ndcg"]

    def add(self, cost: Any, call: Call, batch: Batch) -> None:
        lists = [rows for rows in spans(call.lengths) if rows.stop > rows.start]
        ndcg = call.kernels.fetch(call.output)
        self._count("ndcg", sum(float(ndcg[rows.start, 0]) for rows in lists), len(lists))


class EditDistanceMetric(Metric):
    """How far a decoded sequence of labels is from the true one, as for CTC."""

    def names(self) -> list[str]:
        return ["edit_distance", "label_error_rate"]

    def add(self, cost: Any, call: Call, batch: Batch) -> None:
        _, predicted, wanted = self._fetched(call, cost.best_ids(call), call.inputs[1])
        for steps, labels in zip(spans(call.lengths), spans(lengths_of(call.rows[1])), strict=True):
            own = predicted[steps]
            edits = edit_distance(own[own >= 0].tolist(), wanted[labels].tolist())
            self._count("edit_distance", edits, 1)
            self._count("label_error_rate", edits, len(wanted[labels]))


METRICS: dict[str, type[Metric]] = {
    "numbers": RegressionMetric,
    "classes": ClassificationMetric,
    "flags": MultiLabelMetric,
    "order": RankingMetric,
    "ranks": ListMetric,
    "labels": EditDistanceMetric,
}
