"""Launches of the kernels that add positions."""

from __future__ import annotations

import functools

import numpy as np

from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.reference.positions import PositionKernels, sinusoids
from oarlock.kernels.types import Array

# The kernel adds the angles of step // _STRIDE and step % _STRIDE, so that two small tables serve
# the longest sequence.
_STRIDE = 64


@functools.lru_cache(32)
def _table(count: int, stride: int, width: int) -> Array:
    return sinusoids(np, stride * np.arange(count), width).astype(np.float32)


class CpuPositions(NativeFamily, PositionKernels):
    """Sinusoidal and learned positions, compiled."""

    def add_sinusoids(self, offsets: Array, alpha: float, beta: float, x: Array, y: Array) -> None:
        rows, width = x.shape
        self.launch(
            "positions.add_sinusoids",
            self.tasks_for(x.size, rows),
            offsets=offsets,
            sequences=len(offsets) - 1,
            coarse=_table(1 << (rows // _STRIDE).bit_length(), _STRIDE, width),
            fine=_table(_STRIDE, 1, width),
            stride=_STRIDE,
            alpha=alpha,
            beta=beta,
            x=x,
            y=y,
            width=width,
        )

    def add_learned(self, offsets: Array, table: Array, x: Array, y: Array) -> None:
        self.launch(
            "positions.add_learned",
            self.tasks_for(x.size, len(x)),
            offsets=offsets,
            sequences=len(offsets) - 1,
            table=table,
            x=x,
            y=y,
            width=x.shape[1],
        )

    def add_learned_backward(self, offsets: Array, dy: Array, dtable: Array) -> None:
        steps, width = dtable.shape
        self.launch(
            "positions.add_learned_backward",
            self.tasks_for(dy.size + dtable.size, steps),
            offsets=offsets,
            sequences=len(offsets) - 1,
            dy=dy,
            dtable=dtable,
            steps=steps,
            width=width,
        )
