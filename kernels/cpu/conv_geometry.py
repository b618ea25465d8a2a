"""Where the windows and taps of a convolution lie in memory."""

from __future__ import annotations

import math

from oarlock.kernels.cpu.launch import PRODUCTS_PER_VALUE
from oarlock.kernels.cpu.shapes import Batch, Frame
from oarlock.kernels.cpu.tables import grid, steps
from oarlock.kernels.cpu.target import LANES, ROW_BLOCK, whole_vectors
from oarlock.kernels.interface import Array, Window

_CHUNK_FLOATS = 32_768  # of padded input; half of a small L2 cache


class Geometry:
    """Where the windows and taps of one group lie in the padded copy of x."""

    def __init__(self, x: Array, filters: tuple[int, ...], y: Array, window: Window) -> None:
        self.samples, height, width, all_channels = x.shape
        self.channels = channels = filters[1]
        self.groups = all_channels // channels
        self.filters = filters[0] // self.groups
        self.window, self.outputs = window, y.shape[1:3]
        self.pixels, self.taps = y.shape[1] * y.shape[2], math.prod(filters[1:])
        self.work = y.size * self.taps // PRODUCTS_PER_VALUE
        top, left = window.padding
        row_size = max(left + width, window.reach(1, self.outputs[1])) * channels
        padded_size = max(top + height, window.reach(0, self.outputs[0])) * row_size
        runs = 1 if self.groups == 1 else width
        self.frame = Frame(
            image_size=x[0].size,
            group_channels=channels,
            rows=height,
            runs=runs,
            run=width * channels // runs,
            run_step=width * all_channels // runs,
            size=whole_vectors(padded_size) + LANES,  # a spare vector, for `transposed` to spill in
            row_size=row_size,
            origin=top * row_size + left * channels,
        )

    def batch(self, shares: int) -> Batch:
        # Small images go through the product together, so that each weight is used more often.
        wanted = min(2 * ROW_BLOCK // self.pixels, _CHUNK_FLOATS // self.frame.size)
        chunk = max(1, min(wanted, -(-self.samples // shares)))
        return Batch(self.samples, shares, chunk, self.groups, self.pixels, self.filters, self.taps)

    def window_axes(self, chunk: int) -> tuple[Array, Array, Array]:
        """The offsets of the windows by sample, row and column."""
        return (
            steps(chunk, self.frame.size),
            steps(self.outputs[0], self.window.stride[0] * self.frame.row_size),
            steps(self.outputs[1], self.window.stride[1] * self.channels),
        )

    def tap_offsets(self) -> Array:
        (height, width), dilation = self.window.size, self.window.dilation
        return grid(
            steps(height, dilation[0] * self.frame.row_size),
            steps(width, dilation[1] * self.channels),
            steps(self.channels),
        )

    def tap_places(self) -> Array:
        """Where each tap, in the order of tap_offsets, is in a filter stored as [C, fh, fw]."""
        area = self.taps // self.channels
        return grid(steps(area), steps(self.channels, area))
