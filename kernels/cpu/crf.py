"""Launches of the CRF kernels, which split the sequences among tasks."""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.cpu.threads import aligned_zeros
from oarlock.kernels.reference.crf import CrfKernels
from oarlock.kernels.types import Array


class CpuCrf(NativeFamily, CrfKernels):
    """The CRF, with a share of the sequences for each task."""

    def _tasks(self, lengths: Array, x: Array) -> int:
        return self.tasks_for(x.size * x.shape[1], len(lengths), per_thread=2)

    def _launch(self, kernel: str, lengths: Array, x: Array, **arrays: Any) -> None:
        tags = x.shape[1]
        self.launch(
            kernel,
            self._tasks(lengths, x),
            scratch=(tags + 3) * tags,
            starts=self.offsets(lengths),
            sequences=len(lengths),
            tags=tags,
            x=x,
            **arrays,
        )

    def forward(
        self, lengths: Array, x: Array, w: Array, ids: Array, alphas: Array, cost: Array
    ) -> None:
        self._launch("crf.forward", lengths, x, w=w, ids=ids, alphas=alphas, cost=cost)

    def backward(
        self,
        lengths: Array,
        x: Array,
        w: Array,
        ids: Array,
        alphas: Array,
        dcost: Array,
        dx: Array,
        dw: Array,
    ) -> None:
        tasks = self._tasks(lengths, x)
        sums = aligned_zeros(tasks * w.size)
        arrays = {"w": w, "ids": ids, "alphas": alphas, "dcost": dcost, "dx": dx, "sums": sums}
        self._launch("crf.backward", lengths, x, **arrays)
        self.launch("matrix.sum_rows", 1, x=sums, rows=tasks, width=w.size, sums=dw)
