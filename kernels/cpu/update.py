"""Launches of the compiled optimizer steps."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.reference.update import SparseTable, UpdateKernels
from oarlock.kernels.types import Array

_DENSE = SparseTable(np.zeros(0, np.int32), 0)


class CpuUpdate(NativeFamily, UpdateKernels):
    """The optimizer steps, each as one pass over the weights."""

    def step(
        self,
        rule: str,
        w: Array,
        dw: Array,
        slots: Sequence[Array],
        settings: Array,
        table: SparseTable | None = None,
    ) -> None:
        used, width = table or _DENSE
        self.launch(
            f"update.{rule}",
            self.tasks_for(w.size, w.size),
            w=w,
            dw=dw,
            first=slots[0],
            second=slots[-1],
            settings=settings,
            size=w.size,
            used=used,
            rows=len(used),
            width=width,
        )

    def blend(self, x: Array, mean: Array, gain: Array) -> None:
        tasks = self.tasks_for(x.size, x.size)
        self.launch("update.blend", tasks, x=x, mean=mean, gain=gain, size=x.size)
