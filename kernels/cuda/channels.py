"""Statistics, scales and slopes for each channel, and normalization across channels."""

from __future__ import annotations

from oarlock.kernels.cuda import grids
from oarlock.kernels.cuda.family import Calls, CudaFamily, operation
from oarlock.kernels.cuda.native import channels as native
from oarlock.kernels.cuda.native.matrix import sum_columns
from oarlock.kernels.reference.channels import ChannelKernels
from oarlock.kernels.types import Array, Normalization, Response


def _neighbours(response: Response) -> tuple[int, int]:
    """The channels of a window before its own, and after it."""
    return response.before, response.size - 1 - response.before


def _settings(response: Response) -> tuple[float, ...]:
    return *_neighbours(response), response.scale, response.power, response.offset


class CudaChannels(CudaFamily, ChannelKernels):
    """Batch norm, PReLU and local response normalization on the GPU."""

    @operation
    def moments(self, x: Array, mean: Array, variance: Array) -> Calls:
        # Two passes: the mean of squares less the squared mean would cancel in float32.
        rows, width = x.shape
        yield from self.summing_columns(sum_columns, rows, (x, 1, rows, width, rows), mean)
        yield from self.summing_columns(native.variance_parts, rows, (x, mean, *x.shape), variance)

    @operation
    def follow(self, statistic: Array, moving: Array, gain: float, factor: float) -> Calls:
        grid = grids.flat(moving.size)
        yield self.launch(native.follow, grid, statistic, moving, gain, factor, moving.size)

    @operation
    def normalize(self, x: Array, norm: Normalization, y: Array) -> Calls:
        yield self.on_cells(native.normalize, x.shape, x, *norm, y)

    @operation
    def normalize_sums(
        self, x: Array, norm: Normalization, dy: Array, dscale: Array, dshift: Array
    ) -> Calls:
        arguments = x, norm.mean, norm.variance, norm.epsilon, dy, *x.shape
        return self.summing_columns(native.normalize_parts, len(x), arguments, dscale, dshift)

    @operation
    def normalize_backward(
        self, x: Array, norm: Normalization, dy: Array, dscale: Array, dshift: Array, dx: Array
    ) -> Calls:
        arguments = x, norm.mean, norm.variance, norm.epsilon, norm.scale, dy, dscale, dshift, dx
        yield self.on_cells(native.normalize_backward, x.shape, *arguments)

    @operation
    def fold(
        self, norm: Normalization, w: Array, bias: Array, new_w: Array, new_bias: Array
    ) -> Calls:
        yield self.on_cells(
            native.fold, (len(w), w.size // len(w)), *norm, w, bias, new_w, new_bias
        )

    @operation
    def prelu(self, x: Array, slopes: Array, y: Array) -> Calls:
        yield self.on_cells(native.prelu, x.shape, x, slopes, x, y)

    @operation
    def prelu_backward(
        self, x: Array, slopes: Array, dy: Array, dx: Array, dslopes: Array
    ) -> Calls:
        yield from self.summing_columns(native.slope_parts, len(x), (x, dy, *x.shape), dslopes)
        yield self.on_cells(native.prelu, x.shape, x, slopes, dy, dx)

    @operation
    def response(self, x: Array, response: Response, y: Array) -> Calls:
        yield self.on_cells(native.response, x.shape, x, y, *_settings(response))

    @operation
    def response_backward(self, x: Array, response: Response, dy: Array, dx: Array) -> Calls:
        shares = self.gpu.temporary("first", x.size)
        factor = 2 * response.power * response.scale
        yield self.on_cells(
            native.response_shares, x.shape, x, dy, shares, dx, *_settings(response)
        )
        arguments = x, shares, dx, *_neighbours(response), factor
        yield self.on_cells(native.response_backward, x.shape, *arguments)
