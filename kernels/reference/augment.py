"""Moving and recolouring images."""

from __future__ import annotations

import numpy as np

from oarlock.kernels.recording import Family, recorded
from oarlock.kernels.types import Array


def _pixels(image: Array, rows: Array, columns: Array) -> Array:
    """The pixels at these places, with zeros outside."""
    _, height, width = image.shape
    framed = np.pad(image, ((0, 0), (1, 1), (1, 1)))
    found: Array = framed[
        :, rows.clip(-1, height).astype(int) + 1, columns.clip(-1, width).astype(int) + 1
    ]
    return found


class AugmentKernels(Family):
    """Image augmentation, in place, in the order in which images are fed: [N, C, H, W]."""

    @recorded
    def warp(self, x: Array, maps: Array, holes: Array) -> None:
        """Pixel (i, j) of sample n comes from the point maps[n] @ (i, j, 1); outside are zeros.

        Floats are interpolated, and int32 takes the nearest. Then the box holes[n], which is int32
        top, bottom, left and right within the image, is set to zero.
        """
        i = self.xp.arange(x.shape[2])[:, None]
        j = self.xp.arange(x.shape[3])
        for image, own, (top, bottom, left, right) in zip(
            x, maps.tolist(), holes.tolist(), strict=True
        ):
            row, column = (down * i + across * j + shift for down, across, shift in own)
            if x.dtype.kind == "i":
                image[...] = _pixels(image, np.floor(row + 0.5), np.floor(column + 0.5))
            else:
                image[...] = sum(
                    _pixels(image, near_row, near_column)
                    * (1 - abs(row - near_row))
                    * (1 - abs(column - near_column))
                    for near_row in (np.floor(row), np.floor(row) + 1)
                    for near_column in (np.floor(column), np.floor(column) + 1)
                )
            image[:, top:bottom, left:right] = 0

    @recorded
    def recolour(self, x: Array, mixes: Array, lifts: Array, clamp: bool) -> None:
        """x[n] = mixes[n] @ x[n] + lifts[n] * its mean. x is [N, bands, values], with 1 or 3 bands.

        `clamp` keeps the results from 0 to 1.
        """
        x[...] = mixes @ x + (lifts * x.mean((1, 2)))[:, None, None]
        if clamp:
            x.clip(0, 1, out=x)
