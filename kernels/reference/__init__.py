"""The reference back end: plain NumPy in any float type. It defines what the others must do."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from oarlock.kernels import interface
from oarlock.kernels.interface import Array, Derived, Program, Step
from oarlock.kernels.recording import Recorder
from oarlock.kernels.reference.activation import Activation
from oarlock.kernels.reference.augment import Augment
from oarlock.kernels.reference.channels import Channels
from oarlock.kernels.reference.conv import Conv
from oarlock.kernels.reference.cost import Cost
from oarlock.kernels.reference.crf import Crf
from oarlock.kernels.reference.matrix import Matrix
from oarlock.kernels.reference.pool import Pool
from oarlock.kernels.reference.recurrent import Recurrent
from oarlock.kernels.reference.rows import Rows
from oarlock.kernels.reference.update import Update


class ReferenceKernels:
    threads = 1
    is_remote = False
    host: Any = np

    def __init__(self, dtype: Any = np.float32) -> None:
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.recorder = recorder = Recorder()
        self.conv: interface.ConvKernels = Conv(recorder)
        self.pool: interface.PoolKernels = Pool(recorder)
        self.channels: interface.ChannelKernels = Channels(recorder)
        self.augment: interface.AugmentKernels = Augment(recorder)
        self.matrix: interface.MatrixKernels = Matrix(recorder)
        self.activation: interface.ActivationKernels = Activation(recorder)
        self.cost: interface.CostKernels = Cost(recorder)
        self.update: interface.UpdateKernels = Update(recorder)
        self.rows: interface.RowKernels = Rows(recorder)
        self.recurrent: interface.RecurrentKernels = Recurrent(recorder)
        self.crf: interface.CrfKernels = Crf(recorder)
        self.xp: Any = np

    def compute(self, step: Step) -> None:
        self.recorder.compute(step)

    def fetch(self, array: Array) -> Array:
        return array

    def put(self, target: Array, values: Any) -> None:
        target[...] = values

    def wait(self) -> None:
        """Nothing here runs in the background."""

    def zeros(self, size: int, dtype: Any = None) -> Array:
        return np.zeros(size, dtype or self.dtype)

    def record(self, derived: Derived | None = None) -> AbstractContextManager[list[Step]]:
        return self.recorder.record(derived)

    def derive(self, key: Hashable, source: Array, make: Callable[[], Array]) -> Array:
        return self.recorder.derive(key, source, make)

    def link(self, steps: Sequence[Step]) -> Program:
        def program() -> None:
            for step in steps:
                step()

        return program
