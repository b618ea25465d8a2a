"""Moves an image between the public order, [C, H, W] flattened, and the stored, [H, W, C]."""

from __future__ import annotations

from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Layer
from oarlock.values.spec import Spec


class Relayout(Layer):
    """A transpose that lowering puts wherever a layer reads a value in the other order."""

    def __init__(self, image: Spec, to_flat: bool) -> None:
        channels = image.shape[0]
        pixels = image.size // image.shape[0]
        self.reads, self.output = ([image], image.flat) if to_flat else ([image.flat], image)
        self._rows, self._columns = (pixels, channels) if to_flat else (channels, pixels)

    def forward(self, call: Call) -> None:
        _transpose(call.kernels, call.inputs[0], call.output, self._rows, self._columns)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            _transpose(call.kernels, gradients.output, dx, self._columns, self._rows)


def _transpose(kernels: Kernels, x: Array, y: Array, rows: int, columns: int) -> None:
    kernels.matrix.transpose(x.reshape(-1, rows, columns), y.reshape(-1, columns, rows))
