"""The reference back end: plain NumPy in any float type. It defines what the others must do."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from oarlock.kernels import interface
from oarlock.kernels.interface import Array, Program, Step
from oarlock.kernels.recording import Recorder
from oarlock.kernels.reference.activation import Activation
from oarlock.kernels.reference.conv import Conv
from oarlock.kernels.reference.cost import Cost
from oarlock.kernels.reference.matrix import Matrix
from oarlock.kernels.reference.pool import Pool
from oarlock.kernels.reference.update import Update


class ReferenceKernels:
    def __init__(self, dtype: Any = np.float32) -> None:
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.recorder = recorder = Recorder()
        self.conv: interface.ConvKernels = Conv(recorder)
        self.pool: interface.PoolKernels = Pool(recorder)
        self.matrix: interface.MatrixKernels = Matrix(recorder)
        self.activation: interface.ActivationKernels = Activation(recorder)
        self.cost: interface.CostKernels = Cost(recorder)
        self.update: interface.UpdateKernels = Update(recorder)

    def zeros(self, size: int, dtype: Any = None) -> Array:
        return np.zeros(size, dtype or self.dtype)

    def record(self) -> AbstractContextManager[list[Step]]:
        return self.recorder.record()

    def link(self, steps: Sequence[Step]) -> Program:
        def program() -> None:
            for step in steps:
                step()

        return program
