"""Statistics, scales and slopes for each channel, and normalization across channels."""

from __future__ import annotations

import numpy as np

from oarlock.kernels.recording import Family, recorded
from oarlock.kernels.types import Array, Normalization, Response


def _spread(norm: Normalization) -> Array:
    spread: Array = np.sqrt(norm.variance + norm.epsilon)
    return spread


def _column_sums(x: Array) -> Array:
    sums: Array = x.sum(0, dtype=np.float64)  # NumPy adds rows one by one, and there are many
    return sums


def _window_sums(x: Array, size: int, before: int) -> Array:
    padded = np.pad(x, ((0, 0), (before, size - 1 - before)))
    sums: Array = np.stack([padded[:, k : k + x.shape[1]] for k in range(size)], 2).sum(2)
    return sums


def _base(x: Array, response: Response) -> Array:
    return response.offset + response.scale * _window_sums(x * x, response.size, response.before)


class ChannelKernels(Family):
    """Batch norm, PReLU and local response normalization.

    x, y and their gradients are [rows, C], with a row for each pixel. The rest are [C].
    """

    @recorded
    def moments(self, x: Array, mean: Array, variance: Array) -> None:
        """The mean and the biased variance of each channel."""
        mean[...] = _column_sums(x) / len(x)
        variance[...] = _column_sums(np.square(x - mean)) / len(x)

    @recorded
    def follow(self, statistic: Array, moving: Array, gain: float, factor: float) -> None:
        """moving += gain * (factor * statistic - moving), wherever the statistic is finite."""
        moving += np.where(np.isfinite(statistic), gain * (factor * statistic - moving), 0)

    @recorded
    def normalize(self, x: Array, norm: Normalization, y: Array) -> None:
        """y = x, normalized as `norm` says."""
        y[...] = norm.scale * (x - norm.mean) / _spread(norm) + norm.shift

    @recorded
    def normalize_sums(
        self, x: Array, norm: Normalization, dy: Array, dscale: Array, dshift: Array
    ) -> None:
        """The gradients of the scale and the shift, which `normalize_backward` needs."""
        dscale[...] = _column_sums(dy * (x - norm.mean)) / _spread(norm)
        dshift[...] = _column_sums(dy)

    @recorded
    def normalize_backward(
        self, x: Array, norm: Normalization, dy: Array, dscale: Array, dshift: Array, dx: Array
    ) -> None:
        """The gradient of x, where the mean and the variance are x's own.

        Where they are not, give zeros as dscale and dshift. dx may be dy.
        """
        standard = (x - norm.mean) / _spread(norm)
        dx[...] = norm.scale / _spread(norm) * (dy - (dshift + standard * dscale) / len(x))

    @recorded
    def fold(
        self, norm: Normalization, w: Array, bias: Array, new_w: Array, new_bias: Array
    ) -> None:
        """The filters [C, ...] and bias of a convolution that includes the normalization."""
        factor = norm.scale / _spread(norm)
        new_w[...] = (w.T * factor).T
        new_bias[...] = (bias - norm.mean) * factor + norm.shift

    @recorded
    def prelu(self, x: Array, slopes: Array, y: Array) -> None:
        """y = x where that is positive, and slopes * x elsewhere."""
        y[...] = np.where(x > 0, x, slopes * x)

    @recorded
    def prelu_backward(self, x: Array, slopes: Array, dy: Array, dx: Array, dslopes: Array) -> None:
        dslopes[...] = _column_sums(np.where(x > 0, 0, x * dy))
        dx[...] = np.where(x > 0, dy, slopes * dy)

    @recorded
    def response(self, x: Array, response: Response, y: Array) -> None:
        """y = the local response normalization of x, across its channels."""
        y[...] = x * _base(x, response) ** -response.power

    @recorded
    def response_backward(self, x: Array, response: Response, dy: Array, dx: Array) -> None:
        size, scale, power, _ = response
        base = _base(x, response)
        # The windows that hold a channel lie the other way round from its own.
        shares = _window_sums(dy * x * base ** (-power - 1), size, size - 1 - response.before)
        dx[...] = dy * base**-power - 2 * power * scale * x * shares
