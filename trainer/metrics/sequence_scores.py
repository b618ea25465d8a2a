"""Comparing sequences of labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence, Set
from typing import Any

from oarlock.trainer.metrics.class_scores import UNSEEN, scores_of_class


class ChunkCounts:
    """How many chunks of each type, such as PER, were right, predicted and wanted."""

    def __init__(self) -> None:
        self._counts = Counter[str](), Counter[str](), Counter[str]()

    def add(self, predicted: Set[tuple[int, int, str]], wanted: Set[tuple[int, int, str]]) -> None:
        for counts, own in zip(self._counts, (predicted & wanted, predicted, wanted), strict=True):
            counts.update(kind for _, _, kind in own)

    def absorb(self, other: ChunkCounts) -> None:
        for counts, more in zip(self._counts, other._counts, strict=True):
            counts.update(more)

    def details(self) -> dict[str, Any]:
        _, predicted, wanted = self._counts
        by_type = {
            UNSEEN if kind == "?" else kind: scores_of_class(*(own[kind] for own in self._counts))
            for kind in sorted(predicted + wanted)
        }
        return {"entities": by_type} if by_type else {}


def edit_distance(a: Sequence[int], b: Sequence[int]) -> int:
    """The fewest insertions, deletions and replacements that turn one into the other."""
    row = list(range(len(b) + 1))
    for i, item in enumerate(a, start=1):
        above = row
        row = [i]
        for j, other in enumerate(b):
            row.append(min(above[j] + (item != other), above[j + 1] + 1, row[j] + 1))
    return row[-1]
