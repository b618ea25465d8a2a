"""The fast CPU back end, in float32. What it has no kernel for, the reference computes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, cast

from oarlock.kernels.cpu.activation import Activation
from oarlock.kernels.cpu.augment import Augment
from oarlock.kernels.cpu.channels import Channels
from oarlock.kernels.cpu.conv import Conv
from oarlock.kernels.cpu.cost import Cost
from oarlock.kernels.cpu.crf import Crf
from oarlock.kernels.cpu.launch import Launch, NativeProgram
from oarlock.kernels.cpu.matrix import Matrix
from oarlock.kernels.cpu.pool import Pool
from oarlock.kernels.cpu.recurrent import Recurrent
from oarlock.kernels.cpu.rows import Rows
from oarlock.kernels.cpu.threads import aligned_zeros
from oarlock.kernels.cpu.update import Update
from oarlock.kernels.interface import Array, Program, Step
from oarlock.kernels.reference import ReferenceKernels
from oarlock.system.resources import available_cores


class CpuKernels(ReferenceKernels):
    def __init__(self, threads: int | None = None) -> None:
        super().__init__()
        self.threads = threads = threads or available_cores()
        self.conv = Conv(self.recorder, threads)
        self.pool = Pool(self.recorder, threads)
        self.channels = Channels(self.recorder, threads)
        self.augment = Augment(self.recorder, threads)
        self.matrix = Matrix(self.recorder, threads)
        self.activation = Activation(self.recorder, threads)
        self.cost = Cost(self.recorder, threads)
        self.update = Update(self.recorder, threads)
        self.rows = Rows(self.recorder, threads)
        self.recurrent = Recurrent(self.recorder, threads)
        self.crf = Crf(self.recorder, threads)

    def zeros(self, size: int, dtype: Any = None) -> Array:
        return aligned_zeros(size, dtype or self.dtype)

    def link(self, steps: Sequence[Step]) -> Program:
        """Each stretch of compiled kernels becomes one native call."""
        joined: list[Step] = []
        for native, group in itertools.groupby(steps, lambda step: isinstance(step, Launch)):
            stretch = list(group)
            joined += [NativeProgram(cast(list[Launch], stretch))] if native else stretch
        return joined[0] if len(joined) == 1 else super().link(joined)
