"""The metrics that a model asks for by name, as PaddlePaddle v1 did. They score held-out data."""

from __future__ import annotations

import math
from collections import defaultdict

import numpy as np

from oarlock.data.dataset import Column
from oarlock.data.tags import chunks
from oarlock.graph.checks import CHUNK_SCHEMES
from oarlock.kernels.types import Array
from oarlock.layers.rows import spans
from oarlock.proto.model_config_pb2 import EvaluatorConfig
from oarlock.trainer.metrics.class_scores import mean_auc
from oarlock.values.ragged import Ragged, rows_of


class Evaluator:
    """The running counts of one entry of the model's `evaluators`."""

    def __init__(self, config: EvaluatorConfig) -> None:
        self.config = config
        self._counts = defaultdict[object, float](float)
        self._kept: list[tuple[Array, Array]] = []

    def names(self) -> list[str]:
        name = self.config.name or self.config.type
        is_triple = self.config.type == "precision_recall"
        return [f"{name}.{each}" for each in ("precision", "recall", "f1")] if is_triple else [name]

    def add(self, values: list[Column]) -> None:
        """Counts a batch, given the values of its input_layers."""
        kind = self.config.type
        rows = [
            rows_of(each).reshape(len(rows_of(each)), -1) for each in values if len(rows_of(each))
        ]
        if len(rows) < len(values):
            return
        if kind == "chunk":
            lengths = (each.lengths for each in values if isinstance(each, Ragged))
            self._add_chunks(
                rows[0][:, 0], rows[1][:, 0], next(lengths, np.ones(len(rows[0]), int))
            )
            return
        count = 1 if kind == "sum" else 2
        weights = rows[count][:, 0] if rows[count:] else np.ones(len(rows[0]))
        if kind == "sum":  # for each sample, which may be a sequence
            self._counts["numerator"] += (weights * rows[0].sum(1)).sum()
            self._counts["denominator"] += weights.sum() if rows[1:] else len(values[0])
        elif kind == "last-column-auc":
            self._kept.append((rows[0][:, -1:], rows[1][:, :1] > 0))
        elif kind == "classification_error":
            self._counts["numerator"] += (weights * self._errors(*rows[:2])).sum()
            self._counts["denominator"] += weights.sum()
        else:
            for found, wanted, weight in zip(
                self._choices(rows[0]), rows[1][:, 0], weights, strict=True
            ):
                self._counts[int(found), int(wanted)] += weight

    def absorb(self, other: Evaluator) -> None:
        self._kept += other._kept
        for key, count in other._counts.items():
            self._counts[key] += count

    def _choices(self, scores: Array) -> Array:
        if scores.dtype.kind == "i":
            return scores[:, 0]
        is_one = scores.shape[1] == 1
        return scores[:, 0] > self.config.classification_threshold if is_one else scores.argmax(1)

    def _errors(self, scores: Array, labels: Array) -> Array:
        if labels.shape[1] > 1:  # several labels
            wrong = (scores > self.config.classification_threshold) != (labels > 0.5)
            return np.asarray(wrong.mean(1))
        if scores.shape[1] == 1 or self.config.top_k <= 1:
            return np.asarray(self._choices(scores) != labels[:, 0])
        best = np.argsort(-scores, 1, kind="stable")[:, : self.config.top_k]
        return np.asarray((best != labels).all(1))

    def _add_chunks(self, predicted: Array, wanted: Array, lengths: Array) -> None:
        config = self.config
        marks = CHUNK_SCHEMES[self.config.chunk_scheme]
        excluded = set(map(str, config.excluded_chunk_types))

        def chunks_of(ids: Array) -> set[tuple[int, int, str]]:
            pairs = (divmod(int(each), len(marks)) for each in ids)
            tags = (
                f"{marks[mark]}-{n}" if n < config.num_chunk_types else "O" for n, mark in pairs
            )
            return {each for each in chunks(tags) if each[2] not in excluded}

        for span in spans(lengths):
            found = chunks_of(predicted[span])
            real = chunks_of(wanted[span])
            self._counts["numerator"] += 2 * len(found & real)
            self._counts["denominator"] += len(found) + len(real)

    def _precision_and_recall(self) -> list[float]:
        """Precision, recall and F1: of positive_label, or else the mean of the classes."""
        pairs = {key: n for key, n in self._counts.items() if isinstance(key, tuple)}
        label = self.config.positive_label
        classes = [label] if label >= 0 else sorted({each for pair in pairs for each in pair})

        def mean_share(side: int) -> float:
            totals = [sum(n for pair, n in pairs.items() if pair[side] == c) for c in classes]
            shares = (
                pairs.get((c, c), 0) / n if n else 1 for c, n in zip(classes, totals, strict=True)
            )
            return sum(shares) / max(len(classes), 1)

        precision = mean_share(0)
        recall = mean_share(1)
        return [precision, recall, 2 * precision * recall / (precision + recall or 1)]

    def result(self) -> dict[str, float]:
        if self.config.type == "precision_recall":
            values = self._precision_and_recall()
        elif self._kept:
            values = [mean_auc(*map(np.concatenate, zip(*self._kept, strict=True)))]
        else:
            values = [self._counts["numerator"] / (self._counts["denominator"] or 1)]
        pairs = zip(self.names(), values, strict=True)
        return {name: float(value) for name, value in pairs if math.isfinite(value)}
