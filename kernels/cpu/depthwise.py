"""Launches of the convolution in which each channel has one filter of its own."""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cpu.arguments import NO_FLOOR
from oarlock.kernels.cpu.filter_sums import collect_weight_gradient
from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.cpu.stencils import stencils
from oarlock.kernels.cpu.target import LANES
from oarlock.kernels.reference.conv import ConvKernels
from oarlock.kernels.types import Array, Window


def _layout(
    source: Array, target: Array, window: Window, weight_step: int, transposed: bool
) -> dict[str, Any]:
    """The arguments that both kernels take."""
    samples, height, width, channels = source.shape
    target_size = target.shape[1], target.shape[2]
    tables = stencils(window, (height, width), target_size, channels, weight_step, transposed)
    return {
        "samples": samples,
        "channels": channels,
        "groups": tables.groups,
        "group_count": len(tables.groups),
        "ahead": len(tables.groups) * (window.size[0] + 2) // target_size[0],  # groups
        "taps": tables.taps,
        "x": source,
        "x_size": source[0].size,
        "y_size": target[0].size,
    }


class DepthwiseConv(NativeFamily, ConvKernels):
    """The convolution that has one filter for each channel."""

    def _by_tap(self, w: Array) -> Array:
        def fill(by_tap: Array) -> None:
            shape = {"samples": 1, "rows": len(w), "columns": w[0].size}
            self.launch("matrix.transpose", 1, x=w, y=by_tap, **shape)

        return self.from_weights(w, "filters", "by tap", w.size, fill)

    def _convolve(
        self, source: Array, w: Array, bias: Array | None, target: Array, layout: dict[str, Any]
    ) -> None:
        self.launch(
            "depthwise.convolve",
            self.tasks_for(source.size + target.size, len(source) * layout["group_count"]),
            output=target,
            w=self._by_tap(w),
            bias=self.bias_or_zeros(bias, len(w)),
            floor=NO_FLOOR,
            y=target,
            **layout,
        )

    def forward(self, x: Array, w: Array, bias: Array | None, y: Array, window: Window) -> None:
        self._convolve(x, w, bias, y, _layout(x, y, window, len(w), transposed=False))

    def transposed(self, y: Array, w: Array, bias: Array | None, x: Array, window: Window) -> None:
        self._convolve(y, w, bias, x, _layout(y, x, window, len(w), transposed=True))

    def weight_gradient(self, x: Array, dy: Array, dw: Array, window: Window) -> None:
        width = -(-len(dw) // (2 * LANES)) * 2 * LANES
        layout = _layout(x, dy, window, width, transposed=False)
        tasks = self.tasks_for(x.size + dy.size, len(x) * layout["group_count"], per_thread=2)
        size = dw[0].size * width
        sums = self.temporary("sums", tasks * size)
        self.launch("depthwise.weight_gradient", tasks, dy=dy, sums=sums, sums_size=size, **layout)
        collect_weight_gradient(self, sums, tasks, 1, dw, width)
