"""Launches of the kernels of ensembles and of embedded numbers."""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.reference.tabular import TabularKernels
from oarlock.kernels.types import Array


class CpuTabular(NativeFamily, TabularKernels):
    """The members' scales and the numbers' embeddings, compiled."""

    def _on_members(self, kernel: str, most_tasks: int, of_all: Array, **arrays: Any) -> None:
        """`of_all` has every member, and `x` may have one."""
        samples, members, size = of_all.shape
        self.launch(
            f"tabular.{kernel}",
            self.tasks_for(of_all.size, most_tasks, per_thread=1),
            samples=samples,
            members=members,
            x_members=arrays["x"].shape[1],
            size=size,
            **arrays,
        )

    def scale_members(self, x: Array, scales: Array, y: Array) -> None:
        self._on_members("scale", len(y), y, x=x, scales=scales, y=y)

    def scale_members_backward(self, dy: Array, scales: Array, dx: Array) -> None:
        self._on_members("scale_backward", len(dy), dy, x=dx, scales=scales, y=dy)

    def scale_members_scale_gradient(self, x: Array, dy: Array, dscales: Array) -> None:
        self._on_members("scale_gradient", len(dscales), dy, x=x, scales=dscales, y=dy)

    def _on_numbers(self, kernel: str, x: Array, slopes: Array, rises: Array, y: Array) -> None:
        values, bins, width = rises.shape
        self.launch(
            f"tabular.{kernel}",
            self.tasks_for(y.size + rises.size, values, per_thread=1),
            scratch=(bins + 1) * width,
            x=x,
            slopes=slopes,
            rises=rises,
            y=y,
            rows=len(x),
            values=values,
            bins=bins,
            width=width,
        )

    def embed_numbers(self, x: Array, slopes: Array, rises: Array, y: Array) -> None:
        self._on_numbers("embed", x, slopes, rises, y)

    def embed_numbers_backward(self, x: Array, dy: Array, dslopes: Array, drises: Array) -> None:
        self._on_numbers("embed_backward", x, dslopes, drises, dy)
