"""The members of an ensemble, and the embeddings of numbers."""

from __future__ import annotations

from typing import Any

from oarlock.kernels.recording import Family, recorded
from oarlock.kernels.types import Array


def bin_of(xp: Any, x: Array, bins: int) -> tuple[Array, Array]:
    """Which of so many bins from 0 to 1 each value is in, and how far into it. NaN counts as 0."""
    places = xp.nan_to_num(x).clip(0, 1) * bins
    whole = xp.minimum(places.astype("int32"), bins - 1)
    return whole, (places - whole).astype(x.dtype)


class TabularKernels(Family):
    """Operations on [samples, members, size], and on [rows, values, width]."""

    @recorded
    def scale_members(self, x: Array, scales: Array, y: Array) -> None:
        """y = x * scales. x may have one member, which then stands for all."""
        self.xp.multiply(x, scales, out=y)

    @recorded
    def scale_members_backward(self, dy: Array, scales: Array, dx: Array) -> None:
        """dx = dy * scales, summed over the members if dx has only one."""
        terms = dy * scales
        dx[...] = terms if dx.shape == dy.shape else terms.sum(1, keepdims=True)

    @recorded
    def scale_members_scale_gradient(self, x: Array, dy: Array, dscales: Array) -> None:
        dscales[...] = (x * dy).sum(0)

    def _passed(self, x: Array, bins: int) -> Array:
        """The share of each bin that lies below each value, less a half: [rows, values, bins]."""
        whole, part = bin_of(self.xp, x, bins)
        steps = self.xp.arange(bins, dtype=x.dtype)
        passed: Array = ((whole.astype(x.dtype) + part)[..., None] - steps).clip(0, 1) - 0.5
        return passed

    @recorded
    def embed_numbers(self, x: Array, slopes: Array, rises: Array, y: Array) -> None:
        """y = slopes * (2x - 1) + the sum of rises * (the share of their bin below x - 1/2).

        x: [rows, values], from 0 to 1   slopes: [values, width]   rises: [values, bins, width]
        """
        passed = self._passed(x, rises.shape[1])
        y[...] = 2 * passed.mean(2, keepdims=True) * slopes
        y += (passed.transpose(1, 0, 2) @ rises).transpose(1, 0, 2)

    @recorded
    def embed_numbers_backward(self, x: Array, dy: Array, dslopes: Array, drises: Array) -> None:
        drises[...] = self._passed(x, drises.shape[1]).transpose(1, 2, 0) @ dy.transpose(1, 0, 2)
        dslopes[...] = 2 * drises.mean(1)
