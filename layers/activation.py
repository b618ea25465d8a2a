"""A layer's active_type, which the network runs as a step of its own."""

from __future__ import annotations

from oarlock.errors import suggest
from oarlock.kernels.interface import ACTIVATIONS, IN_PLACE_ACTIVATIONS, Array
from oarlock.layers.base import Call, Gradients, Layer, LayerError
from oarlock.proto import LayerConfig
from oarlock.spec import Spec


def activation_of(config: LayerConfig) -> str | None:
    """The layer's activation, or None if it is linear."""
    name = config.active_type
    if name in ("", "linear"):
        return None
    if name == "sequence_softmax":
        raise LayerError("this version has no sequence_softmax.", "active_type")
    if name not in ACTIVATIONS:
        hint = suggest(name, ("linear", *ACTIVATIONS))
        raise LayerError(f"unknown active_type {name!r}. {hint}", "active_type")
    return name


def _rows(array: Array) -> Array:
    return array.reshape(len(array), -1)


class Activation(Layer):
    def __init__(self, name: str, spec: Spec) -> None:
        self.name, self.reads, self.output = name, [spec], spec
        self.can_run_in_place = name in IN_PLACE_ACTIVATIONS

    def forward(self, call: Call) -> None:
        call.kernels.activation.forward(self.name, _rows(call.inputs[0]), _rows(call.output))

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            arrays = call.inputs[0], call.output, gradients.output, dx
            call.kernels.activation.backward(self.name, *map(_rows, arrays))
