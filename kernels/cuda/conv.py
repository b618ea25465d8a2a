"""Convolution as a matrix product of the patches under the windows with the filters."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator

import numpy as np

from oarlock.kernels.cuda import grids
from oarlock.kernels.cuda.blas import Operand
from oarlock.kernels.cuda.family import Calls, CudaFamily, operation
from oarlock.kernels.cuda.native import conv as native
from oarlock.kernels.cuda.native import depthwise
from oarlock.kernels.cuda.replay import StreamCall
from oarlock.kernels.cuda.tables import axes
from oarlock.kernels.reference.conv import ConvKernels
from oarlock.kernels.types import Array, Window, address_of

MOST_PATCH_VALUES = 1 << 25  # gathered at a time, unless one sample has more


class _Geometry:
    def __init__(self, x: Array, w: Array, y: Array, window: Window) -> None:
        self.axes = down, across = axes(x, y, window)
        self.samples = len(x)
        self.channels = x.shape[3]
        self.filters = len(w)
        self.depth = w.shape[1]
        self.taps = down.taps * across.taps
        self.groups = self.channels // self.depth
        self.group_filters = self.filters // self.groups
        self.patch = self.taps * self.depth
        self.windows = down.windows * across.windows
        self.cells = down.cells * across.cells
        self.is_depthwise = self.depth == 1 and self.groups > 1
        # Then the image is its own patches.
        self.is_pointwise = all(axis[1:5] == (axis.cells, 1, 1, 0) for axis in self.axes)
        self.for_depthwise = self.samples, down, across, self.channels, self.group_filters

    def as_patches(self, array: Array) -> Operand:
        return Operand(array, self.groups * self.patch, False, self.patch)

    def as_filters(self, array: Array, transposed: bool = False) -> Operand:
        return Operand(array, self.patch, transposed, self.group_filters * self.patch)

    def as_outputs(self, array: Array, transposed: bool = False) -> Operand:
        return Operand(array, self.filters, transposed, self.group_filters)


class CudaConv(CudaFamily, ConvKernels):
    """Convolution as im2col and a cuBLAS product, or by a kernel of its own if it is depthwise."""

    @operation
    def forward(self, x: Array, w: Array, bias: Array | None, y: Array, window: Window) -> Calls:
        shape = _Geometry(x, w, y, window)
        if shape.is_depthwise:
            grid = grids.cells(len(y) * shape.windows, shape.filters)
            yield self.launch(depthwise.forward, grid, x, w, y, *shape.for_depthwise)
        else:
            packed = yield from self._packing(w, shape)
            for images, patches, outputs in self._chunks(x, y, shape):
                yield from self._im2col(images, patches, shape)
                yield self.multiplying(
                    (len(images) * shape.windows, shape.group_filters, shape.patch),
                    shape.as_patches(patches),
                    shape.as_filters(packed, transposed=True),
                    shape.as_outputs(outputs),
                    groups=shape.groups,
                )
        yield from self.adding(bias, y)

    @operation
    def transposed(self, y: Array, w: Array, bias: Array | None, x: Array, window: Window) -> Calls:
        shape = _Geometry(x, w, y, window)
        if shape.is_depthwise:
            grid = grids.cells(len(x) * shape.cells, shape.channels)
            yield self.launch(depthwise.transposed, grid, y, w, x, *shape.for_depthwise)
        else:
            packed = yield from self._packing(w, shape)
            for images, patches, outputs in self._chunks(x, y, shape):
                yield self.multiplying(
                    (len(images) * shape.windows, shape.patch, shape.group_filters),
                    shape.as_outputs(outputs),
                    shape.as_filters(packed),
                    shape.as_patches(patches),
                    groups=shape.groups,
                )
                yield from self._col2im(patches, images, shape)
        yield from self.adding(bias, x)

    @operation
    def weight_gradient(self, x: Array, dy: Array, dw: Array, window: Window) -> Calls:
        shape = _Geometry(x, dw, dy, window)
        if not len(x):
            yield self.clearing(dw)
            return
        if shape.is_depthwise:
            by_tap = self.gpu.temporary("first", dw.size)
            arguments = (x, dy, *shape.for_depthwise)
            rows = len(x) * shape.windows
            yield from self.summing_columns(depthwise.weight_gradient, rows, arguments, by_tap)
            yield self.transposing(by_tap, dw, 1, shape.taps, shape.filters)
            return
        is_packed = 1 in (shape.taps, shape.depth)
        packed = dw if is_packed else self.gpu.temporary("first", dw.size)
        for number, (images, patches, outputs) in enumerate(self._chunks(x, dy, shape)):
            yield from self._im2col(images, patches, shape)
            yield self.multiplying(
                (shape.group_filters, shape.patch, len(images) * shape.windows),
                shape.as_outputs(outputs, transposed=True),
                shape.as_patches(patches),
                shape.as_filters(packed),
                adds=number > 0,
                groups=shape.groups,
            )
        if not is_packed:
            yield self.transposing(packed, dw, shape.filters, shape.taps, shape.depth)

    def _packing(self, w: Array, shape: _Geometry) -> Generator[StreamCall, None, Array]:
        """Returns the filters with their channels last, as a patch has them."""
        if 1 in (shape.taps, shape.depth):
            return w
        if self.recorder.keeps(w):

            def make() -> Array:
                kept = self.gpu.zeros(w.size, np.float32)
                self.submit([self.transposing(w, kept, len(w), shape.depth, shape.taps)])
                return kept

            return self.recorder.derive(("packed filters", address_of(w), w.shape), w, make)
        packed = self.gpu.temporary("first", w.size)
        yield self.transposing(w, packed, len(w), shape.depth, shape.taps)
        return packed

    def _chunks(self, x: Array, y: Array, shape: _Geometry) -> Iterator[tuple[Array, Array, Array]]:
        """Some samples of x, room for their patches, and the same samples of y."""
        if not len(x):
            return
        if shape.is_pointwise:
            yield x, x, y
            return
        each = shape.windows * shape.groups * shape.patch
        chunks = math.ceil(len(x) / max(1, MOST_PATCH_VALUES // each))
        size = math.ceil(len(x) / chunks)
        patches = self.gpu.temporary("patches", size * each)
        for start in range(0, len(x), size):
            yield x[start : start + size], patches, y[start : start + size]

    def _im2col(self, x: Array, patches: Array, shape: _Geometry) -> Calls:
        if not shape.is_pointwise:
            grid = grids.cells(len(x) * shape.windows, shape.groups * shape.patch)
            arguments = len(x), *shape.axes, shape.groups, shape.depth
            yield self.launch(native.gather, grid, x, patches, *arguments)

    def _col2im(self, patches: Array, x: Array, shape: _Geometry) -> Calls:
        if not shape.is_pointwise:
            grid = grids.cells(len(x) * shape.cells, shape.channels)
            arguments = len(x), *shape.axes, shape.groups, shape.depth
            yield self.launch(native.scatter, grid, patches, x, *arguments)
