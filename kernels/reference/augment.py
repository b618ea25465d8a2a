"""Moving and recolouring images."""

from __future__ import annotations

import numpy as np

from oarlock.kernels.interface import Array
from oarlock.kernels.recording import Family, recorded


def _pixels(image: Array, rows: Array, columns: Array) -> Array:
    """The pixels at these places, with zeros outside."""
    _, height, width = image.shape
    framed = np.pad(image, ((0, 0), (1, 1), (1, 1)))
    found: Array = framed[
        :, rows.clip(-1, height).astype(int) + 1, columns.clip(-1, width).astype(int) + 1
    ]
    return found


class Augment(Family):
    @recorded
    def warp(self, x: Array, maps: Array, holes: Array) -> None:
        i, j = np.indices(x.shape[2:])
        for image, own, (top, bottom, left, right) in zip(
            x, maps.astype(float), holes, strict=True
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
        x[...] = mixes @ x + (lifts * x.mean((1, 2)))[:, None, None]
        if clamp:
            x.clip(0, 1, out=x)
