"""One GPU: its memory, its loaded kernels and its cuBLAS handle.

All work goes to CuPy's current stream, in the GPU's primary context, so it runs in the order in
which it was asked for. numba only compiles, and never opens the GPU.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from oarlock.errors import Error, RunError
from oarlock.kernels.cuda import blas, discovery
from oarlock.kernels.cuda.launch import Function
from oarlock.kernels.cuda.staging import Staging
from oarlock.kernels.types import Array

_OUT_OF_MEMORY = 2  # to both the runtime and the driver


class Gpu:
    """An open GPU, and what the operations on it share."""

    def __init__(self, index: int) -> None:
        discovery.require_gpu(index)
        self.cupy = cupy = discovery.import_cupy()
        runtime = cupy.cuda.runtime
        self.failures = runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError, blas.BlasError
        # Threads share the temporaries, the cuBLAS handle and the staging buffers.
        self.lock = threading.RLock()
        self.name = f"GPU {index}"
        self._device = cupy.cuda.Device(index)
        self._functions: dict[Any, Function] = {}
        self._temporaries: dict[str, Array] = {}
        self._staging = Staging(cupy)
        try:
            self.name += f" ({runtime.getDeviceProperties(index)['name'].decode()})"
            with self.working_on("starting"):
                self._capability = int(self._device.compute_capability)
                self.blas = blas.Blas(cupy.empty(blas.WORKSPACE_BYTES, np.uint8))
                # The default stream cannot be captured. Nothing ever runs on this one.
                self.capture_stream = cupy.cuda.Stream(non_blocking=True)
        except self.failures as error:
            raise Error(
                f"{self.name} cannot be opened ({error}). See in `nvidia-smi` whether another "
                "process holds it, or choose another with cuda:N."
            ) from None

    @contextmanager
    def working_on(self, task: str) -> Iterator[None]:
        """Makes this the current GPU, which each thread has its own of, and words a shortage."""
        try:
            self._device.use()
            yield
        except self.cupy.cuda.memory.OutOfMemoryError as error:
            raise self._shortage(task, error) from None
        except self.failures as error:
            is_blas = isinstance(error, blas.BlasError)
            if error.status == (blas.ALLOCATION_FAILED if is_blas else _OUT_OF_MEMORY):
                raise self._shortage(task, error) from None
            raise

    def _shortage(self, task: str, error: Exception) -> RunError:
        return RunError(
            f"{self.name} ran out of memory while {task}: {str(error).rstrip('.')}. Lower "
            "training.batch_size, use a smaller model, or stop other programs on the GPU."
        )

    def function(self, kernel: Any) -> Function:
        if kernel not in self._functions:
            with self.working_on("loading a kernel"):
                self._functions[kernel] = Function(self.cupy, kernel, self._capability)
        return self._functions[kernel]

    def zeros(self, size: int, dtype: Any) -> Array:
        with self.working_on("making an array"):
            array: Array = self.cupy.zeros(size, dtype)
        return array

    def temporary(self, name: str, size: int) -> Array:
        """Floats for the span of one operation. All operations share those of one name.

        An outgrown block lasts as long as the launches that point into it.
        """
        block = self._temporaries.get(name)
        if block is None or block.size < size:
            block = self._temporaries[name] = self.zeros(size + size // 2, np.float32)
        return block[:size]

    def table(self, values: Array, dtype: Any = np.int32) -> Array:
        """A copy of a NumPy array as it is now."""
        with self.working_on("copying a table"):
            array: Array = self.cupy.empty(values.shape, dtype)
        self.put(array, values)
        return array

    def put(self, target: Any, values: Array) -> None:
        if not target.size:
            return
        dtype = np.uint8 if values.dtype == np.uint8 else target.dtype  # a quarter of the bytes
        with self.lock, self.working_on("receiving an array"):
            if dtype == target.dtype and target.flags.c_contiguous:
                self._staging.send(target, values)
            else:
                arrived = self.cupy.empty(target.shape, dtype)
                self._staging.send(arrived, values)
                target[...] = arrived
