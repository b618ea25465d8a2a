"""The offset tables that turn each convolution into a matrix product."""

from __future__ import annotations

import numpy as np

from oarlock.kernels.cpu.launch import PRODUCTS_PER_VALUE, NativeFamily, grid, steps
from oarlock.kernels.cpu.shapes import NO_FLOOR, Batch, Frame
from oarlock.kernels.cpu.target import LANES, ROW_BLOCK, whole_vectors
from oarlock.kernels.cpu.threads import aligned_zeros
from oarlock.kernels.interface import Array, Window

_CHUNK_FLOATS = 32_768  # of padded input; half of a small L2 cache
_PARTIAL_SUM_FLOATS = 1 << 20  # all the private copies of one weight gradient together


class _Geometry:
    """Where the windows and taps of one group lie in the padded copy of x."""

    def __init__(self, x: Array, w: Array, y: Array, window: Window) -> None:
        self.samples, height, width, all_channels = x.shape
        self.channels = channels = w.shape[1]
        self.groups = all_channels // channels
        self.filters = len(w) // self.groups
        self.window, self.outputs = window, y.shape[1:3]
        self.pixels, self.taps = y.shape[1] * y.shape[2], w[0].size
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


class Conv(NativeFamily):
    def forward(self, x: Array, w: Array, bias: Array | None, y: Array, window: Window) -> None:
        shape = _Geometry(x, w, y, window)
        batch = shape.batch(self.tasks_for(shape.work, shape.samples))
        filters = steps(shape.filters, shape.taps)
        packed, width = self.packed(w, shape.groups, shape.tap_places(), filters)
        self.launch(
            "conv.forward",
            batch.shares,
            scratch=batch.chunk * shape.frame.size,
            output=y,
            batch=batch,
            frame=shape.frame,
            windows=grid(*shape.window_axes(batch.chunk)),
            taps=shape.tap_offsets(),
            x=x,
            packed=packed,
            width=width,
            bias=aligned_zeros(len(w)) if bias is None else bias,
            floor=NO_FLOOR,
            y=y,
            y_rows=steps(batch.chunk * shape.pixels, len(w)),
            y_columns=steps(width // LANES, LANES),
        )

    def transposed(self, y: Array, w: Array, bias: Array | None, x: Array, window: Window) -> None:
        shape = _Geometry(x, w, y, window)
        batch = shape.batch(self.tasks_for(shape.work, shape.samples))
        # Taps that lie side by side in x form a run, which is filled out to whole vectors with
        # zero weights. The extra lanes add zeros to the cells that follow; or, if y is not finite,
        # NaNs, which stay within that sample.
        run = shape.channels * (window.size[1] if window.dilation[1] == 1 else 1)
        places = shape.tap_places().reshape(-1, run)
        places = np.pad(places, ((0, 0), (0, whole_vectors(run) - run)), constant_values=-1)
        filters = steps(shape.filters, shape.taps)
        packed, width = self.packed(w, shape.groups, filters, places.ravel())
        # Windows go down the columns. Side by side they would overlap at odd offsets, and each
        # load would stall on the store before it.
        samples, rows, columns = shape.window_axes(batch.chunk)
        height, breadth = shape.outputs
        pixels = grid(steps(batch.chunk, shape.pixels), steps(breadth), steps(height, breadth))
        self.launch(
            "conv.transposed",
            batch.shares,
            scratch=batch.chunk * shape.frame.size + shape.frame.run,
            output=x,
            batch=batch,
            frame=shape.frame,
            windows=grid(samples, columns, rows),
            tap_vectors=grid(shape.tap_offsets()[::run], steps(places.shape[1] // LANES, LANES)),
            y=y,
            y_rows=pixels * len(w),
            y_columns=steps(shape.filters),
            packed=packed,
            width=width,
            bias=aligned_zeros(x.shape[3]) if bias is None else bias,
            floor=NO_FLOOR,
            x=x,
        )

    def weight_gradient(self, x: Array, dy: Array, dw: Array, window: Window) -> None:
        shape = _Geometry(x, dw, dy, window)
        width = whole_vectors(shape.filters)
        copy_size = shape.groups * shape.taps * width
        tasks = self.tasks_for(shape.work, shape.samples * shape.taps, per_thread=2)
        batch = shape.batch(max(1, min(tasks, shape.samples, _PARTIAL_SUM_FLOATS // copy_size)))
        sums = aligned_zeros(batch.shares * copy_size)
        self.launch(
            "conv.weight_gradient",
            tasks // batch.shares * batch.shares,
            scratch=batch.chunk * (shape.frame.size + shape.pixels * width),
            batch=batch,
            frame=shape.frame,
            windows=grid(*shape.window_axes(batch.chunk)),
            taps=shape.tap_offsets(),
            x=x,
            dy=dy,
            sums=sums,
            width=width,
            sum_rows=steps(shape.taps, width),
            sum_columns=steps(width // LANES, LANES),
        )
        self.launch(
            "conv.collect_weight_gradient",
            self.tasks_for(sums.size, shape.taps, per_thread=1),
            scratch=width,
            batch=batch,
            sums=sums,
            width=width,
            places=shape.tap_places(),
            dw=dw,
        )
