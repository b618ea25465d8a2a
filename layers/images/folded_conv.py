"""A convolution and the normalization after it as one convolution, for testing."""

from __future__ import annotations

import dataclasses
import math

from oarlock.kernels.types import Array
from oarlock.kernels.weights import SMALLEST_PACKED
from oarlock.layers.base import Call, Gradients, Layer
from oarlock.layers.images.affine_channel import AffineChannel
from oarlock.layers.images.conv import Conv


class FoldedConv(Layer):
    """A convolution with a fixed scale and shift folded into its filters and bias."""

    differentiable = False

    def __init__(self, conv: Conv, norm: AffineChannel) -> None:
        self._conv = conv
        self._norm = norm
        self.reads = conv.reads
        self.output = conv.output
        self.parameters = [*conv.parameters, *norm.parameters]

    @staticmethod
    def fits(conv: Conv, norm: AffineChannel) -> bool:
        # Large filters would be held twice, and the normalization is a small part of their work.
        is_small = math.prod(conv.parameters[0].shape) < SMALLEST_PACKED
        is_fixed = norm.is_fixed_in_testing and norm.output == conv.output
        return conv.is_plain and is_small and is_fixed

    def forward(self, call: Call) -> None:
        split = len(self._conv.parameters)
        norm = self._norm.normalization(
            dataclasses.replace(call, parameters=call.parameters[split:])
        )
        w = call.parameters[0]
        bias = call.parameters[1] if split == 2 else call.kernels.zeros(len(w))

        def filters_and_bias(both: Array) -> tuple[Array, Array]:
            return both[: w.size].reshape(w.shape), both[w.size :]

        def fold() -> Array:
            both = call.kernels.zeros(w.size + bias.size)
            call.kernels.channels.fold(norm, w, bias, *filters_and_bias(both))
            return both

        key = ("folded", norm.epsilon, split, *self.parameters)
        folded = filters_and_bias(call.kernels.derive(key, w, fold))
        call.kernels.conv.forward(call.inputs[0], *folded, call.output, self._conv.windows[0])

    def backward(self, call: Call, gradients: Gradients) -> None:
        raise NotImplementedError("training runs the two layers apart")
