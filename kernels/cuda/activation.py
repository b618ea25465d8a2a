"""Activations and their gradients."""

from __future__ import annotations

from oarlock.kernels.cuda import grids
from oarlock.kernels.cuda.family import Calls, CudaFamily, operation
from oarlock.kernels.cuda.native import activation as native
from oarlock.kernels.cuda.native import formulas
from oarlock.kernels.reference.activation import ActivationKernels
from oarlock.kernels.types import Array


class CudaActivation(CudaFamily, ActivationKernels):
    @operation
    def forward(self, name: str, x: Array, y: Array, slope: float = 0) -> Calls:
        if name == "softmax":
            yield self.on_rows(native.softmax, x.shape, x, y)
        else:
            code = formulas.NAMES.index(name)
            yield self.launch(native.forward, grids.flat(x.size), code, x, y, x.size, slope)

    @operation
    def backward(
        self, name: str, x: Array, y: Array, dy: Array, dx: Array, slope: float = 0
    ) -> Calls:
        if name == "softmax":
            yield self.on_rows(native.softmax_backward, y.shape, y, dy, dx)
        else:
            code, grid = formulas.NAMES.index(name), grids.flat(y.size)
            yield self.launch(native.backward, grid, code, x, y, dy, dx, y.size, slope)
