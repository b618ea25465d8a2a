"""Precision, recall, F1, IoU, AUC and PR-AUC, with scikit-learn's conventions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.kernels.types import Array

_MOST_IN_CONFUSION = 300  # classes
_SCORES_AT_ONCE = 1 << 18  # so that the comparisons of many classes take little memory
UNSEEN = "(unseen)"


def scores_of_class(right: int, predicted: int, wanted: int) -> dict[str, float]:
    return {
        "samples": wanted,
        "precision": right / max(predicted, 1),
        "recall": right / max(wanted, 1),
        "f1": 2 * right / (predicted + wanted),
    }


class ClassCounts:
    """How often each class was predicted, wanted and right, and the confusion matrix."""

    def __init__(self) -> None:
        self._counts: Any = 0  # rows of: right, predicted and wanted; a column for each class
        self._confusion: Any = 0
        self._is_binary = False
        self._flag_rows: Any = 0  # for each label, those in which it is not ignored

    def add_ids(self, predicted: Array, wanted: Array, classes: int) -> None:
        """Counts classes. One more stands for the labels that training never saw."""
        ids = (wanted[predicted == wanted], predicted, wanted)
        count = classes + 1
        self._counts += np.array([np.bincount(each, minlength=count) for each in ids])
        self._is_binary = classes == 2
        if classes <= _MOST_IN_CONFUSION:
            self._confusion += np.bincount(
                wanted * count + predicted, minlength=count * count
            ).reshape(count, count)

    def add_flags(
        self, predicted: Array, wanted: Array, unseen: int, labelled: Array | None = None
    ) -> None:
        """Counts labels. One more stands for any that training never saw, as in `unseen` rows."""
        kept = np.ones_like(wanted) if labelled is None else labelled
        counts = [(each & kept).sum(0) for each in (predicted & wanted, predicted, wanted)]
        self._counts += np.column_stack([counts, [0, 0, unseen]])
        self._flag_rows += kept.sum(0)

    def absorb(self, other: ClassCounts) -> None:
        self._counts += other._counts
        self._confusion += other._confusion
        self._is_binary |= other._is_binary
        self._flag_rows += other._flag_rows

    def details(self, names: Sequence[str]) -> dict[str, Any]:
        if not np.any(self._counts):
            return {}
        _, predicted, wanted = self._counts
        names = [*names, UNSEEN]
        present = np.flatnonzero(predicted + wanted).tolist()
        if np.any(self._flag_rows):
            commoner = np.maximum(wanted[:-1], self._flag_rows - wanted[:-1])
            accuracy = commoner.sum() / (self._flag_rows.sum() + wanted[-1])
            baseline = "always the commoner answer for each label"
        else:
            accuracy = wanted[:-1].max() / wanted.sum()
            baseline = f"always {names[wanted[:-1].argmax()]!r}"
        found: dict[str, Any] = {"baseline_accuracy": float(accuracy), "baseline": baseline}
        found["classes"] = {
            names[i]: scores_of_class(*self._counts[:, i].tolist()) for i in present
        }
        if np.any(self._confusion):
            found["confusion"] = self._confusion[np.ix_(present, present)].tolist()
        return found

    def scores(self) -> dict[str, float]:
        """Means over the classes that occur or are predicted. Of two classes, only IoU counts 0."""
        if not np.any(self._counts):
            return {}
        right, predicted, wanted = self._counts
        present = predicted + wanted > 0
        scored = [1] if self._is_binary else present

        def mean(numerator: Array, denominator: Array, among: Any) -> float:
            return float((numerator / np.maximum(denominator, 1))[among].mean())

        return {
            "precision": mean(right, predicted, scored),
            "recall": mean(right, wanted, scored),
            "f1": mean(2 * right, predicted + wanted, scored),
            "iou": mean(right, predicted + wanted - right, present),
        }


def places_of(ids: Array, scores: Array) -> Array:
    """How many classes come before each row's own, by their scores. The first of a tie wins."""
    classes = scores.shape[1]
    places = np.empty(len(ids), int)
    step = max(1, _SCORES_AT_ONCE // classes)
    for start in range(0, len(ids), step):
        rows = slice(start, start + step)
        own = np.take_along_axis(scores[rows], ids[rows, None], 1)
        is_earlier = np.arange(classes, dtype=np.int32) < ids[rows, None]
        is_ahead = (scores[rows] > own) | (is_earlier & (scores[rows] == own))
        places[rows] = is_ahead.sum(1, dtype=np.int32)
    return places


def mean_auc(scores: Array, truth: Array) -> float:
    """The area under the ROC curve, as a mean over the columns that have both kinds of row."""
    areas = []
    for column, is_true in zip(scores.T, truth.T, strict=True):
        yes = column[is_true]
        no = np.sort(column[~is_true])
        if len(yes) and len(no):
            beaten = sum(np.searchsorted(no, yes, side).sum() for side in ("left", "right"))
            areas.append(beaten / (2 * len(yes) * len(no)))  # a tie counts as half
    return float(np.mean(areas)) if areas else math.nan


def mean_average_precision(scores: Array, truth: Array) -> float:
    """The area under the precision-recall curve, as a mean over the same columns as `mean_auc`."""
    areas = []
    for column, is_true in zip(scores.T, truth.T, strict=True):
        yes = np.sort(column[is_true])
        if 0 < len(yes) < len(column):
            found = len(yes) - np.searchsorted(yes, yes)
            chosen = len(column) - np.searchsorted(np.sort(column), yes)
            areas.append((found / chosen).mean())
    return float(np.mean(areas)) if areas else math.nan
