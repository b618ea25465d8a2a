"""Activations and their gradients."""

from __future__ import annotations

from oarlock.kernels.cuda import grids
from oarlock.kernels.cuda.family import CudaFamily
from oarlock.kernels.cuda.native import activation as native
from oarlock.kernels.cuda.native import formulas
from oarlock.kernels.reference.activation import ActivationKernels
from oarlock.kernels.types import Array


class CudaActivation(CudaFamily, ActivationKernels):
    """The activations that have a CUDA formula. The reference computes the rest."""

    def forward(self, name: str, x: Array, y: Array, slope: float = 0) -> None:
        if name == "softmax":
            self.submit([self.on_rows(native.softmax, x.shape, x, y)])
        elif name in formulas.NAMES:
            arguments = formulas.NAMES.index(name), x, y, x.size, slope
            self.submit([self.launch(native.forward, grids.flat(x.size), *arguments)])
        else:
            super().forward(name, x, y, slope)

    def backward(
        self, name: str, x: Array, y: Array, dy: Array, dx: Array, slope: float = 0
    ) -> None:
        if name == "softmax":
            self.submit([self.on_rows(native.softmax_backward, y.shape, y, dy, dx)])
        elif name in formulas.NAMES:
            arguments = formulas.NAMES.index(name), x, y, dy, dx, y.size, slope
            self.submit([self.launch(native.backward, grids.flat(y.size), *arguments)])
        else:
            super().backward(name, x, y, dy, dx, slope)
