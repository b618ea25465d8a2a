"""Launches of a convolution together with the max pool after it, and when that pays."""

from __future__ import annotations

import math

import numpy as np

from oarlock.kernels.cpu.arguments import NO_FLOOR
from oarlock.kernels.cpu.conv import DenseConv
from oarlock.kernels.cpu.conv_geometry import Geometry
from oarlock.kernels.cpu.tables import grid, steps
from oarlock.kernels.cpu.target import LANES, whole_vectors
from oarlock.kernels.types import Array, MaxPooling, Window

_CACHED_FLOATS = 65_536  # of one sample, before and after the convolution
_VECTORS_AT_ONCE = 5  # of taps, in the weight gradient
_SPARSE_COST = 2  # of a multiply-add there, which has a load of its own, beside one in a product


def _cells(convolved: Array, y: Array, window: Window) -> Array:
    """[windows, area]: the pixels under each window. One that overhangs repeats its nearest."""
    axes = []
    for axis in (0, 1):
        starts = steps(y.shape[1 + axis], window.stride[axis]) - window.padding[axis]
        cells = starts[:, None] + steps(window.size[axis])
        axes.append(cells.clip(0, convolved.shape[1 + axis] - 1))
    rows, columns = axes
    pixels: Array = rows[:, None, :, None] * convolved.shape[2] + columns[None, :, None, :]
    return pixels.reshape(-1, math.prod(window.size))


def _tap_vectors(shape: Geometry) -> Array:
    """The offsets of the vectors that cover a patch, filled out to a multiple of five."""
    vectors = shape.tap_vectors()
    return np.pad(vectors, (0, -len(vectors) % _VECTORS_AT_ONCE))


class DenseConvWithPool(DenseConv):
    """The direct convolution, with its output pooled while that is in the cache."""

    def fits(self, x: Array, w: Array, window: Window, pooling: MaxPooling) -> bool:
        """Whether whole samples fit in the cache, and are enough for the threads."""
        shape = Geometry(x, w.shape, pooling.cells, window)
        floats = shape.frame.size + shape.pixels * whole_vectors(len(w))
        cells = pooling.winners[0, ..., 0].size * math.prod(pooling.window.size)
        threads = self.tasks_for(shape.work, self.threads, per_thread=1)
        return shape.groups == 1 and max(floats, cells) <= _CACHED_FLOATS and len(x) >= threads

    def sparse_gradient_pays(self, x: Array, w: Array, window: Window, pooling: MaxPooling) -> bool:
        shape = Geometry(x, w.shape, pooling.cells, window)
        sparse = pooling.winners[0].size * len(_tap_vectors(shape))
        dense = shape.pixels * shape.taps * whole_vectors(len(w)) // LANES
        return bool(_SPARSE_COST * sparse <= dense)

    def forward_and_pool(
        self, x: Array, w: Array, bias: Array | None, y: Array, window: Window, pooling: MaxPooling
    ) -> None:
        shape = Geometry(x, w.shape, pooling.cells, window)
        tasks = self.tasks_for(shape.work, len(x))
        packed, width = self._packed_filters(w, shape)
        cells = _cells(pooling.cells, y, pooling.window)
        self.launch(
            "pooled_conv.forward",
            tasks,
            scratch=shape.frame.size + (1 + shape.pixels) * width,
            output=y,
            batch=shape.batch(tasks),
            frame=shape.frame,
            copies=shape.needs_copy,
            windows=grid(*shape.window_axes(1)),
            taps=shape.tap_offsets(),
            x=x,
            packed=packed,
            width=width,
            bias=self.bias_or_zeros(bias, len(w)),
            rows=steps(shape.pixels, width),
            columns=steps(width // LANES, LANES),
            cells=cells,
            pooled=len(cells),
            area=cells.shape[1],
            floor=NO_FLOOR,
            y=y,
            winners=pooling.winners,
        )

    def sparse_weight_gradient(
        self, x: Array, dy: Array, dw: Array, window: Window, pooling: MaxPooling
    ) -> None:
        shape = Geometry(x, dw.shape, pooling.cells, window)
        tasks = self.tasks_for(shape.work, len(x), per_thread=2)
        vectors = _tap_vectors(shape)
        width = len(vectors) * LANES
        sums = self.temporary("sums", tasks * len(dw) * width)
        self.launch(
            "pooled_conv.weight_gradient",
            tasks,
            scratch=shape.frame.size,
            batch=shape.batch(tasks),
            frame=shape.frame,
            windows=grid(*shape.window_axes(1)),
            tap_vectors=vectors,
            vectors=len(vectors),
            x=x,
            pooled=dy[0].size // len(dw),
            dy=dy,
            winners=pooling.winners,
            sums=sums,
        )
        weights = shape.tap_places_in_vectors()
        self.launch(
            "pooled_conv.collect_weight_gradient",
            self.tasks_for(sums.size, len(dw), per_thread=1),
            scratch=width,
            sums=sums,
            shares=tasks,
            filters=len(dw),
            width=width,
            taps=shape.taps,
            places=np.argsort(weights)[-shape.taps :],  # the unused lanes, at -1, come first
            dw=dw,
        )
