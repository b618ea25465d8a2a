"""Convolution as one matrix product for each tap of the filter."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.kernels.recording import Family, recorded
from oarlock.kernels.types import Array, Window


def _canvas(xp: Any, x: Array, y: Array, window: Window) -> tuple[Array, Array]:
    """Zeros that hold x and every window, and the view of them where x belongs."""
    top, left = window.padding
    samples, height, width, channels = x.shape
    rows = max(top + height, window.reach(0, y.shape[1]))
    columns = max(left + width, window.reach(1, y.shape[2]))
    canvas = xp.zeros((samples, rows, columns, channels), x.dtype)
    return canvas, canvas[:, top : top + height, left : left + width]


def _taps(
    canvas: Array, w: Array, y: Array, window: Window
) -> Iterator[tuple[Array, Array, Array]]:
    """Views for each group and tap: the cells under it, its weights [F, C], and its outputs."""
    channels = w.shape[1]
    groups = canvas.shape[3] // channels
    filters = w.shape[0] // groups
    for group, a, b in np.ndindex(groups, *window.size):
        cells = canvas[
            :,
            a * window.dilation[0] :: window.stride[0],
            b * window.dilation[1] :: window.stride[1],
            group * channels : (group + 1) * channels,
        ]
        own = slice(group * filters, (group + 1) * filters)
        yield cells[:, : y.shape[1], : y.shape[2]], w[own, :, a, b], y[..., own]


class ConvKernels(Family):
    """Convolution.

    x: [N, H, W, C]   w: [F, C / groups, fh, fw]   y: [N, OH, OW, F]. Outside x are zeros.
    """

    @recorded
    def forward(self, x: Array, w: Array, bias: Array | None, y: Array, window: Window) -> None:
        """y = the cross-correlation of x with w, plus bias [F]."""
        canvas, inside = _canvas(self.xp, x, y, window)
        inside[...] = x
        y[...] = 0 if bias is None else bias
        for cells, weights, outputs in _taps(canvas, w, y, window):
            outputs += np.tensordot(cells, weights.T, 1)

    @recorded
    def transposed(self, y: Array, w: Array, bias: Array | None, x: Array, window: Window) -> None:
        """x = the adjoint of `forward` applied to y, plus bias [C]."""
        canvas, inside = _canvas(self.xp, x, y, window)
        for cells, weights, outputs in _taps(canvas, w, y, window):
            cells += np.tensordot(outputs, weights, 1)
        x[...] = inside if bias is None else inside + bias

    @recorded
    def weight_gradient(self, x: Array, dy: Array, dw: Array, window: Window) -> None:
        """dw = the gradient of the filters of `forward`."""
        canvas, inside = _canvas(self.xp, x, dy, window)
        inside[...] = x
        for cells, gradients, outputs in _taps(canvas, dw, dy, window):
            gradients[...] = np.tensordot(outputs, cells, ((0, 1, 2), (0, 1, 2)))
