"""Launches of the kernels for each channel. Sums are made for each task, and then added up."""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cpu.arguments import NO_FLOOR, RESPONSE_ROWS
from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.cpu.target import LANES, whole_vectors
from oarlock.kernels.cpu.threads import aligned_zeros
from oarlock.kernels.reference.channels import ChannelKernels
from oarlock.kernels.types import Array, Normalization, Response


class CpuChannels(NativeFamily, ChannelKernels):
    """Batch norm, PReLU and local response normalization, with some rows for each task."""

    def _by_rows(self, kernel: str, x: Array, **arguments: Any) -> None:
        rows, width = x.shape
        arguments.setdefault("scratch", 3 * whole_vectors(width))
        self.launch(kernel, self._tasks(x), x=x, rows=rows, width=width, **arguments)

    def _tasks(self, x: Array) -> int:
        return self.tasks_for(x.size, len(x), per_thread=2)

    def _two_sums(self, kernel: str, collector: str, x: Array, **arguments: Any) -> None:
        rows, width = x.shape
        parts = self._tasks(x)
        arguments["sums"] = aligned_zeros(parts * 2 * whole_vectors(width))
        self._by_rows(kernel, x, **arguments)
        self.launch(collector, 1, parts=parts, rows=rows, width=width, **arguments)

    def moments(self, x: Array, mean: Array, variance: Array) -> None:
        self._two_sums(
            "channels.moments", "channels.merge_moments", x, mean=mean, variance=variance
        )

    def follow(self, statistic: Array, moving: Array, gain: float, factor: float) -> None:
        self.launch(
            "channels.follow",
            1,
            statistic=statistic,
            moving=moving,
            gain=gain,
            factor=factor,
            width=moving.size,
        )

    def normalize(self, x: Array, norm: Normalization, y: Array) -> None:
        self._by_rows("channels.normalize", x, output=y, floor=NO_FLOOR, y=y, **norm._asdict())

    def normalize_sums(
        self, x: Array, norm: Normalization, dy: Array, dscale: Array, dshift: Array
    ) -> None:
        kernels = "channels.normalize_sums", "channels.merge_normalize_sums"
        self._two_sums(*kernels, x, dy=dy, dscale=dscale, dshift=dshift, **norm._asdict())

    def normalize_backward(
        self, x: Array, norm: Normalization, dy: Array, dscale: Array, dshift: Array, dx: Array
    ) -> None:
        gradients = {"dy": dy, "dscale": dscale, "dshift": dshift, "dx": dx}
        self._by_rows("channels.normalize_backward", x, **gradients, **norm._asdict())

    def fold(
        self, norm: Normalization, w: Array, bias: Array, new_w: Array, new_bias: Array
    ) -> None:
        filters = w.reshape(len(w), -1)
        self._by_rows(
            "channels.fold", filters, bias=bias, y=new_w, new_bias=new_bias, **norm._asdict()
        )

    def prelu(self, x: Array, slopes: Array, y: Array) -> None:
        self._by_rows("channels.prelu", x, slopes=slopes, y=y)

    def prelu_backward(self, x: Array, slopes: Array, dy: Array, dx: Array, dslopes: Array) -> None:
        parts = self._tasks(x)
        width = x.shape[1]
        sums = aligned_zeros(parts * width)
        self._by_rows("channels.prelu_backward", x, slopes=slopes, dy=dy, dx=dx, sums=sums)
        self.launch("matrix.sum_rows", 1, x=sums, rows=parts, width=width, sums=dslopes)

    def _respond(self, kernel: str, x: Array, response: Response, **arrays: Array) -> None:
        line = whole_vectors(x.shape[1] + 2 * response.size) + LANES
        settings = response._asdict() | {"before": response.before, "line": line}
        self._by_rows(kernel, x, scratch=2 * RESPONSE_ROWS * line, **settings, **arrays)

    def response(self, x: Array, response: Response, y: Array) -> None:
        self._respond("response.forward", x, response, y=y)

    def response_backward(self, x: Array, response: Response, dy: Array, dx: Array) -> None:
        self._respond("response.backward", x, response, dy=dy, dx=dx)
