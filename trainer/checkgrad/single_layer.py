"""Runs one layer by itself, outside any network."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Layer
from oarlock.values.spec import Rows, Spec


class Probe:
    """One layer with its own copies of the arrays, in the back end's float type and order.

    It takes NumPy's arrays and returns them, wherever the back end keeps its own.
    """

    def __init__(
        self,
        layer: Layer,
        kernels: Kernels,
        inputs: Sequence[Array],
        parameters: Sequence[Array],
        rows: Sequence[Rows] = (),
    ) -> None:
        self._layer = layer
        self._kernels = kernels
        rows = rows or [Rows("", len(x)) for x in inputs]
        self.inputs = [
            self._own(x, np.int32 if spec.ids else None).reshape(len(x), *spec.stored_shape)
            for x, spec in zip(inputs, layer.reads, strict=True)
        ]
        self.parameters = [self._own(parameter) for parameter in parameters]
        count = layer.arrange(rows)[0]

        def blank(spec: Spec) -> Array:
            return self._blank((count, *spec.stored_shape), "int32" if spec.ids else None)

        extras = {name: blank(spec) for name, spec in layer.extras.items()}
        frozen_key = self._blank((3,), np.int32)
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

    def _own(self, array: Array, dtype: Any = None) -> Array:
        return self._kernels.upload(array.astype(dtype or self._kernels.dtype, "C"), dtype)

    def _blank(self, shape: tuple[int, ...], dtype: Any = None) -> Array:
        # NaN, so that a layer that skips a cell, or adds to it, is caught.
        return self._kernels.upload(np.full(shape, 0 if dtype else np.nan), dtype)

    def forward(self) -> list[Array]:
        """The output, then any extra ones."""
        self._layer.forward(self._call)
        return list(map(self._kernels.fetch, (self._call.output, *self._call.extras.values())))

    def backward(self, *doutputs: Array) -> Gradients:
        """The gradients after `forward`, given one for each output. Ids and the like get none."""
        dy, *dextras = map(self._own, doutputs)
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
        fetch = self._kernels.fetch
        inputs, parameters = (
            [None if each is None else fetch(each) for each in arrays]
            for arrays in (gradients.inputs, gradients.parameters)
        )
        extras = {name: fetch(each) for name, each in gradients.extras.items()}
        return Gradients(fetch(dy), inputs, parameters, extras)
