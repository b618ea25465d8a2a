"""A layer's active_type, which the network runs as a step of its own."""

from __future__ import annotations

import math

from oarlock.errors import suggest
from oarlock.kernels.reference.activation import ACTIVATIONS, IN_PLACE_ACTIVATIONS
from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Layer, LayerError
from oarlock.layers.rows import Kind, filled_spans
from oarlock.layers.sequences.padding import blocks_of
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec

ACTIVATION_NAMES = ("linear", *ACTIVATIONS, "flat_softmax", "sequence_softmax")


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
    if name not in ACTIVATION_NAMES:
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
    def __init__(self, name: str, spec: Spec, width: int, slope: float = 0) -> None:
        self.name, self.reads, self.output = name, [spec], spec
        self.width, self.slope = width, slope  # a softmax goes over `width` values
        self.can_run_in_place = name in IN_PLACE_ACTIVATIONS

    def forward(self, call: Call) -> None:
        x, y = (a.reshape(-1, self.width) for a in (call.inputs[0], call.output))
        call.kernels.activation.forward(self.name, x, y, self.slope)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            arrays = call.inputs[0], call.output, gradients.output, dx
            x, y, dy, dx = (array.reshape(-1, self.width) for array in arrays)
            call.kernels.activation.backward(self.name, x, y, dy, dx, self.slope)


class SequenceSoftmax(Layer):
    """A softmax over the steps of each sequence."""

    name = "sequence_softmax"
    input_kinds = (Kind.STEPS,)

    def __init__(self, spec: Spec) -> None:
        self.reads, self.output = [spec], spec

    @staticmethod
    def _each(call: Call, *arrays: Array) -> list[list[Array]]:
        """Every sequence of these arrays, as one row."""
        own = filled_spans(call.lengths).values()
        return [[array[span].reshape(1, -1) for array in arrays] for span in own]

    def forward(self, call: Call) -> None:
        if call.kernels.is_remote:
            self._forward_in_blocks(call)
            return
        for x, y in self._each(call, call.inputs[0], call.output):
            call.kernels.activation.forward("softmax", x, y)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is None:
            return
        if call.kernels.is_remote:
            self._backward_in_blocks(call, gradients.output, dx)
            return
        for y, dy, own in self._each(call, call.output, gradients.output, dx):
            call.kernels.activation.backward("softmax", y, y, dy, own)

    @staticmethod
    def _forward_in_blocks(call: Call) -> None:
        xp, x, blocks = call.kernels.xp, call.inputs[0].reshape(-1), blocks_of(call)

        def normalise() -> None:
            for block in blocks:
                scores = xp.where(block.is_real, block.gather(x), -math.inf)
                powers = xp.exp(scores - scores.max(1, keepdims=True))
                block.scatter(powers / powers.sum(1, keepdims=True), call.output)

        call.kernels.compute(normalise)

    @staticmethod
    def _backward_in_blocks(call: Call, dy: Array, dx: Array) -> None:
        xp, blocks = call.kernels.xp, blocks_of(call)

        def pass_back() -> None:
            for block in blocks:
                y, dys = (block.gather(array.reshape(-1)) for array in (call.output, dy))
                along = xp.where(block.is_real, y * dys, 0).sum(1, keepdims=True)
                block.scatter(y * (dys - along), dx)

        call.kernels.compute(pass_back)
