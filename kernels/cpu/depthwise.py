"""Launches of the convolution in which each channel has one filter of its own."""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cpu.arguments import NO_FLOOR
from oarlock.kernels.cpu.conv_geometry import Geometry
from oarlock.kernels.cpu.filter_sums import collect_weight_gradient
from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.cpu.tables import grid, steps
from oarlock.kernels.cpu.target import LANES, whole_vectors
from oarlock.kernels.cpu.threads import aligned_zeros
from oarlock.kernels.reference.conv import ConvKernels
from oarlock.kernels.types import Array, Window


class DepthwiseConv(NativeFamily, ConvKernels):
    """The convolution that has one filter for each channel."""

    def _layout(self, x: Array, y: Array, window: Window) -> dict[str, Any]:
        """The arguments that all three kernels take."""
        samples = len(x)
        channels = x.shape[3]
        shape = Geometry(x, (1, channels, *window.size), y, window)  # pads all channels together
        taps = shape.tap_offsets()[::channels].copy()
        shares = self.tasks_for(x.size + y.size, samples, per_thread=2)
        return {
            "tasks": shares,
            "scratch": shape.frame.size + shape.frame.run,
            "batch": shape.batch(shares)._replace(filters=channels, taps=len(taps)),
            "frame": shape.frame,
            "windows": grid(*shape.window_axes(1)),
            "taps": taps,
        }

    def _convolve(
        self, kernel: str, w: Array, bias: Array | None, output: Array, **layout: Any
    ) -> None:
        # The taps of each vector of channels are packed side by side.
        taps = w[0].size
        vectors = whole_vectors(len(w)) // LANES
        offsets = grid(steps(vectors, LANES * taps), steps(taps), steps(LANES, taps))
        offsets[offsets >= w.size] = -1
        packed = aligned_zeros(len(offsets))
        self.launch("depthwise.pack", 1, w=w, offsets=offsets, size=len(offsets), packed=packed)
        bias = self.bias_or_zeros(bias, len(w))
        self.launch(kernel, output=output, packed=packed, bias=bias, floor=NO_FLOOR, **layout)

    def forward(self, x: Array, w: Array, bias: Array | None, y: Array, window: Window) -> None:
        self._convolve("depthwise.forward", w, bias, y, x=x, y=y, **self._layout(x, y, window))

    def transposed(self, y: Array, w: Array, bias: Array | None, x: Array, window: Window) -> None:
        self._convolve("depthwise.transposed", w, bias, x, x=x, y=y, **self._layout(x, y, window))

    def weight_gradient(self, x: Array, dy: Array, dw: Array, window: Window) -> None:
        layout = self._layout(x, dy, window)
        width = whole_vectors(len(dw))
        batch = layout["batch"]
        sums = aligned_zeros(batch.shares * batch.taps * width)
        self.launch("depthwise.weight_gradient", x=x, dy=dy, sums=sums, width=width, **layout)
        collect_weight_gradient(self, sums, batch.shares, 1, dw)
