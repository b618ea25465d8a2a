"""Launches of the compiled costs."""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.reference.cost import ClassShares, CostKernels
from oarlock.kernels.types import Array


def _softmax_arguments(
    x: Array, ids: Array, shares: ClassShares, statistics: Array
) -> dict[str, Any]:
    """x stands in for the shares that are left out."""
    return {
        "x": x,
        "ids": ids,
        "has_own": shares.own is not None,
        "own": x if shares.own is None else shares.own,
        "has_spread": shares.spread is not None,
        "spread": x if shares.spread is None else shares.spread,
        "statistics": statistics,
    }


class CpuCost(NativeFamily, CostKernels):
    """Softmax cross-entropy and the square error, compiled. The reference computes the rest."""

    def _by_rows(self, kernel: str, like: Array, **arguments: Any) -> None:
        rows, width = like.shape
        tasks = self.tasks_for(like.size, rows)
        self.launch(kernel, tasks, rows=self.in_use(like), width=width, **arguments)

    def softmax_cross_entropy(
        self,
        x: Array,
        ids: Array,
        shares: ClassShares,
        statistics: Array,
        winners: Array,
        cost: Array,
    ) -> None:
        arguments = _softmax_arguments(x, ids, shares, statistics)
        self._by_rows("cost.softmax_cross_entropy", x, **arguments, winners=winners, cost=cost)

    def softmax_cross_entropy_backward(
        self, x: Array, ids: Array, shares: ClassShares, statistics: Array, dcost: Array, dx: Array
    ) -> None:
        arguments = _softmax_arguments(x, ids, shares, statistics)
        self._by_rows("cost.softmax_cross_entropy_backward", x, **arguments, dcost=dcost, dx=dx)

    def square_error(self, a: Array, b: Array, cost: Array) -> None:
        self._by_rows("cost.square_error", a, a=a, b=b, cost=cost)

    def square_error_backward(self, a: Array, b: Array, dcost: Array, da: Array) -> None:
        self._by_rows("cost.square_error_backward", a, a=a, b=b, dcost=dcost, da=da)
