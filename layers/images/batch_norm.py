"""Scaling each channel: by statistics, by learned values, or by the size of its neighbours.

x, y: [rows, H, W, C] or [rows, C]   every parameter: [C]
"""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import ClassVar

from oarlock.errors import out_of_range
from oarlock.kernels.types import Array, Normalization, Response
from oarlock.layers.base import (
    Call,
    Gradients,
    Input,
    Layer,
    LayerError,
    ParameterSpec,
    bias_name,
    require_numbers,
    weight_name,
)
from oarlock.layers.images.geometry import IMG_SIZE, OUTPUT, Conf
from oarlock.layers.images.sync_batch_norm import pool_moments, pooled_sums
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec

_ACROSS_CHANNELS = ("", "cmrnorm-projection")
_WIDEST_WINDOW = 1 << 16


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
        self.reads, self.flops = [self.output], 2 * self.output.size
        self._channels = self.output.stored_shape[-1]
        self.parameters = [ParameterSpec(weight_name(config), (self._channels,), 1, 0, 1)]
        self._shifted = bool(name := bias_name(config, by_default=True))
        if name:
            self.parameters.append(ParameterSpec(name, (self._channels,), 1, 0))

    def _pixels(self, array: Array) -> Array:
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
        x, y = self._pixels(call.inputs[0]), self._pixels(call.output)
        call.kernels.channels.normalize(x, self.normalization(call), y)

    def backward(self, call: Call, gradients: Gradients) -> None:
        channels, norm = call.kernels.channels, self.normalization(call)
        x, dy = self._pixels(call.inputs[0]), self._pixels(gradients.output)
        wanted = gradients.parameters[0], gradients.parameters[1] if self._shifted else None
        dscale, dshift = (call.kernels.zeros(self._channels) if d is None else d for d in wanted)
        if self._uses_batch(call) or any(each is not None for each in wanted):
            channels.normalize_sums(x, norm, dy, dscale, dshift)
        if not self._uses_batch(call):
            dscale = dshift = call.kernels.zeros(self._channels)
        if (dx := gradients.inputs[0]) is not None:
            if self._spans_ranks(call):
                dscale, dshift = pooled_sums(call, dscale, dshift)
            channels.normalize_backward(x, norm, dy, dscale, dshift, self._pixels(dx))


