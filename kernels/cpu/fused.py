"""The fused operations on images, each as one pass over its arrays."""

from __future__ import annotations

from typing import cast

from oarlock.kernels.cpu.channels import EPILOGUE_CODES, CpuChannels
from oarlock.kernels.cpu.conv import CpuConv
from oarlock.kernels.cpu.pooled_conv import DenseConvWithPool
from oarlock.kernels.reference.fused import BackEnd, FusedKernels
from oarlock.kernels.types import Array, Epilogue, MaxPooling, Normalization, Window


class CpuFused(FusedKernels):
    """Hands each operation to the family that has its kernel. Rare activations run in steps."""

    def __init__(self, back_end: BackEnd, pooled_conv: DenseConvWithPool) -> None:
        super().__init__(back_end)
        self._channels = cast(CpuChannels, back_end.channels)
        self._conv = cast(CpuConv, back_end.conv)
        self._pooled_conv = pooled_conv

    def normalize(self, x: Array, norm: Normalization, epilogue: Epilogue, y: Array) -> None:
        if epilogue.activation in EPILOGUE_CODES:
            self._channels.normalize(x, norm, y, epilogue)
        else:
            super().normalize(x, norm, epilogue, y)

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
        if epilogue.activation in EPILOGUE_CODES:
            self._channels.normalize_sums(x, norm, dy, dscale, dshift, epilogue, daverage, dz)
        else:
            super().normalize_sums(x, norm, epilogue, y, dy, daverage, dz, dscale, dshift)

    def gate_backward(self, x: Array, gate: Array, dy: Array, dx: Array, dgate: Array) -> None:
        self._channels.gate_backward(x, gate, dy, dx, dgate)

    def convolve_and_pool(
        self, x: Array, w: Array, bias: Array | None, y: Array, window: Window, pooling: MaxPooling
    ) -> None:
        if self._pools_in_cache(x, w, window, pooling):
            self._pooled_conv.forward_and_pool(x, w, bias, y, window, pooling)
        else:
            super().convolve_and_pool(x, w, bias, y, window, pooling)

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
        if (
            dw is not None
            and self._pools_in_cache(x, w, window, pooling)
            and self._pooled_conv.sparse_gradient_pays(x, w, window, pooling)
        ):
            self._pooled_conv.sparse_weight_gradient(x, dy, dw, window, pooling)
            dw = None
        super().convolve_and_pool_backward(x, w, dy, dx, dw, window, pooling)

    def _pools_in_cache(self, x: Array, w: Array, window: Window, pooling: MaxPooling) -> bool:
        is_direct = self._conv.is_direct(x, w, pooling.cells, window)
        return is_direct and self._pooled_conv.fits(x, w, window, pooling)
