"""Costs, one value for each row."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from oarlock.kernels.recording import Family, recorded
from oarlock.kernels.types import Array


def _labelled(xp: Any, ids: Array) -> tuple[Array, Array]:
    """Indexes each row's labelled cell, keeping a column's shape."""
    return xp.arange(len(ids))[:, None], ids[:, None]


class ClassShares(NamedTuple):
    """Makes a row's cross-entropy own[id] * -ln p[id] + the sum of spread[c] * -ln p[c]."""

    own: Array | None = None  # None stands for ones
    spread: Array | None = None  # None stands for zeros


PLAIN_SHARES = ClassShares()


def _own_share(shares: ClassShares, ids: Array) -> Any:
    return 1 if shares.own is None else shares.own[ids][:, None]


class CostKernels(Family):
    """Costs, with one value for each row.

    Inputs are [rows, size], ids int32 [rows], and cost and dcost [rows, 1].
    """

    @recorded
    def cross_entropy(
        self, p: Array, ids: Array, cost: Array, shares: ClassShares = PLAIN_SHARES
    ) -> None:
        """cost = -ln p[id], or what the shares make of that."""
        cost[...] = -np.log(p[_labelled(self.xp, ids)]) * _own_share(shares, ids)
        if shares.spread is not None:
            cost -= (np.log(p) * shares.spread).sum(1, keepdims=True)

    @recorded
    def cross_entropy_backward(
        self, p: Array, ids: Array, dcost: Array, dp: Array, shares: ClassShares = PLAIN_SHARES
    ) -> None:
        labelled = _labelled(self.xp, ids)
        dp[...] = 0 if shares.spread is None else -dcost * shares.spread / p
        dp[labelled] -= dcost * _own_share(shares, ids) / p[labelled]

    @recorded
    def softmax_cross_entropy(
        self,
        x: Array,
        ids: Array,
        shares: ClassShares,
        statistics: Array,
        winners: Array,
        cost: Array,
    ) -> None:
        """The cross-entropy of p = softmax(x), which stays finite where p underflows.

        `statistics`, [rows, 2], gets each row's largest x and the sum of e^(x - largest).
        `winners` gets the first class with that x. In a row with a NaN, it may be any class.
        """
        largest = statistics[:, :1]
        divisor = statistics[:, 1:]
        largest[...] = x.max(1, keepdims=True)
        winners[...] = x.argmax(1)
        shifted = x - largest
        divisor[...] = np.exp(shifted).sum(1, keepdims=True)
        log_sum = np.log(divisor)
        cost[...] = (log_sum - shifted[_labelled(self.xp, ids)]) * _own_share(shares, ids)
        if shares.spread is not None:
            cost += ((log_sum - shifted) * shares.spread).sum(1, keepdims=True)

    @recorded
    def softmax_cross_entropy_backward(
        self, x: Array, ids: Array, shares: ClassShares, statistics: Array, dcost: Array, dx: Array
    ) -> None:
        """dx may be x."""
        p = np.exp(x - statistics[:, :1]) / statistics[:, 1:]
        own = dcost * _own_share(shares, ids)
        dx[...] = own * p
        if shares.spread is not None:
            dx += dcost * (shares.spread.sum() * p - shares.spread)
        dx[_labelled(self.xp, ids)] -= own

    @recorded
    def square_error(self, a: Array, b: Array, cost: Array) -> None:
        """cost = the sum of (a - b)^2 over each row."""
        cost[...] = np.square(a - b).sum(1, keepdims=True)

    @recorded
    def square_error_backward(self, a: Array, b: Array, dcost: Array, da: Array) -> None:
        da[...] = 2 * (a - b) * dcost
