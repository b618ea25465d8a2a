"""The kernels on images."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from oarlock.kernels.interface.arrays import Array, Pair


class Window(NamedTuple):
    """A sliding window. The arrays give the number of windows, so rounding is the caller's."""

    size: Pair
    stride: Pair = (1, 1)
    padding: Pair = (0, 0)
    dilation: Pair = (1, 1)

    def reach(self, axis: int, windows: int = 1) -> int:
        """The cells that so many windows cover along one axis, padding included."""
        return (windows - 1) * self.stride[axis] + (self.size[axis] - 1) * self.dilation[axis] + 1


class Normalization(NamedTuple):
    """y = scale * (x - mean) / sqrt(variance + epsilon) + shift, for each channel."""

    mean: Array
    variance: Array
    epsilon: float
    scale: Array
    shift: Array


class Response(NamedTuple):
    """y = x * (offset + scale * the sum of x^2 over `size` channels) ^ -power."""

    size: int
    scale: float
    power: float
    offset: float

    @property
    def before(self) -> int:
        """The channels of a window that come before its own."""
        return (self.size - 1) // 2


class ConvKernels(Protocol):
    """x: [N, H, W, C]   w: [F, C / groups, fh, fw]   y: [N, OH, OW, F]. Outside x are zeros."""

    def forward(self, x: Array, w: Array, bias: Array | None, y: Array, window: Window) -> None:
        """y = the cross-correlation of x with w, plus bias [F]."""

    def transposed(self, y: Array, w: Array, bias: Array | None, x: Array, window: Window) -> None:
        """x = the adjoint of `forward` applied to y, plus bias [C]."""

    def weight_gradient(self, x: Array, dy: Array, dw: Array, window: Window) -> None: ...


class PoolKernels(Protocol):
    """x: [N, H, W, C]   y: [N, OH, OW, C]. Windows are not dilated."""

    def max(self, x: Array, y: Array, winners: Array, window: Window) -> None:
        """Also stores where each maximum was, as int32 row * W + column; -1 for an empty window.

        The first of tied cells wins, and a NaN beats any number.
        """

    def max_backward(self, dy: Array, winners: Array, dx: Array, window: Window) -> None: ...

    def average(self, x: Array, y: Array, window: Window) -> None:
        """The divisor counts the padding, but not what overhangs it."""

    def average_backward(self, dy: Array, dx: Array, window: Window) -> None: ...

    def resample(self, x: Array, y: Array, rows: Array, columns: Array) -> None:
        """Each channel of y = rows @ that of x @ columns.T. The two matrices are read at once.

        They are narrow bands. Transposing both gives the gradient.
        """


class ChannelKernels(Protocol):
    """x, y and their gradients are [rows, C], with a row for each pixel. The rest are [C]."""

    def moments(self, x: Array, mean: Array, variance: Array) -> None:
        """The variance is the biased one."""

    def follow(self, statistic: Array, moving: Array, gain: float, factor: float) -> None:
        """moving += gain * (factor * statistic - moving), wherever the statistic is finite."""

    def normalize(self, x: Array, norm: Normalization, y: Array) -> None: ...

    def normalize_sums(
        self, x: Array, norm: Normalization, dy: Array, dscale: Array, dshift: Array
    ) -> None: ...

    def normalize_backward(
        self, x: Array, norm: Normalization, dy: Array, dscale: Array, dshift: Array, dx: Array
    ) -> None:
        """For a mean and a variance that are x's own; where they are not, give zeros as sums."""

    def fold(
        self, norm: Normalization, w: Array, bias: Array, new_w: Array, new_bias: Array
    ) -> None:
        """The filters [C, ...] and bias of a convolution that includes the normalization."""

    def prelu(self, x: Array, slopes: Array, y: Array) -> None: ...

    def prelu_backward(
        self, x: Array, slopes: Array, dy: Array, dx: Array, dslopes: Array
    ) -> None: ...

    def response(self, x: Array, response: Response, y: Array) -> None: ...

    def response_backward(self, x: Array, response: Response, dy: Array, dx: Array) -> None: ...


class AugmentKernels(Protocol):
    """They work in place on images in the order in which they are fed, [N, C, H, W]."""

    def warp(self, x: Array, maps: Array, holes: Array) -> None:
        """Pixel (i, j) of sample n comes from the point maps[n] @ (i, j, 1); outside are zeros.

        Floats are interpolated, and int32 takes the nearest. Then the box holes[n], which is int32
        top, bottom, left and right, is set to zero.
        """

    def recolour(self, x: Array, mixes: Array, lifts: Array, clamp: bool) -> None:
        """x[n] = mixes[n] @ x[n] + lifts[n] * its mean. x is [N, bands, values], with 1 or 3 bands.

        `clamp` keeps the results from 0 to 1.
        """
