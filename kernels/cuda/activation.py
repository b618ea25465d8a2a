"""Activations and their gradients."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.kernels.cuda import grids
from oarlock.kernels.cuda.family import CudaFamily
from oarlock.kernels.cuda.native import activation as native
from oarlock.kernels.cuda.native import formulas
from oarlock.kernels.reference.activation import ActivationKernels, glu_operands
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

    def forward_with_slopes(self, name: str, x: Array, y: Array, slopes: Array) -> None:
        if name in formulas.NAMES:
            arguments = formulas.NAMES.index(name), x, y, slopes, x.size
            self.submit([self.launch(native.with_slopes, grids.flat(x.size), *arguments)])
        else:
            super().forward_with_slopes(name, x, y, slopes)

    def glu(self, name: str, inputs: Sequence[Array], y: Array) -> None:
        operands = formulas.NAMES.index(name), *glu_operands(inputs), inputs[0].shape[1]
        self.submit([self.on_cells(native.glu, y.shape, *operands, y)])

    def glu_backward(
        self, name: str, inputs: Sequence[Array], dy: Array, dinputs: Sequence[Array]
    ) -> None:
        operands = formulas.NAMES.index(name), *glu_operands(inputs), inputs[0].shape[1]
        gradients = dy, *glu_operands(dinputs)
        self.submit([self.on_cells(native.glu_backward, dy.shape, *operands, *gradients)])
