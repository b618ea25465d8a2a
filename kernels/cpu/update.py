"""Launches of the compiled optimizer steps."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.reference.update import UpdateKernels
from oarlock.kernels.types import Array


class CpuUpdate(NativeFamily, UpdateKernels):
    """The optimizer steps, each as one pass over the weights."""

    def step(self, rule: str, w: Array, dw: Array, slots: Sequence[Array], settings: Array) -> None:
        self.launch(
            f"update.{rule}",
            self.tasks_for(w.size, w.size),
            w=w,
            dw=dw,
            first=slots[0],
            second=slots[-1],
            settings=settings,
            size=w.size,
        )

    def blend(self, x: Array, mean: Array, gain: Array) -> None:
        tasks = self.tasks_for(x.size, x.size)
        self.launch("update.blend", tasks, x=x, mean=mean, gain=gain, size=x.size)
