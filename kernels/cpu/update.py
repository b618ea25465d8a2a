"""Launches of the compiled optimizer steps."""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.interface import Array


class Update(NativeFamily):
    def _step(self, kernel: str, w: Array, **arguments: Any) -> None:
        self.launch(kernel, self.tasks_for(w.size, w.size), w=w, size=w.size, **arguments)

    def momentum(self, w: Array, dw: Array, velocity: Array, settings: Array) -> None:
        self._step("update.momentum", w, dw=dw, velocity=velocity, settings=settings)

    def adam(self, w: Array, dw: Array, mean: Array, square: Array, settings: Array) -> None:
        self._step("update.adam", w, dw=dw, mean=mean, square=square, settings=settings)
