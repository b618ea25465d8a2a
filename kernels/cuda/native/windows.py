"""Where the windows of a convolution or a pooling lie on an image."""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cuda.native.blocks import split
from oarlock.kernels.cuda.native.jit import device


@device
def locate(pixel: int, height: int, width: int) -> tuple[Any, Any, Any]:
    """The sample, row and column of one of a batch's pixels."""
    line, column = split(pixel, width)
    sample, row = split(line, height)
    return sample, row, column


@device
def cell_under(axis: Any, window: int, tap: int) -> Any:
    """-1 where that is padding."""
    cell = window * axis.stride - axis.padding + tap * axis.dilation
    return cell if 0 <= cell < axis.cells else -1


@device
def windows_over(axis: Any, cell: int) -> range:
    """Those whose reach includes a cell. With dilation, it may fall between their taps."""
    padded = cell + axis.padding
    reach = (axis.taps - 1) * axis.dilation
    first = split(max(padded - reach, 0) + axis.stride - 1, axis.stride)[0]
    return range(first, min(split(padded, axis.stride)[0] + 1, axis.windows))


@device
def tap_on(axis: Any, window: int, cell: int) -> Any:
    """The tap of one of `windows_over` the cell that lies on it; -1 if it is between two taps."""
    offset = cell + axis.padding - window * axis.stride
    if axis.dilation == 1:
        return offset
    tap, rest = split(offset, axis.dilation)
    return -1 if rest else tap
