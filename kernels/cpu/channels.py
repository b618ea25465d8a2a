"""Launches of the kernels for each channel. Sums are made for each task, and then added up."""

from __future__ import annotations

import math
from typing import Any

from oarlock.kernels.cpu.arguments import NO_RECTIFIER, PLAIN_RELU, RECTIFIER_CODES, RESPONSE_ROWS
from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.cpu.target import LANES, whole_vectors
from oarlock.kernels.cpu.threads import aligned_zeros
from oarlock.kernels.reference.channels import ChannelKernels
from oarlock.kernels.types import NO_EPILOGUE, Array, Epilogue, Normalization, Response

EPILOGUE_CODES = {"linear": NO_RECTIFIER, "relu": PLAIN_RELU, **RECTIFIER_CODES}
_LINE_FLOATS = 512  # so that all the lines stay in the L1 cache
_LINES_IN_SCRATCH = 8


def _line_length(width: int) -> int:
    """The floats that batch norm takes at a time: whole rows and, if that fits, whole vectors."""
    both = math.lcm(width, LANES)
    unit = both if both <= _LINE_FLOATS else width
    return max(1, _LINE_FLOATS // unit) * unit


def _epilogue_arguments(epilogue: Epilogue, x: Array) -> dict[str, Any]:
    return {
        "has_residual": epilogue.residual is not None,
        "residual": x if epilogue.residual is None else epilogue.residual,
        "kind": EPILOGUE_CODES[epilogue.activation],
        "slope": epilogue.slope,
    }


class CpuChannels(NativeFamily, ChannelKernels):
    """Batch norm, PReLU and local response normalization, with some rows for each task."""

    def _by_rows(self, kernel: str, x: Array, **arguments: Any) -> None:
        rows, width = x.shape
        line = _line_length(width)
        arguments.setdefault("line", line)
        arguments.setdefault("scratch", _LINES_IN_SCRATCH * whole_vectors(line))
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
        self._two_sums("moments.measure", "moments.merge", x, mean=mean, variance=variance)

    def follow(self, statistic: Array, moving: Array, gain: float, factor: float) -> None:
        self.launch(
            "moments.follow",
            1,
            statistic=statistic,
            moving=moving,
            gain=gain,
            factor=factor,
            width=moving.size,
        )

    def normalize(
        self, x: Array, norm: Normalization, y: Array, epilogue: Epilogue = NO_EPILOGUE
    ) -> None:
        arguments = norm._asdict() | _epilogue_arguments(epilogue, x)
        self._by_rows("batch_norm.normalize", x, y=y, **arguments)

    def normalize_sums(
        self,
        x: Array,
        norm: Normalization,
        dy: Array,
        dscale: Array,
        dshift: Array,
        epilogue: Epilogue = NO_EPILOGUE,
        daverage: Array | None = None,
        dz: Array | None = None,
    ) -> None:
        """With the last three, it is `FusedKernels.normalize_sums`."""
        if daverage is None:  # the whole batch then counts as one sample
            daverage = self.bias_or_zeros(None, x.shape[1])[None]
        self._two_sums(
            "batch_norm.sum_gradients",
            "batch_norm.merge_gradient_sums",
            x,
            dy=dy,
            pixels=len(x) // len(daverage),
            daverage=daverage,
            writes_dz=dz is not None,
            dz=dy if dz is None else dz,
            dscale=dscale,
            dshift=dshift,
            **norm._asdict(),
            **_epilogue_arguments(epilogue, x),
        )

    def normalize_backward(
        self, x: Array, norm: Normalization, dy: Array, dscale: Array, dshift: Array, dx: Array
    ) -> None:
        gradients = {"dy": dy, "dscale": dscale, "dshift": dshift, "dx": dx}
        self._by_rows("batch_norm.backward", x, **gradients, **norm._asdict())

    def gate_backward(self, x: Array, gate: Array, dy: Array, dx: Array, dgate: Array) -> None:
        samples, pixels, width = x.shape
        self.launch(
            "channels.gate_backward",
            self.tasks_for(x.size, samples),
            x=x,
            samples=samples,
            pixels=pixels,
            width=width,
            gate=gate,
            dy=dy,
            dx=dx,
            dgate=dgate,
        )

    def fold(
        self, norm: Normalization, w: Array, bias: Array, new_w: Array, new_bias: Array
    ) -> None:
        filters = w.reshape(len(w), -1)
        self._by_rows(
            "batch_norm.fold", filters, bias=bias, y=new_w, new_bias=new_bias, **norm._asdict()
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
