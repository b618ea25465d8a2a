"""A convolution and the max pool after it as one layer.

x: [rows, H, W, C]   y: [rows, pooled H, pooled W, F]
"""

from __future__ import annotations

from oarlock.kernels.types import MaxPooling
from oarlock.layers.base import Call, Gradients, Layer
from oarlock.layers.images.conv import Conv
from oarlock.layers.images.pool import Pool


class PooledConv(Layer):
    """y = max_pool(conv(x)). A back end need not store the convolution, or its sparse gradient."""

    def __init__(self, conv: Conv, pool: Pool) -> None:
        self._conv = conv
        self._pool = pool
        self.reads = conv.reads
        self.output = pool.output
        self.parameters = conv.parameters
        self.flops = conv.flops + pool.flops

    @staticmethod
    def fits(conv: Conv, pool: Pool) -> bool:
        return conv.is_plain and pool.is_maximum and not pool.may_have_empty_windows

    def _pooling(self, call: Call) -> MaxPooling:
        cells = call.scratch("cells", (len(call.output), *self._conv.output.stored_shape))
        winners = call.scratch("winners", call.output.shape, "int32")
        return MaxPooling(self._pool.window, cells, winners)

    def forward(self, call: Call) -> None:
        bias = call.parameters[1] if self._conv.has_channel_bias else None
        call.kernels.fused.convolve_and_pool(
            call.inputs[0],
            call.parameters[0],
            bias,
            call.output,
            self._conv.windows[0],
            self._pooling(call),
        )

    def backward(self, call: Call, gradients: Gradients) -> None:
        if self._conv.has_channel_bias and (db := gradients.parameters[1]) is not None:
            call.kernels.matrix.sum_rows(gradients.output, db)
        call.kernels.fused.convolve_and_pool_backward(
            call.inputs[0],
            call.parameters[0],
            gradients.output,
            gradients.inputs[0],
            gradients.parameters[0],
            self._conv.windows[0],
            self._pooling(call),
        )
