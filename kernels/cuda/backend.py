"""The `Kernels` of one GPU."""

from __future__ import annotations

import itertools
import os
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from oarlock.kernels.cuda.activation import CudaActivation
from oarlock.kernels.cuda.attention import CudaAttention
from oarlock.kernels.cuda.augment import CudaAugment
from oarlock.kernels.cuda.channels import CudaChannels
from oarlock.kernels.cuda.conv import CudaConv
from oarlock.kernels.cuda.cost import CudaCost
from oarlock.kernels.cuda.crf import CudaCrf
from oarlock.kernels.cuda.device_arrays import DeviceKernels
from oarlock.kernels.cuda.gpu import Gpu
from oarlock.kernels.cuda.matrix import CudaMatrix
from oarlock.kernels.cuda.pool import CudaPool
from oarlock.kernels.cuda.positions import CudaPositions
from oarlock.kernels.cuda.recurrent import CudaRecurrent
from oarlock.kernels.cuda.replay import GraphedStretch, Stretch
from oarlock.kernels.cuda.rows import CudaRows
from oarlock.kernels.cuda.sequences import CudaSequences
from oarlock.kernels.cuda.update import CudaUpdate
from oarlock.kernels.recording import Recorder
from oarlock.kernels.types import Array, Program, Step


class _GpuRecorder(Recorder):
    """A recorder whose array code runs on this GPU, whichever thread replays it."""

    def __init__(self, gpu: Gpu) -> None:
        super().__init__()
        self._gpu = gpu

    def compute(self, step: Step) -> None:
        gpu = self._gpu

        def on_this_gpu() -> None:
            with gpu.working_on("running a pass"):
                step()

        super().compute(on_this_gpu)


class CudaKernels(DeviceKernels):
    """The back end of one GPU. What it has no kernel for, the reference computes through CuPy."""

    def __init__(self, device_index: int = 0) -> None:
        self.gpu = gpu = Gpu(device_index)
        recorder = _GpuRecorder(gpu)
        super().__init__(xp=gpu.cupy, recorder=recorder)
        self.conv = CudaConv(recorder, gpu)
        self.pool = CudaPool(recorder, gpu)
        self.channels = CudaChannels(recorder, gpu)
        self.augment = CudaAugment(recorder, gpu)
        self.matrix = CudaMatrix(recorder, gpu)
        self.activation = CudaActivation(recorder, gpu)
        self.positions = CudaPositions(recorder, gpu)
        self.cost = CudaCost(recorder, gpu)
        self.update = CudaUpdate(recorder, gpu)
        self.rows = CudaRows(recorder, gpu)
        self.recurrent = CudaRecurrent(recorder, gpu)
        self.attention = CudaAttention(recorder, gpu.cupy, gpu.table)
        self.crf = CudaCrf(recorder, gpu)
        self.sequences = CudaSequences(recorder, gpu.cupy, gpu.table)
        self._uses_graphs = os.environ.get("OARLOCK_CUDA_GRAPHS") != "0"

    def fetch(self, array: Array) -> Array:
        with self.gpu.working_on("sending an array"):
            return cast(Array, cast(Any, array).get())

    def put(self, target: Array, values: Any) -> None:
        self.gpu.put(target, np.asarray(values))

    def wait(self) -> None:
        with self.gpu.working_on("running a pass"):
            self.xp.cuda.get_current_stream().synchronize()

    def zeros(self, size: int, dtype: Any = None) -> Array:
        return self.gpu.zeros(size, dtype or self.dtype)

    def link(self, steps: Sequence[Step]) -> Program:
        """What `compute` was given may allocate or wait, so it splits the graphs."""
        joined: list[Step] = []
        for is_ours, group in itertools.groupby(steps, lambda step: isinstance(step, Stretch)):
            if is_ours:
                calls = [call for step in group for call in cast(Stretch, step).calls]
                kind = GraphedStretch if self._uses_graphs and len(calls) > 1 else Stretch
                joined.append(kind(self.gpu, calls))
            else:
                joined += group

        def program() -> None:
            for step in joined:
                step()

        return program
