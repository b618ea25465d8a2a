"""Precision, recall, F1, IoU and AUC, with scikit-learn's conventions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.kernels.interface import Array


class ClassCounts:
    def __init__(self) -> None:
        self._counts: Any = 0  # rows of: right, predicted and wanted; a column for each class
        self._is_binary = False

    def add_ids(self, predicted: Array, wanted: Array, classes: int) -> None:
        ids = wanted[predicted == wanted], predicted, wanted
        self._counts += np.array([np.bincount(each, minlength=classes) for each in ids])
        self._is_binary = classes == 2

    def add_flags(self, predicted: Array, wanted: Array) -> None:
        self._counts += np.array([each.sum(0) for each in (predicted & wanted, predicted, wanted)])

    def scores(self) -> dict[str, float]:
        """Means over the classes that occur or are predicted. Of two classes, only IoU counts 0."""
        if not np.any(self._counts):
            return {}
        right, predicted, wanted = self._counts
        present = predicted + wanted > 0
        judged = [1] if self._is_binary else present

        def mean(above: Array, below: Array, among: Any) -> float:
            return float((above / np.maximum(below, 1))[among].mean())

        return {
            "precision": mean(right, predicted, judged),
            "recall": mean(right, wanted, judged),
            "f1": mean(2 * right, predicted + wanted, judged),
            "iou": mean(right, predicted + wanted - right, present),
        }


def mean_auc(scores: Array, truth: Array) -> float:
    """The area under the ROC curve, as a mean over the columns that have both kinds of row."""
    areas = []
    for column, is_true in zip(scores.T, truth.T, strict=True):
        yes, no = column[is_true], np.sort(column[~is_true])
        if len(yes) and len(no):
            beaten = sum(np.searchsorted(no, yes, side).sum() for side in ("left", "right"))
            areas.append(beaten / (2 * len(yes) * len(no)))  # a tie counts as half
    return float(np.mean(areas)) if areas else math.nan
