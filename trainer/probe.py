"""Runs one layer by itself, outside any network."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.kernels.interface import Array, Kernels
from oarlock.layers.base import Call, Gradients, Layer
from oarlock.spec import Rows, Spec


class Probe:
    """Works on its own copies of the arrays, in the back end's float type and stored order."""

    def __init__(
        self,
        layer: Layer,
        kernels: Kernels,
        inputs: Sequence[Array],
        parameters: Sequence[Array],
        rows: Sequence[Rows] = (),
    ) -> None:
        self._layer, self._dtype = layer, kernels.dtype
        rows = rows or [Rows("", len(x)) for x in inputs]
        self.inputs = [
            x.astype(np.int32 if spec.ids else self._dtype, "C").reshape(len(x), *spec.stored_shape)
            for x, spec in zip(inputs, layer.reads, strict=True)
        ]
        self.parameters = [parameter.astype(self._dtype, "C") for parameter in parameters]
        count = layer.arrange(rows)[0]

        def blank(spec: Spec) -> Array:
            return self._blank((count, *spec.stored_shape), "int32" if spec.ids else None)

        extras = {name: blank(spec) for name, spec in layer.extras.items()}
        frozen_key = np.zeros(3, np.int32)
        self._call = Call(
            kernels,
            True,
            self.inputs,
            self.parameters,
            blank(layer.output),
            self._blank,
            rows,
            extras,
            frozen_key,
        )

    def _blank(self, shape: tuple[int, ...], dtype: Any = None) -> Array:
        # NaN, so that a layer that skips a cell, or adds to it, is caught.
        return np.zeros(shape, dtype) if dtype else np.full(shape, np.nan, self._dtype)

    def forward(self) -> list[Array]:
        """The output, then any extra ones."""
        self._layer.forward(self._call)
        return [self._call.output, *self._call.extras.values()]

    def backward(self, *doutputs: Array) -> Gradients:
        """Follows `forward`, with a gradient for each output. Ids and the like get none."""
        dy, *dextras = (each.astype(self._dtype, "C") for each in doutputs)
        gradients = Gradients(
            dy,
            [
                None
                if x.dtype.kind == "i" or i in self._layer.constant_inputs
                else self._blank(x.shape)
                for i, x in enumerate(self.inputs)
            ],
            [
                None if spec.is_statistic else self._blank(spec.shape)
                for spec in self._layer.parameters
            ],
            dict(zip(self._call.extras, dextras, strict=True)),
        )
        self._layer.backward(self._call, gradients)
        return gradients
