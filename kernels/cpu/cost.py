"""Launches of the compiled costs."""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.reference.cost import CostKernels
from oarlock.kernels.types import Array


class CpuCost(NativeFamily, CostKernels):
    """Softmax cross-entropy and the square error, compiled. The reference computes the rest."""

    def _by_rows(self, kernel: str, like: Array, **arguments: Any) -> None:
        rows, width = like.shape
        tasks = self.tasks_for(like.size, rows)
        self.launch(kernel, tasks, rows=self.in_use(like), width=width, **arguments)

    def softmax_cross_entropy(self, x: Array, ids: Array, p: Array, cost: Array) -> None:
        self._by_rows("cost.softmax_cross_entropy", x, x=x, ids=ids, p=p, cost=cost)

    def softmax_cross_entropy_backward(self, p: Array, ids: Array, dcost: Array, dx: Array) -> None:
        self._by_rows("cost.softmax_cross_entropy_backward", p, p=p, ids=ids, dcost=dcost, dx=dx)

    def square_error(self, a: Array, b: Array, cost: Array) -> None:
        self._by_rows("cost.square_error", a, a=a, b=b, cost=cost)

    def square_error_backward(self, a: Array, b: Array, dcost: Array, da: Array) -> None:
        self._by_rows("cost.square_error_backward", a, a=a, b=b, dcost=dcost, da=da)
