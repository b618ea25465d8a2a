"""Batch normalization: y = scale * (x - mean) / sqrt(variance + epsilon) + shift.

x, y: [rows, H, W, C] or [rows, C]   every parameter: [C]
"""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence

from oarlock.errors import out_of_range
from oarlock.kernels.types import Array, Epilogue
from oarlock.layers.base import (
    Call,
    Gradients,
    Input,
    LayerError,
    ParameterSpec,
)
from oarlock.layers.images.affine_channel import AffineChannel
from oarlock.layers.images.sync_batch_norm import sync_moments, sync_sums
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig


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
        self.epsilon = config.epsilon
        self._gain = 1 - config.moving_average_fraction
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
        channels = call.kernels.channels
        x = self.pixels(call.inputs[0])
        mean, variance, _ = self._statistics(call)
        if len(x):
            channels.moments(x, mean, variance)
        if self._spans_ranks(call):
            pixels = self.output.size // self._channels
            unbiased = sync_moments(call, self._moments(call), pixels)
            correction = 1.0
        else:
            unbiased = variance
            correction = len(x) / max(len(x) - 1, 1)
        if call.train:
            tracked, factor = (variance, 1) if self._is_biased else (unbiased, correction)
            channels.follow(mean, call.parameters[-2], self._gain, 1)
            channels.follow(tracked, call.parameters[-1], self._gain, factor)

    def forward_with(self, call: Call, epilogue: Epilogue) -> None:
        if self._uses_batch(call):
            self._measure(call)
        super().forward_with(call, epilogue)

    def idle_forward(self, call: Call) -> None:
        if self._spans_ranks(call):
            self._measure(call)

    def idle_backward(self, call: Call, gradients: Gradients) -> None:
        if self._spans_ranks(call) and gradients.inputs[0] is not None:
            zeros = call.kernels.zeros(self._channels)
            sync_sums(call, zeros, zeros)
