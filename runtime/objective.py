"""The number that training minimises: the weighted sum of a plan's costs, over all ranks."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from oarlock.graph.operation import Key
from oarlock.kernels.types import Array
from oarlock.runtime.shares import Share
from oarlock.values.spec import Rows


class Objective:
    """The terms of one plan's objective, with their weights."""

    def __init__(
        self,
        weights: Mapping[str, float],
        values: Mapping[Key, Array],
        rows: Mapping[Key, Rows],
        share: Share,
    ) -> None:
        self._weights = weights
        self._values = values
        self._rows = rows
        self._share = share

    def total(self, mean: bool) -> float:
        """The objective of the whole batch: a sum over its rows, or their mean."""
        terms = (self._term(name) / self._divisor(name, mean) for name in self._weights)
        return self._share.total(sum(terms))

    def gradient(self, name: str, mean: bool, divisor: int | None) -> float:
        """The derivative of `total`, or of the sum / divisor, by each value of one term."""
        return self._weights[name] / self._divisor(name, mean, divisor)

    def _term(self, name: str) -> float:
        """One weighted term, summed over this rank's rows."""
        key = Key(name)
        costs = self._values[key][: self._rows[key].total]
        return self._weights[name] * float(costs.sum(dtype=np.float64))

    def _divisor(self, name: str, mean: bool, given: int | None = None) -> int:
        key = Key(name)
        if not given:
            given = max(1, self._share.whole(key).rows) if mean else 1
        return given * self._share.copies(key)
