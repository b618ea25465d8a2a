"""The fast CPU back end, in float32. What it has no kernel for, the reference computes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence, Set
from typing import Any, cast

from oarlock.kernels.cpu.activation import CpuActivation
from oarlock.kernels.cpu.attention import CpuAttention
from oarlock.kernels.cpu.augment import CpuAugment
from oarlock.kernels.cpu.channels import CpuChannels
from oarlock.kernels.cpu.conv import CpuConv
from oarlock.kernels.cpu.cost import CpuCost
from oarlock.kernels.cpu.crf import CpuCrf
from oarlock.kernels.cpu.fused import CpuFused
from oarlock.kernels.cpu.launch import CpuLaunch, NativeProgram
from oarlock.kernels.cpu.matrix import CpuMatrix
from oarlock.kernels.cpu.norm import CpuNorm
from oarlock.kernels.cpu.packed import pack
from oarlock.kernels.cpu.pool import CpuPool
from oarlock.kernels.cpu.pooled_conv import DenseConvWithPool
from oarlock.kernels.cpu.positions import CpuPositions
from oarlock.kernels.cpu.recurrent import CpuRecurrent
from oarlock.kernels.cpu.rows import CpuRows
from oarlock.kernels.cpu.sequences import CpuSequences
from oarlock.kernels.cpu.tabular import CpuTabular
from oarlock.kernels.cpu.threads import aligned_zeros
from oarlock.kernels.cpu.update import CpuUpdate
from oarlock.kernels.reference import ReferenceKernels
from oarlock.kernels.types import Array, Program, Step
from oarlock.kernels.weights import Packed, Weight, WeightUse
from oarlock.system.resources import available_cores


class CpuKernels(ReferenceKernels):
    """The back end that runs compiled kernels on a pool of threads."""

    packs_weights = True

    def __init__(self, threads: int | None = None) -> None:
        super().__init__()
        self.threads = threads = threads or available_cores()
        self.blas_threads = threads
        self.conv = CpuConv(self.recorder, threads)
        self._pooled_conv = DenseConvWithPool(self.recorder, threads)
        self.pool = CpuPool(self.recorder, threads)
        self.channels = CpuChannels(self.recorder, threads)
        self.augment = CpuAugment(self.recorder, threads)
        self.matrix = CpuMatrix(self.recorder, threads)
        self.activation = CpuActivation(self.recorder, threads)
        self.norm = CpuNorm(self.recorder, threads)
        self.positions = CpuPositions(self.recorder, threads)
        self.cost = CpuCost(self.recorder, threads)
        self.update = CpuUpdate(self.recorder, threads)
        self.rows = CpuRows(self.recorder, threads)
        self.recurrent = CpuRecurrent(self.recorder, threads)
        self.attention = CpuAttention(self.recorder, threads)
        self.crf = CpuCrf(self.recorder, threads)
        self.sequences = CpuSequences(self.recorder, threads)
        self.tabular = CpuTabular(self.recorder, threads)

    @property
    def fused(self) -> CpuFused:
        return CpuFused(self, self._pooled_conv)

    def zeros(self, size: int, dtype: Any = None) -> Array:
        return aligned_zeros(size, dtype or self.dtype)

    def pack(self, weight: Weight, uses: Set[WeightUse]) -> Packed | None:
        return pack(weight, uses)

    def put_rows(self, target: Array, source: Array, indexes: Array) -> None:
        """Scattered rows come from memory, which several threads read faster than one."""
        if source.dtype == self.dtype and len(indexes):
            table = source.reshape(len(source), -1)
            self.rows.look_up(table, indexes.astype("int32"), target.reshape(len(target), -1))
        else:
            super().put_rows(target, source, indexes)

    def link(self, steps: Sequence[Step]) -> Program:
        """Each stretch of compiled kernels becomes one native call."""
        joined: list[Step] = []
        for native, group in itertools.groupby(steps, lambda step: isinstance(step, CpuLaunch)):
            stretch = list(group)
            joined += [NativeProgram(cast(list[CpuLaunch], stretch))] if native else stretch
        is_native = len(joined) == 1 and isinstance(joined[0], NativeProgram)
        return joined[0] if is_native else super().link(joined)
