"""Adding to each row of some sequences a vector that tells its step."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.kernels.recording import Family, recorded
from oarlock.kernels.types import Array


def steps_of(xp: Any, offsets: Array, count: int) -> Array:
    """The step of each of so many rows in its sequence."""
    rows = xp.arange(count)
    steps: Array = rows - offsets[xp.searchsorted(offsets, rows, side="right") - 1]
    return steps


def sinusoids(xp: Any, steps: Array, width: int) -> Array:
    """[steps, width] in float64: the sines of each step's angles, and then their cosines."""
    half = width // 2
    exponents = xp.arange(half) / (half - 1) if half > 1 else xp.ones(1)
    angles = steps[:, None] / 10000**exponents
    table: Array = np.concatenate([np.sin(angles), np.cos(angles)], axis=1)
    return table


class PositionKernels(Family):
    """Positions, on arrays [rows, size]. `offsets` are read when the operation runs."""

    @recorded
    def add_sinusoids(self, offsets: Array, alpha: float, beta: float, x: Array, y: Array) -> None:
        """y = alpha * x + beta * the sinusoids of each row's step."""
        steps = steps_of(self.xp, offsets, len(x))
        y[...] = alpha * x + beta * sinusoids(self.xp, steps, x.shape[1])

    @recorded
    def add_learned(self, offsets: Array, table: Array, x: Array, y: Array) -> None:
        """y = x + table[step]. No sequence is longer than the table."""
        y[...] = x + table[steps_of(self.xp, offsets, len(x))]

    @recorded
    def add_learned_backward(self, offsets: Array, dy: Array, dtable: Array) -> None:
        """The gradient of the table."""
        dtable[...] = 0
        self.xp.add.at(dtable, steps_of(self.xp, offsets, len(dy)), dy)
