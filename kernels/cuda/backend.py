"""The `Kernels` of one GPU."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any, cast

import numpy as np

from oarlock.kernels import interface
from oarlock.kernels.cuda.activation import Activation
from oarlock.kernels.cuda.augment import Augment
from oarlock.kernels.cuda.channels import Channels
from oarlock.kernels.cuda.conv import Conv
from oarlock.kernels.cuda.cost import Cost
from oarlock.kernels.cuda.crf import Crf
from oarlock.kernels.cuda.gpu import Gpu
from oarlock.kernels.cuda.matrix import Matrix
from oarlock.kernels.cuda.pool import Pool
from oarlock.kernels.cuda.recurrent import Recurrent
from oarlock.kernels.cuda.replay import GraphedStretch, Stretch
from oarlock.kernels.cuda.rows import Rows
from oarlock.kernels.cuda.update import Update
from oarlock.kernels.interface import Array, Derived, Program, Step
from oarlock.kernels.recording import Recorder


class CudaKernels:
    threads = 1
    is_remote = True
    host: Any = np

    def __init__(self, device_index: int = 0) -> None:
        self.dtype: np.dtype[Any] = np.dtype(np.float32)
        self.gpu = gpu = Gpu(device_index)
        self.xp: Any = gpu.cupy
        self.recorder = recorder = Recorder()
        self.conv: interface.ConvKernels = Conv(recorder, gpu)
        self.pool: interface.PoolKernels = Pool(recorder, gpu)
        self.channels: interface.ChannelKernels = Channels(recorder, gpu)
        self.augment: interface.AugmentKernels = Augment(recorder, gpu)
        self.matrix: interface.MatrixKernels = Matrix(recorder, gpu)
        self.activation: interface.ActivationKernels = Activation(recorder, gpu)
        self.cost: interface.CostKernels = Cost(recorder, gpu)
        self.update: interface.UpdateKernels = Update(recorder, gpu)
        self.rows: interface.RowKernels = Rows(recorder, gpu)
        self.recurrent: interface.RecurrentKernels = Recurrent(recorder, gpu)
        self.crf: interface.CrfKernels = Crf(recorder, gpu)
        self._uses_graphs = os.environ.get("OARLOCK_CUDA_GRAPHS") != "0"

    def compute(self, step: Step) -> None:
        def on_this_gpu() -> None:
            with self.gpu.working_on("running a pass"):
                step()

        self.recorder.compute(on_this_gpu)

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

    def record(self, derived: Derived | None = None) -> AbstractContextManager[list[Step]]:
        return self.recorder.record(derived)

    def derive(self, key: Hashable, source: Array, make: Callable[[], Array]) -> Array:
        return self.recorder.derive(key, source, make)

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
