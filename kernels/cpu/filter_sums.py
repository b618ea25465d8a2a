"""The last step of every kind of convolution's weight gradient."""

from __future__ import annotations

from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.cpu.tables import grid, steps
from oarlock.kernels.cpu.target import LANES
from oarlock.kernels.types import Array


def collect_weight_gradient(
    family: NativeFamily, sums: Array, shares: int, groups: int, dw: Array, width: int
) -> None:
    """`sums` is [share, group, filter's row, column, channel, `width` floats of filters]."""
    channels = dw.shape[1]
    taps = dw[0].size
    filters = len(dw) // groups
    family.launch(
        "conv.collect_weight_gradient",
        family.tasks_for(sums.size, -(-taps // LANES), per_thread=1),
        scratch=LANES * width,
        sums=sums,
        shares=shares,
        groups=groups,
        filters=filters,
        width=width,
        taps=taps,
        sources=grid(steps(channels, width), steps(taps // channels, channels * width)),
        dw=dw,
    )
