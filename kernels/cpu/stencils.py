"""Tables that say which taps of a filter reach each pixel, so that no image needs padding.

Pixels that have the same taps, such as those along one edge, go in groups of four. A group with
fewer repeats its last.
"""

from __future__ import annotations

import functools
import itertools
from typing import NamedTuple

import numpy as np

from oarlock.kernels.cpu.tables import grid
from oarlock.kernels.types import Array, Pair, Window

GROUP_PIXELS = 4
# The words of a group: its stretch of the taps, its count of pixels, and their offsets.
FIRST_TAP, STOP_TAP, COUNT, SOURCES = range(4)
TARGETS = SOURCES + GROUP_PIXELS
GROUP_WORDS = TARGETS + GROUP_PIXELS


class Stencils(NamedTuple):
    """The tables of one image."""

    groups: Array  # [groups, GROUP_WORDS], in the order of their first pixels
    taps: Array  # [taps, 2]: the offset from a pixel's source, and that of the weights


class _Cells(NamedTuple):
    """The cells along one axis of the target that have the same taps."""

    targets: Array
    sources: Array  # of each, which the shifts are counted from
    taps: Array
    shifts: Array  # of each tap


def _cells_by_taps(
    window: Window, axis: int, source_size: int, target_size: int, transposed: bool
) -> list[_Cells]:
    stride = window.stride[axis]
    targets = np.arange(target_size)
    reaches = np.arange(window.size[axis]) * window.dilation[axis]
    if transposed:
        sources, phases = np.divmod(targets + window.padding[axis], stride)
        shifts = -(reaches // stride)
        is_in_phase = phases[:, None] == reaches % stride
    else:
        sources = targets * stride - window.padding[axis]
        shifts = reaches
        is_in_phase = np.True_
    places = sources[:, None] + shifts
    is_used = is_in_phase & (places >= 0) & (places < source_size)
    patterns, kinds = np.unique(is_used, axis=0, return_inverse=True)
    members = [np.flatnonzero(kinds == kind) for kind in range(len(patterns))]
    return [
        _Cells(own, sources[own], np.flatnonzero(pattern), shifts[pattern])
        for own, pattern in zip(members, patterns, strict=True)
    ]


@functools.lru_cache(256)
def stencils(
    window: Window, source: Pair, target: Pair, channels: int, weight_step: int, transposed: bool
) -> Stencils:
    """For a convolution of images of these sizes, or its transpose. Offsets are in floats."""
    rows, columns = (
        _cells_by_taps(window, axis, source[axis], target[axis], transposed) for axis in (0, 1)
    )
    groups = []
    taps = []
    first_tap = 0
    for down, across in itertools.product(rows, columns):
        shifts = grid(down.shifts * source[1], across.shifts) * channels
        weights = grid(down.taps * window.size[1], across.taps) * weight_step
        taps.append(np.stack([shifts, weights], 1))
        sources = grid(down.sources * source[1], across.sources) * channels
        targets = grid(down.targets * target[1], across.targets) * channels
        groups.append(_groups(sources, targets, first_tap, first_tap + len(shifts)))
        first_tap += len(shifts)
    table = np.concatenate(groups)
    return Stencils(table[np.argsort(table[:, TARGETS])], np.concatenate(taps))


def _groups(sources: Array, targets: Array, first_tap: int, stop_tap: int) -> Array:
    firsts = np.arange(0, len(targets), GROUP_PIXELS)
    pixels = np.minimum(firsts[:, None] + np.arange(GROUP_PIXELS), len(targets) - 1)
    table = np.empty((len(firsts), GROUP_WORDS), np.int64)
    table[:, FIRST_TAP] = first_tap
    table[:, STOP_TAP] = stop_tap
    table[:, COUNT] = np.minimum(len(targets) - firsts, GROUP_PIXELS)
    table[:, SOURCES:TARGETS] = sources[pixels]
    table[:, TARGETS:] = targets[pixels]
    return table
