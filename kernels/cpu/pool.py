"""The tables of cells that each pooling window covers."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.kernels.cpu.arguments import ImageShapes
from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.cpu.tables import steps
from oarlock.kernels.reference.pool import PoolKernels
from oarlock.kernels.types import Array, Window


def _images(source: Array, target: Array) -> ImageShapes:
    samples, height, width, channels = source.shape
    return ImageShapes(samples, channels, height, width, target.shape[1], target.shape[2])


def _windows(x: Array, y: Array, window: Window) -> tuple[list[Array], Array]:
    """The start and stop in x of each window, by axis; and one over each window's area."""
    spans = []
    lengths = []
    for axis in (0, 1):
        size = x.shape[1 + axis]
        padding = window.padding[axis]
        starts = steps(y.shape[1 + axis], window.stride[axis]) - padding
        stops = np.minimum(starts + window.size[axis], size + padding)
        spans.append(np.stack([starts, stops], 1).clip(0, size))
        lengths.append(np.maximum(stops - starts, 1))
    return spans, (1 / np.outer(*lengths)).astype(np.float32)


def _covering(spans: Array, size: int) -> Array:
    """The start and stop of the windows that cover each cell."""
    cells = steps(size)
    return np.stack([np.searchsorted(spans[:, end], cells, "right") for end in (1, 0)], 1)


def _ones(images: Array) -> Array:
    return np.ones(images.shape[1:3], np.float32)


def _bands(matrix: Array) -> Array:
    """The start and stop of the cells that are not zero, in each row."""
    used = matrix != 0
    spans: Array = np.stack([used.argmax(1), used.shape[1] - used[:, ::-1].argmax(1)], 1)
    spans[~used.any(1)] = 0
    return spans


class CpuPool(NativeFamily, PoolKernels):
    """Pooling and resampling, from tables of the cells under each window."""

    def _over_boxes(
        self, kernel: str, x: Array, y: Array, spans: list[Array], **arguments: Any
    ) -> None:
        tasks = self.tasks_for(x.size + y.size, y.shape[0] * y.shape[1])
        arguments |= {"rows": spans[0], "columns": spans[1], "x": x, "y": y}
        self.launch(kernel, tasks, scratch=x[0, 0].size, images=_images(x, y), **arguments)

    def max(self, x: Array, y: Array, winners: Array, window: Window) -> None:
        self._over_boxes("pool.maximum", x, y, _windows(x, y, window)[0], winners=winners)

    def max_backward(self, dy: Array, winners: Array, dx: Array, window: Window) -> None:
        tasks = self.tasks_for(dx.size, len(dx))
        images = _images(dx, dy)
        self.launch("pool.maximum_backward", tasks, images=images, dy=dy, winners=winners, dx=dx)

    def average(self, x: Array, y: Array, window: Window) -> None:
        spans, weights = _windows(x, y, window)
        self._over_boxes("pool.weighted_sum", x, y, spans, x_weights=_ones(x), y_weights=weights)

    def average_backward(self, dy: Array, dx: Array, window: Window) -> None:
        spans, weights = _windows(dx, dy, window)
        spans = [_covering(spans[axis], dx.shape[1 + axis]) for axis in (0, 1)]
        self._over_boxes("pool.weighted_sum", dy, dx, spans, x_weights=weights, y_weights=_ones(dx))

    def resample(self, x: Array, y: Array, rows: Array, columns: Array) -> None:
        self._over_boxes(
            "pool.resample",
            x,
            y,
            [_bands(rows), _bands(columns)],
            row_weights=rows.astype(np.float32, "C"),
            column_weights=columns.astype(np.float32, "C"),
        )
