"""Operations on images that are a few others in a row, which a back end may do in one pass.

Here each calls those others, on whichever back end it belongs to.
"""

from __future__ import annotations

from typing import Any, Protocol

from oarlock.kernels.reference.activation import ActivationKernels, activation_spec
from oarlock.kernels.reference.channels import ChannelKernels
from oarlock.kernels.reference.conv import ConvKernels
from oarlock.kernels.reference.matrix import MatrixKernels
from oarlock.kernels.reference.pool import PoolKernels
from oarlock.kernels.types import Array, Epilogue, MaxPooling, Normalization, Window


class BackEnd(Protocol):
    """The part of a back end that fused operations are made of."""

    activation: ActivationKernels
    channels: ChannelKernels
    conv: ConvKernels
    matrix: MatrixKernels
    pool: PoolKernels

    def zeros(self, size: int, dtype: Any = None) -> Array: ...


class FusedKernels:
    """Batch norm with what follows it, a convolution with its max pool, and a gate's gradients."""

    def __init__(self, back_end: BackEnd) -> None:
        self._back_end = back_end

    def normalize(self, x: Array, norm: Normalization, epilogue: Epilogue, y: Array) -> None:
        """y = activation(z), where z = x normalized, plus the residual. All are [rows, C]."""
        self._normalize_and_add(x, norm, epilogue, y)
        if epilogue.activation != "linear":
            self._back_end.activation.forward(epilogue.activation, y, y, epilogue.slope)

    def normalize_sums(
        self,
        x: Array,
        norm: Normalization,
        epilogue: Epilogue,
        y: Array,
        dy: Array,
        daverage: Array | None,
        dz: Array,
        dscale: Array,
        dshift: Array,
    ) -> None:
        """The gradients of z, the scale and the shift, which `channels.normalize_backward` needs.

        `daverage`, [N, C], is the gradient of the average of each sample's rows of y. dz may be dy.
        """
        kernels = self._back_end
        if daverage is not None:
            dy = self._plus_average_gradient(dy, daverage)
        if epilogue.activation == "linear":
            kernels.matrix.copy_columns(dy, dz, 0, 0, dy.shape[1])
        else:
            z = y
            if not activation_spec(epilogue.activation).in_place:  # so its gradient reads z
                z = kernels.zeros(y.size).reshape(y.shape)
                self._normalize_and_add(x, norm, epilogue, z)
            kernels.activation.backward(epilogue.activation, z, y, dy, dz, epilogue.slope)
        kernels.channels.normalize_sums(x, norm, dz, dscale, dshift)

    def gate_backward(self, x: Array, gate: Array, dy: Array, dx: Array, dgate: Array) -> None:
        """The gradients of y = x * gate. x: [N, P, C]   gate: [N, 1, C]."""
        matrix = self._back_end.matrix
        matrix.elementwise("*", dy, x, dx)
        matrix.sum_pixels(dx, dgate)
        matrix.elementwise("*", dy, gate, dx)

    def convolve_and_pool(
        self, x: Array, w: Array, bias: Array | None, y: Array, window: Window, pooling: MaxPooling
    ) -> None:
        """y = the max pool of the convolution of x. It also sets the pool's winners."""
        self._back_end.conv.forward(x, w, bias, pooling.cells, window)
        self._back_end.pool.max(pooling.cells, y, pooling.winners, pooling.window)

    def convolve_and_pool_backward(
        self,
        x: Array,
        w: Array,
        dy: Array,
        dx: Array | None,
        dw: Array | None,
        window: Window,
        pooling: MaxPooling,
    ) -> None:
        """The gradients that are wanted. That of the bias is the sum of dy."""
        kernels = self._back_end
        if dx is not None or dw is not None:
            kernels.pool.max_backward(dy, pooling.winners, pooling.cells, pooling.window)
        if dw is not None:
            kernels.conv.weight_gradient(x, pooling.cells, dw, window)
        if dx is not None:
            kernels.conv.transposed(pooling.cells, w, None, dx, window)

    def _normalize_and_add(
        self, x: Array, norm: Normalization, epilogue: Epilogue, z: Array
    ) -> None:
        self._back_end.channels.normalize(x, norm, z)
        if epilogue.residual is not None:
            self._back_end.matrix.add(epilogue.residual, z)

    def _plus_average_gradient(self, dy: Array, daverage: Array) -> Array:
        samples, width = daverage.shape
        pixels = len(dy) // samples
        total = self._back_end.zeros(dy.size).reshape(samples, 1, pixels, width)
        averages = daverage.reshape(samples, 1, 1, width)
        self._back_end.pool.average_backward(averages, total, Window((1, pixels)))
        self._back_end.matrix.add(dy, total)
        return total.reshape(dy.shape)