@register
class BatchNorm(AffineChannel):
    """Batch normalization: gives each channel mean 0 and variance 1, then scales and shifts it.

    y = w0 * (x - mean) / sqrt(variance + epsilon) + wbias. Training uses the statistics of the
    batch, over its rows and pixels, and moves w1 and w2 towards them. Testing uses w1 and w2, and
    folds the layer into a convolution just before it. In a vector, each value is a channel. If w1
    and w2 are static, training uses them too.
    """

    type_names = ("batch_norm",)
    fields = (
        *AffineChannel.fields,
        "epsilon",
        "moving_average_fraction",
        "use_global_stats",
        "biased_variance",
        "mean_parameter_name",
        "variance_parameter_name",
    )
    example = "{type: batch_norm, active_type: relu}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        for key, limits in (("epsilon", (1e-30, math.inf)), ("moving_average_fraction", (0, 1))):
            if problem := out_of_range(key, getattr(config, key), *limits):
                raise LayerError(problem, key)
        self.epsilon, self._gain = config.epsilon, 1 - config.moving_average_fraction
        self._is_biased = config.biased_variance
        self._moving_in_training = config.use_global_stats
        self._moving_in_testing = config.use_global_stats or not config.HasField("use_global_stats")
        names = config.mean_parameter_name, config.variance_parameter_name
        self.parameters = [*self.parameters] + [
            ParameterSpec(
                name or f"_{config.name}.w{1 + i}", (self._channels,), 1, 0, i, is_statistic=True
            )
            for i, name in enumerate(names)
        ]

    def frozen(self) -> BatchNorm:
        """The same layer, for statistics that must not change."""
        other = copy.copy(self)
        other._moving_in_training = other._moving_in_testing = True
        return other

    @property
    def is_fixed_in_testing(self) -> bool:
        return self._moving_in_testing

    @property
    def is_fixed_in_training(self) -> bool:
        return self._moving_in_training

    def needs_two_rows(self, train: bool) -> bool:
        uses_moving = self._moving_in_training if train else self._moving_in_testing
        return not uses_moving and self.output.size == self._channels

    def _uses_batch(self, call: Call) -> bool:
        return not (self._moving_in_training if call.train else self._moving_in_testing)

    def _statistics(self, call: Call) -> tuple[Array, Array, float]:
        if not self._uses_batch(call):
            return call.parameters[-2], call.parameters[-1], self.epsilon
        mean, variance = self._moments(call)
        return mean, variance, self.epsilon

    def _moments(self, call: Call) -> Array:
        return call.scratch("moments", (2, self._channels))

    def _measure(self, call: Call) -> None:
        channels, x = call.kernels.channels, self._pixels(call.inputs[0])
        mean, variance, _ = self._statistics(call)
        if len(x):
            channels.moments(x, mean, variance)
        if self._spans_ranks(call):
            pixels = self.output.size // self._channels
            unbiased, correction = pool_moments(call, self._moments(call), pixels), 1.0
        else:
            unbiased, correction = variance, len(x) / max(len(x) - 1, 1)
        if call.train:
            tracked, factor = (variance, 1) if self._is_biased else (unbiased, correction)
            channels.follow(mean, call.parameters[-2], self._gain, 1)
            channels.follow(tracked, call.parameters[-1], self._gain, factor)

    def forward(self, call: Call) -> None:
        if self._uses_batch(call):
            self._measure(call)
        super().forward(call)

    def idle_forward(self, call: Call) -> None:
        if self._spans_ranks(call):
            self._measure(call)

    def idle_backward(self, call: Call, gradients: Gradients) -> None:
        if self._spans_ranks(call) and gradients.inputs[0] is not None:
            zeros = call.kernels.zeros(self._channels)
            pooled_sums(call, zeros, zeros)


@register
class LocalResponse(Layer):
    """Local response normalization, as in AlexNet: damps a channel whose neighbours are large.

    y = x * (offset + scale * the sum of x^2 over `size` channels) ^ -pow. The window of channel c
    starts at c - (size - 1) / 2, rounded up, and is cut at the ends. For an even size, that is one
    channel later than in PyTorch.
    """

    type_names = ("norm",)
    fields = ("norm_conf", "active_type", "inputs.norm_conf", "size", "height", "width")
    example = "{type: norm, norm_conf: {size: 5, scale: 2e-5, pow: 0.75}}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        message = config.inputs[0].norm_conf
        conf = Conf(message, 0, inputs[0], "norm_conf")
        if message.norm_type not in _ACROSS_CHANNELS:
            problem = f"norm_type is {message.norm_type!r}. Only cmrnorm-projection is supported."
            raise conf.error("norm_type", problem)
        channels, height, width = conf.image(IMG_SIZE)
        conf.check_pair(OUTPUT, (height, width), "the output")
        ranges = {"size": (0, _WIDEST_WINDOW), "scale": (0, math.inf), "pow": (0, math.inf)}
        for key, limits in (ranges | {"offset": (1e-30, math.inf)}).items():
            if fault := out_of_range(key, getattr(message, key), *limits):
                raise conf.error(key, fault)
        size = message.size or 5
        self.response = Response(
            size,
            message.scale if message.HasField("scale") else 1e-4 / size,
            message.pow if message.HasField("pow") else 0.75,
            message.offset,
        )
        self.output = Spec((channels, height, width))
        self.reads, self.flops = [self.output], 2 * size * self.output.size

    def forward(self, call: Call) -> None:
        x, y = (a.reshape(-1, self.output.shape[0]) for a in (call.inputs[0], call.output))
        call.kernels.channels.response(x, self.response, y)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            x, dy, dx = (
                a.reshape(-1, self.output.shape[0]) for a in (call.inputs[0], gradients.output, dx)
            )
            call.kernels.channels.response_backward(x, self.response, dy, dx)
