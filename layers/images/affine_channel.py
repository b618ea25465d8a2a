"""A learned scale and shift for each channel, which batch norm builds on.

x, y: [rows, H, W, C] or [rows, C]   scale, shift: [C]
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from oarlock.kernels.types import NO_EPILOGUE, Array, Epilogue, Normalization
from oarlock.layers.base import (
    Call,
    Gradients,
    Input,
    Layer,
    ParameterSpec,
    bias_name,
    require_numbers,
    weight_name,
)
from oarlock.layers.images.geometry import Conf
from oarlock.layers.images.sync_batch_norm import sync_sums
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig


@register
class AffineChannel(Layer):
    """A learned scale and shift for each channel: y = w0[c] * x + wbias[c].

    The scale starts at 1 and the shift at 0. In a vector, each value is a channel.
    """

    type_names: ClassVar[tuple[str, ...]] = ("affine_channel",)
    fields: ClassVar[tuple[str, ...]] = (
        "active_type",
        "bias",
        "bias_parameter_name",
        "inputs.input_parameter_name",
        "image_conf",
        "inputs.image_conf",
        "size",
        "height",
        "width",
    )
    example = "{type: affine_channel}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        self.output = Conf(
            config.inputs[0].image_conf, 0, inputs[0], "image_conf"
        ).image_or_vector()
        self.reads = [self.output]
        self.flops = 2 * self.output.size
        self._channels = self.output.stored_shape[-1]
        self.parameters = [ParameterSpec(weight_name(config), (self._channels,), 1, 0, 1)]
        self._shifted = bool(name := bias_name(config, by_default=True))
        if name:
            self.parameters.append(ParameterSpec(name, (self._channels,), 1, 0))

    def pixels(self, array: Array) -> Array:
        """A view with a row for each pixel."""
        return array.reshape(-1, self._channels)

    def _statistics(self, call: Call) -> tuple[Array, Array, float]:
        zeros = call.kernels.zeros(self._channels)
        return zeros, zeros, 1

    def _uses_batch(self, call: Call) -> bool:
        return False

    def _spans_ranks(self, call: Call) -> bool:
        return call.ranks.count > 1 and self._uses_batch(call)

    def normalization(self, call: Call) -> Normalization:
        shift = call.parameters[1] if self._shifted else call.kernels.zeros(self._channels)
        return Normalization(*self._statistics(call), call.parameters[0], shift)

    @property
    def is_fixed_in_testing(self) -> bool:
        """Whether it then does the same to every batch, and can become part of a convolution."""
        return True

    def forward(self, call: Call) -> None:
        self.forward_with(call, NO_EPILOGUE)

    def forward_with(self, call: Call, epilogue: Epilogue) -> None:
        """The forward pass, together with what follows the layer."""
        x = self.pixels(call.inputs[0])
        y = self.pixels(call.output)
        call.kernels.fused.normalize(x, self.normalization(call), epilogue, y)

    def backward(self, call: Call, gradients: Gradients) -> None:
        dy = self.pixels(gradients.output)
        sums = self.sum_targets(call, gradients)
        if self._uses_batch(call) or any(each is not None for each in gradients.parameters):
            x = self.pixels(call.inputs[0])
            call.kernels.channels.normalize_sums(x, self.normalization(call), dy, *sums)
        self.input_gradient(call, dy, *sums, gradients.inputs[0])

    def sum_targets(self, call: Call, gradients: Gradients) -> tuple[Array, Array]:
        """Where the gradients of the scale and the shift go. The input's needs both."""
        wanted = gradients.parameters[0], gradients.parameters[1] if self._shifted else None
        dscale, dshift = (call.kernels.zeros(self._channels) if d is None else d for d in wanted)
        return dscale, dshift

    def input_gradient(
        self, call: Call, dy: Array, dscale: Array, dshift: Array, dx: Array | None
    ) -> None:
        """The second half of `backward`, once the sums over this rank's rows are known."""
        if dx is None:
            return
        if not self._uses_batch(call):
            dscale = dshift = call.kernels.zeros(self._channels)
        elif self._spans_ranks(call):
            dscale, dshift = sync_sums(call, dscale, dshift)
        x = self.pixels(call.inputs[0])
        norm = self.normalization(call)
        call.kernels.channels.normalize_backward(x, norm, dy, dscale, dshift, self.pixels(dx))
