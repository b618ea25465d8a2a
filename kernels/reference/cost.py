"""Costs, one value for each row."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.kernels.recording import Family, recorded
from oarlock.kernels.reference.activation import softmax
from oarlock.kernels.types import Array


def _labelled(xp: Any, ids: Array) -> tuple[Array, Array]:
    """Indexes each row's labelled cell, keeping a column's shape."""
    return xp.arange(len(ids))[:, None], ids[:, None]


class CostKernels(Family):
    """Costs, with one value for each row.

    Inputs are [rows, size], ids int32 [rows], and cost and dcost [rows, 1].
    """

    @recorded
    def cross_entropy(self, p: Array, ids: Array, cost: Array) -> None:
        """cost = -ln p[id]."""
        cost[...] = -np.log(p[_labelled(self.xp, ids)])

    @recorded
    def cross_entropy_backward(self, p: Array, ids: Array, dcost: Array, dp: Array) -> None:
        dp[...] = 0
        dp[_labelled(self.xp, ids)] = -dcost / p[_labelled(self.xp, ids)]

    @recorded
    def softmax_cross_entropy(self, x: Array, ids: Array, p: Array, cost: Array) -> None:
        """p = softmax(x), and cost = -ln p[id], which stays finite where p underflows."""
        shifted = x - x.max(1, keepdims=True)
        cost[...] = np.log(np.exp(shifted).sum(1, keepdims=True)) - shifted[_labelled(self.xp, ids)]
        p[...] = softmax(x)

    @recorded
    def softmax_cross_entropy_backward(self, p: Array, ids: Array, dcost: Array, dx: Array) -> None:
        dx[...] = p * dcost
        dx[_labelled(self.xp, ids)] -= dcost

    @recorded
    def square_error(self, a: Array, b: Array, cost: Array) -> None:
        """cost = the sum of (a - b)^2 over each row."""
        cost[...] = np.square(a - b).sum(1, keepdims=True)

    @recorded
    def square_error_backward(self, a: Array, b: Array, dcost: Array, da: Array) -> None:
        da[...] = 2 * (a - b) * dcost
