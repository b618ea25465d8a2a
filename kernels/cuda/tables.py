"""Descriptions of where things lie, worked out on the host."""

from __future__ import annotations

import numpy as np

from oarlock.kernels.cuda.native.arguments import Axis
from oarlock.kernels.types import Array, Window


def axes(x: Array, y: Array, window: Window) -> tuple[Axis, Axis]:
    """Down and across, for the windows on x that give y."""
    down, across = (
        Axis(x.shape[1 + a], y.shape[1 + a], *(own[a] for own in window)) for a in (0, 1)
    )
    return down, across


def starts_of(counts: Array) -> Array:
    """Where each of some runs starts, and then where the last one ends."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts
