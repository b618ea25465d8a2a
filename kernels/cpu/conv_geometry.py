"""Where the windows and taps of a convolution lie in memory, and how it is cut into pieces."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from oarlock.kernels.cpu.arguments import ConvSplit, Frame
from oarlock.kernels.cpu.launch import PRODUCTS_PER_VALUE
from oarlock.kernels.cpu.tables import grid, steps
from oarlock.kernels.cpu.target import FEWEST_ROWS, LANES, ROW_BLOCK, whole_vectors
from oarlock.kernels.types import Array, Window

_CHUNK_FLOATS = 32_768  # of padded input; half of a small L2 cache


class Geometry:
    """Where the windows and taps of one group lie in the padded copy of x."""

    def __init__(
        self,
        x: Array,
        filters: tuple[int, ...],
        y: Array,
        window: Window,
        tasks_for: Callable[[int, int, int], int] | None = None,
        halo: int = 0,
    ) -> None:
        """`tasks_for` lets images be cut into bands, each with `halo` more lines before it."""
        self.samples, height, width, all_channels = x.shape
        self.channels = channels = filters[1]
        self.groups = all_channels // channels
        self.filters = filters[0] // self.groups
        self.window = window
        self.lines, self.across = y.shape[1:3]
        self.pixels = self.lines * self.across
        self.taps = math.prod(filters[1:])
        self.work = y.size * self.taps // PRODUCTS_PER_VALUE
        top, left = window.padding
        stride = window.stride[0]
        row_size = max(left + width, window.reach(1, self.across)) * channels
        rows = max(top + height, window.reach(0, self.lines))
        self.bands = self._bands(tasks_for, rows * row_size, halo) if tasks_for else 1
        self.pieces = self.samples * self.bands
        self.band_lines = min(self.lines, -(-self.lines // self.bands) + halo)
        if self.bands > 1:  # a band also has the rows between its last line and the next band
            rows = max(rows - (self.lines - self.band_lines) * stride, self.band_lines * stride)
        # Where every window lies within the image, a product can read the image itself.
        self.needs_copy = (
            self.groups > 1
            or any(window.padding)
            or window.reach(0, self.lines) > height
            or window.reach(1, self.across) > width
        )
        runs = 1 if self.groups == 1 else width
        self.frame = Frame(
            image_size=x[0].size,
            image_rows=height,
            group_channels=channels,
            runs=runs,
            run=width * channels // runs,
            run_step=width * all_channels // runs,
            size=whole_vectors(rows * row_size) + LANES,  # a vector for `transposed` to spill in
            rows=rows,
            row_size=row_size,
            top=top,
            left=left * channels,
            stride=stride,
        )

    def _bands(self, tasks_for: Callable[[int, int, int], int], floats: int, halo: int) -> int:
        """Enough that a band stays in the cache, and that few samples still share out evenly."""
        most = min(self.lines // (2 * halo or 1), self.pixels // FEWEST_ROWS)
        threads = tasks_for(self.work, self.samples * most, 1)
        is_small = self.pixels < ROW_BLOCK and self.samples >= threads
        is_even = is_small or self.samples >= 4 * threads
        even = 1 if is_even else threads // math.gcd(threads, self.samples)
        for_cache = min(-(-floats // (2 * _CHUNK_FLOATS)), self.pixels // ROW_BLOCK)
        return max(1, min(most, -(-max(for_cache, 1) // even) * even))

    def batch(self, shares: int) -> ConvSplit:
        # Small images go through the product together, so that each weight is used more often.
        wanted = min(2 * ROW_BLOCK // self.pixels, _CHUNK_FLOATS // self.frame.size)
        chunk = max(1, min(wanted, -(-self.samples // shares))) if self.bands == 1 else 1
        sizes = self.groups, self.pixels, self.filters, self.taps
        return ConvSplit(self.pieces, shares, chunk, *sizes, self.bands, self.lines, self.across)

    def window_axes(self, chunk: int, copies: bool = True) -> tuple[Array, Array, Array]:
        """The offsets of the windows by sample, line and column, in the copy or else in x."""
        return (
            steps(chunk, self.frame.size if copies else self.frame.image_size),
            steps(self.band_lines, self.window.stride[0] * self.frame.row_size),
            steps(self.across, self.window.stride[1] * self.channels),
        )

    def tap_offsets(self) -> Array:
        height, width = self.window.size
        dilation = self.window.dilation
        return grid(
            steps(height, dilation[0] * self.frame.row_size),
            steps(width, dilation[1] * self.channels),
            steps(self.channels),
        )

    def tap_places(self) -> Array:
        """Where each tap, in the order of tap_offsets, is in a filter stored as [C, fh, fw]."""
        area = self.taps // self.channels
        return grid(steps(area), steps(self.channels, area))

    @property
    def _tap_run(self) -> int:
        """The taps that lie side by side in x."""
        return self.channels * (self.window.size[1] if self.window.dilation[1] == 1 else 1)

    def tap_vectors(self) -> Array:
        """The offsets of the vectors that cover each run of taps. The last may overhang it."""
        run = self._tap_run
        return grid(self.tap_offsets()[::run], steps(whole_vectors(run) // LANES, LANES))

    def tap_places_in_vectors(self) -> Array:
        """`tap_places` for each lane of `tap_vectors`, with -1 for those that overhang."""
        run = self._tap_run
        places = self.tap_places().reshape(-1, run)
        return np.pad(places, ((0, 0), (0, whole_vectors(run) - run)), constant_values=-1).ravel()
