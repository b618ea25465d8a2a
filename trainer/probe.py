"""Runs one layer by itself, outside any network."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.kernels.interface import Array, Kernels
from oarlock.layers.base import Call, Gradients, Layer


class Probe:
    """Works on its own copies of the arrays, in the back end's float type and stored order."""

    def __init__(
        self, layer: Layer, kernels: Kernels, inputs: Sequence[Array], parameters: Sequence[Array]
    ) -> None:
        self._layer, self._dtype = layer, kernels.dtype
        rows = len(inputs[0])
        self.inputs = [
            x.astype(np.int32 if spec.ids else self._dtype, "C").reshape(rows, *spec.stored_shape)
            for x, spec in zip(inputs, layer.reads, strict=True)
        ]
        self.parameters = [parameter.astype(self._dtype, "C") for parameter in parameters]
        output = self._blank((rows, *layer.output.stored_shape))
        self._call = Call(kernels, True, self.inputs, self.parameters, output, self._blank)

    def _blank(self, shape: tuple[int, ...], dtype: Any = None) -> Array:
        # NaN, so that a layer that skips a cell, or adds to it, is caught.
        return np.zeros(shape, dtype) if dtype else np.full(shape, np.nan, self._dtype)

    def forward(self) -> Array:
        self._layer.forward(self._call)
        return self._call.output

    def backward(self, dy: Array) -> Gradients:
        """Follows `forward`. Ids get no gradient."""
        gradients = Gradients(
            dy.astype(self._dtype, "C").reshape(self._call.output.shape),
            [None if x.dtype.kind == "i" else self._blank(x.shape) for x in self.inputs],
            [self._blank(parameter.shape) for parameter in self.parameters],
        )
        self._layer.backward(self._call, gradients)
        return gradients
