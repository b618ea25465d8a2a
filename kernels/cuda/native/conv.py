"""The two ends of a convolution that is a matrix product.

patches: [samples * OH * OW, groups, fh, fw, C / groups]
"""

from __future__ import annotations

from oarlock.kernels.cuda.native.arguments import Axis, Floats
from oarlock.kernels.cuda.native.blocks import (
    ZERO,
    along_x,
    along_y,
    split,
)
from oarlock.kernels.cuda.native.jit import kernel
from oarlock.kernels.cuda.native.windows import cell_under, locate, tap_on, windows_over


@kernel
def gather(
    x: Floats, patches: Floats, samples: int, down: Axis, across: Axis, groups: int, depth: int
) -> None:
    """`depth` is the channels of a group."""
    channels = groups * depth
    taps = down.taps * across.taps
    for column in along_x(taps * channels):
        rest, channel = split(column, depth)
        group, a, b = locate(rest, down.taps, across.taps)
        channel += group * depth
        for pixel in along_y(samples * down.windows * across.windows):
            sample, i, j = locate(pixel, down.windows, across.windows)
            row = cell_under(down, i, a)
            cell = cell_under(across, j, b)
            value = ZERO
            if row >= 0 and cell >= 0:
                value = x[((sample * down.cells + row) * across.cells + cell) * channels + channel]
            patches[pixel * taps * channels + column] = value


@kernel
def scatter(
    patches: Floats, x: Floats, samples: int, down: Axis, across: Axis, groups: int, depth: int
) -> None:
    """The adjoint of gather. Each cell collects its own terms, so no two threads add to one."""
    channels = groups * depth
    taps = down.taps * across.taps
    for channel in along_x(channels):
        group, own = split(channel, depth)
        for pixel in along_y(samples * down.cells * across.cells):
            sample, row, cell = locate(pixel, down.cells, across.cells)
            total = ZERO
            columns = windows_over(across, cell)
            for i in windows_over(down, row):
                a = tap_on(down, i, row)
                for j in columns:
                    b = tap_on(across, j, cell)
                    if a >= 0 and b >= 0:
                        patch = ((sample * down.windows + i) * across.windows + j) * groups + group
                        total += patches[(patch * taps + a * across.taps + b) * depth + own]
            x[pixel * channels + channel] = total
