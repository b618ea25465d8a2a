"""A layer's active_type, which the network runs as a step of its own."""

from __future__ import annotations

import math

from oarlock.errors import suggest
from oarlock.kernels.reference.activation import ACTIVATIONS
from oarlock.layers.base import Call, Gradients, Layer, LayerError
from oarlock.layers.rows import Kind
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec

ACTIVATION_NAMES = ("linear", *ACTIVATIONS, "flat_softmax", "sequence_softmax")


def gives_negative_values(name: str | None) -> bool:
    """Whether a layer with this activation is meant to. None stands for no activation."""
    return name is None or (name in ACTIVATIONS and ACTIVATIONS[name].is_signed)


def activation_of(config: LayerConfig, spec: Spec) -> Layer | None:
    """The step that applies the layer's activation, or None if that is linear."""
    name = config.active_type
    if name in ("", "linear"):
        return None
    if name == SequenceSoftmax.name:
        if spec.size != 1:
            problem = (
                f"sequence_softmax takes one value for each step, not {spec.size}. Set size to 1."
            )
            raise LayerError(problem, "active_type")
        return SequenceSoftmax(spec)
    if name not in ACTIVATIONS and name != "flat_softmax":
        hint = suggest(name, ACTIVATION_NAMES)
        raise LayerError(f"unknown active_type {name!r}. {hint}", "active_type")
    if not math.isfinite(config.negative_slope):
        raise LayerError(
            f"negative_slope is {config.negative_slope}. Give a number.", "negative_slope"
        )
    if name == "softmax" and spec.is_image:
        if spec.shape[0] == 1 < spec.size:
            raise LayerError(
                "softmax goes over the channels of each pixel, and there is only one. Give each "
                "class a channel, or use sigmoid; flat_softmax goes over the whole image.",
                "active_type",
            )
        return Activation(name, spec, spec.shape[0])
    return Activation(name.removeprefix("flat_"), spec, spec.size, config.negative_slope)


class Activation(Layer):
    """An activation of the kernels' table, as a step of the network."""

    takes_spare_rows = True

    def __init__(self, name: str, spec: Spec, width: int, slope: float = 0) -> None:
        self.name = name
        self.reads = [spec]
        self.output = spec
        self.width = width  # the values that a softmax goes over
        self.slope = slope
        self._keeps_slope = ACTIVATIONS[name].keeps_slope
        self.can_run_in_place = ACTIVATIONS[name].in_place or self._keeps_slope

    def forward(self, call: Call) -> None:
        x, y = (a.reshape(-1, self.width) for a in (call.inputs[0], call.output))
        if self._keeps_slope and call.train:
            slopes = call.scratch("slopes", x.shape, rows_of=x)
            call.kernels.activation.forward_with_slopes(self.name, x, y, slopes)
        else:
            call.kernels.activation.forward(self.name, x, y, self.slope)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is None:
            return
        arrays = call.inputs[0], call.output, gradients.output, dx
        x, y, dy, dx = (array.reshape(-1, self.width) for array in arrays)
        if self._keeps_slope:
            slopes = call.scratch("slopes", x.shape, rows_of=x)
            call.kernels.matrix.elementwise("*", dy[:, None], slopes[:, None], dx[:, None])
        else:
            call.kernels.activation.backward(self.name, x, y, dy, dx, self.slope)


class SequenceSoftmax(Layer):
    """A softmax over the steps of each sequence."""

    name = "sequence_softmax"
    input_kinds = (Kind.STEPS,)
    takes_spare_rows = True

    def __init__(self, spec: Spec) -> None:
        self.reads = [spec]
        self.output = spec

    def forward(self, call: Call) -> None:
        x, y = (array.reshape(-1, 1) for array in (call.inputs[0], call.output))
        call.kernels.sequences.softmax(call.lengths, x, y)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            y, dy, dx = (array.reshape(-1, 1) for array in (call.output, gradients.output, dx))
            call.kernels.sequences.softmax_backward(call.lengths, y, dy, dx)
