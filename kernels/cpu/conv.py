"""The offset tables that turn each convolution into a matrix product."""

from __future__ import annotations

import functools

from oarlock.kernels.cpu.arguments import NO_FLOOR
from oarlock.kernels.cpu.conv_geometry import Geometry
from oarlock.kernels.cpu.depthwise import DepthwiseConv
from oarlock.kernels.cpu.filter_sums import collect_weight_gradient
from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.cpu.packed import PackedFloats
from oarlock.kernels.cpu.tables import grid, steps
from oarlock.kernels.cpu.target import LANES, whole_vectors
from oarlock.kernels.cpu.winograd import WinogradConv
from oarlock.kernels.recording import Recorder
from oarlock.kernels.reference.conv import ConvKernels
from oarlock.kernels.types import Array, Window

_POINTWISE = Window((1, 1))
_PARTIAL_SUM_FLOATS = 1 << 20  # all the private copies of one weight gradient together


class DenseConv(NativeFamily, ConvKernels):
    """Any convolution, as a matrix product that reads its windows through offset tables."""

    def _packed(self, w: Array, groups: int, rows: Array, columns: Array) -> tuple[Array, int]:
        """Each group's matrix w[rows[k] + columns[n]], and its width."""
        width = whole_vectors(len(columns))
        how = (groups, rows.tobytes(), columns.tobytes())
        fill = functools.partial(self.gather, w, groups, w.size // groups, rows, columns)
        return self.from_weights(w, "filters", how, groups * len(rows) * width, fill), width

    def _packed_filters(self, w: Array | PackedFloats, shape: Geometry) -> tuple[Array, int]:
        if isinstance(w, PackedFloats):
            return w.panels, len(w)
        return self._packed(w, shape.groups, shape.tap_places(), steps(shape.filters, shape.taps))

    def forward(self, x: Array, w: Array, bias: Array | None, y: Array, window: Window) -> None:
        shape = Geometry(x, w.shape, y, window, self.tasks_for)
        self._convolve(shape, x, *self._packed_filters(w, shape), bias, y)

    def _convolve(
        self, shape: Geometry, x: Array, packed: Array, width: int, bias: Array | None, y: Array
    ) -> None:
        batch = shape.batch(self.tasks_for(shape.work, shape.pieces))
        self.launch(
            "conv.forward",
            batch.shares,
            scratch=batch.chunk * shape.frame.size,
            output=y,
            batch=batch,
            frame=shape.frame,
            copies=shape.needs_copy,
            windows=grid(*shape.window_axes(batch.chunk, shape.needs_copy)),
            taps=shape.tap_offsets(),
            x=x,
            packed=packed,
            width=width,
            bias=self.bias_or_zeros(bias, y.shape[3]),
            floor=NO_FLOOR,
            y=y,
            y_rows=steps(batch.chunk * shape.band_lines * shape.across, y.shape[3]),
            y_columns=steps(width // LANES, LANES),
        )

    def transposed(self, y: Array, w: Array, bias: Array | None, x: Array, window: Window) -> None:
        if window == _POINTWISE and x.shape[:3] == y.shape[:3] and w.shape[1] == x.shape[3]:
            filters, channels = w.shape[:2]  # a convolution with the two swapped
            shape = Geometry(y, (channels, filters, 1, 1), x, window, self.tasks_for)
            packed, width = self._packed(w, 1, steps(filters, channels), steps(channels))
            self._convolve(shape, y, packed, width, bias, x)
        else:
            self._scatter(y, w, bias, x, window)

    def _scatter(self, y: Array, w: Array, bias: Array | None, x: Array, window: Window) -> None:
        halo = (window.reach(0) - 1) // window.stride[0]
        shape = Geometry(x, w.shape, y, window, self.tasks_for, halo)
        batch = shape.batch(self.tasks_for(shape.work, shape.pieces))
        # Taps that lie side by side in x form a run, which is filled out to whole vectors with
        # zero weights. The extra lanes add zeros to the cells that follow; or, if y is not finite,
        # NaNs, which stay within that sample.
        filters = steps(shape.filters, shape.taps)
        packed, width = self._packed(w, shape.groups, filters, shape.tap_places_in_vectors())
        # Windows go down the columns. Side by side they would overlap at odd offsets, and each
        # load would stall on the store before it.
        samples, rows, columns = shape.window_axes(batch.chunk)
        height = shape.band_lines
        breadth = shape.across
        pixels = grid(steps(batch.chunk, shape.pixels), steps(breadth), steps(height, breadth))
        self.launch(
            "conv.transposed",
            batch.shares,
            scratch=batch.chunk * shape.frame.size + shape.frame.run,
            output=x,
            batch=batch,
            frame=shape.frame,
            band_lines=shape.band_lines,
            windows=grid(samples, columns, rows),
            tap_vectors=shape.tap_vectors(),
            y=y,
            y_rows=pixels * len(w),
            y_columns=steps(shape.filters),
            packed=packed,
            width=width,
            bias=self.bias_or_zeros(bias, x.shape[3]),
            floor=NO_FLOOR,
            x=x,
        )

    def weight_gradient(self, x: Array, dy: Array, dw: Array, window: Window) -> None:
        shape = Geometry(x, dw.shape, dy, window, self.tasks_for)
        width = whole_vectors(shape.filters)
        copy_size = shape.groups * shape.taps * width
        tasks = self.tasks_for(shape.work, shape.pieces * shape.taps, per_thread=2)
        batch = shape.batch(max(1, min(tasks, shape.pieces, _PARTIAL_SUM_FLOATS // copy_size)))
        sums = self.temporary("sums", batch.shares * copy_size)
        self.launch(
            "conv.weight_gradient",
            tasks // batch.shares * batch.shares,
            scratch=batch.chunk * (shape.frame.size + shape.band_lines * shape.across * width),
            batch=batch,
            frame=shape.frame,
            copies=shape.needs_copy,
            windows=grid(*shape.window_axes(batch.chunk, shape.needs_copy)),
            taps=shape.tap_offsets(),
            x=x,
            dy=dy,
            sums=sums,
            width=width,
            sum_rows=steps(shape.taps, width),
            sum_columns=steps(width // LANES, LANES),
        )
        collect_weight_gradient(self, sums, batch.shares, shape.groups, dw, width)


class CpuConv(ConvKernels):
    """Convolution, by whichever of three methods suits the filters."""

    def __init__(self, recorder: Recorder, threads: int) -> None:
        super().__init__(recorder)
        self._dense = DenseConv(recorder, threads)
        self._depthwise = DepthwiseConv(recorder, threads)
        self._winograd = WinogradConv(recorder, threads)

    def _for(self, x: Array, w: Array, y: Array, window: Window) -> ConvKernels:
        if w.shape[1] == 1 and len(w) == x.shape[3] > 1:
            return self._depthwise
        return self._winograd if self._winograd.pays(x, w, y, window) else self._dense

    def is_direct(self, x: Array, w: Array, y: Array, window: Window) -> bool:
        return self._for(x, w, y, window) is self._dense

    def forward(self, x: Array, w: Array, bias: Array | None, y: Array, window: Window) -> None:
        self._for(x, w, y, window).forward(x, w, bias, y, window)

    def transposed(self, y: Array, w: Array, bias: Array | None, x: Array, window: Window) -> None:
        self._for(x, w, y, window).transposed(y, w, bias, x, window)

    def weight_gradient(self, x: Array, dy: Array, dw: Array, window: Window) -> None:
        self._for(x, dw, dy, window).weight_gradient(x, dy, dw, window)
