"""A layer's error_clipping_threshold, which the network runs as a step of its own."""

from __future__ import annotations

import math

from oarlock.errors import out_of_range
from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Layer, LayerError
from oarlock.layers.costs.base import Cost
from oarlock.layers.data import Data
from oarlock.layers.shaping import Identity
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec

_FIELD = "error_clipping_threshold"


class ErrorClipping(Identity):
    """Hands its input on, and clamps each value of the gradient that comes back."""

    def __init__(self, spec: Spec, threshold: float) -> None:
        self.output = Spec(spec.shape)
        self.reads = [self.output]
        self._threshold = threshold

    def backward(self, call: Call, gradients: Gradients) -> None:
        def clamp(dy: Array, dx: Array) -> None:
            dy.clip(-self._threshold, self._threshold, out=dx)

        if (dx := gradients.inputs[0]) is not None:
            call.kernels.compute_on(clamp, gradients.output, dx)


def error_clipping_of(config: LayerConfig, layer: Layer) -> Layer | None:
    """The step that clamps the gradient of the layer's output, or None if it needs none."""
    threshold = config.error_clipping_threshold
    if problem := out_of_range(_FIELD, threshold, 0, math.inf):
        raise LayerError(problem, _FIELD)
    if threshold and isinstance(layer, Cost):
        raise LayerError(f"a cost starts the gradient. Move {_FIELD} to the layer before.", _FIELD)
    has_gradient = layer.differentiable and not (layer.output.ids or isinstance(layer, Data))
    return ErrorClipping(layer.output, threshold) if threshold and has_gradient else None
