"""Pooling, one window at a time, and resampling."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from oarlock.kernels.recording import Family, recorded
from oarlock.kernels.types import Array, Window

EMPTY_MAXIMUM = float(np.finfo(np.float32).min)


def _windows(x: Array, y: Array, window: Window) -> Iterator[tuple[int, int, slice, slice, int]]:
    """Yields each window's row and column in y, its rows and columns in x, and its area."""

    def along(axis: int, index: int) -> tuple[slice, int]:
        size = x.shape[1 + axis]
        padding = window.padding[axis]
        start = index * window.stride[axis] - padding
        stop = min(start + window.size[axis], size + padding)
        return slice(max(start, 0), max(stop, 0)), max(stop - start, 1)

    for i, j in np.ndindex(y.shape[1:3]):
        rows, height = along(0, i)
        columns, width = along(1, j)
        yield i, j, rows, columns, height * width


class PoolKernels(Family):
    """Pooling and resampling.

    x: [N, H, W, C]   y: [N, OH, OW, C]. Windows are not dilated.
    """

    @recorded
    def max(self, x: Array, y: Array, winners: Array, window: Window) -> None:
        """y = the maximum of each window.

        `winners` gets where each was, as int32 row * W + column; -1 for an empty window.

        The first of tied cells wins, and a NaN beats any number. Of several NaNs, any may win.
        """
        samples, height, width, channels = x.shape
        positions = self.xp.arange(height * width).reshape(height, width)
        for i, j, rows, columns, _ in _windows(x, y, window):
            places = positions[rows, columns].ravel()
            if places.size:
                cells = x[:, rows, columns].reshape(samples, places.size, channels)
                y[:, i, j] = cells.max(1)
                winners[:, i, j] = places[cells.argmax(1)]
            else:
                y[:, i, j] = EMPTY_MAXIMUM
                winners[:, i, j] = -1

    @recorded
    def max_backward(self, dy: Array, winners: Array, dx: Array, window: Window) -> None:
        dx[...] = 0
        won = np.nonzero(winners >= 0)
        rows, columns = np.divmod(winners[won], dx.shape[2])
        self.xp.add.at(dx, (won[0], rows, columns, won[3]), dy[won])

    @recorded
    def average(self, x: Array, y: Array, window: Window) -> None:
        """y = each window's mean. The divisor counts the padding, but not what overhangs it."""
        for i, j, rows, columns, area in _windows(x, y, window):
            y[:, i, j] = x[:, rows, columns].sum((1, 2)) / area

    @recorded
    def average_backward(self, dy: Array, dx: Array, window: Window) -> None:
        dx[...] = 0
        for i, j, rows, columns, area in _windows(dx, dy, window):
            dx[:, rows, columns] += dy[:, i, j, None, None] / area

    @recorded
    def resample(self, x: Array, y: Array, rows: Array, columns: Array) -> None:
        """Each channel of y = rows @ that of x @ columns.T. The two matrices are read at once.

        They are narrow bands. Transposing both gives the gradient.
        """
        # By the cells that are not zero, so that a NaN does not spread through the zeros.
        lines = self.xp.zeros((len(x), len(rows), *x.shape[2:]), x.dtype)
        for i, row in zip(*np.nonzero(rows), strict=True):
            lines[:, i] += rows[i, row] * x[:, row]
        y[...] = 0
        for j, column in zip(*np.nonzero(columns), strict=True):
            y[:, :, j] += columns[j, column] * lines[:, :, column]
