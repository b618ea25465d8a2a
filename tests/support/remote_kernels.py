"""A quick back end whose arrays are on a pretended device, for running layers and whole trainings.

    kernels = RemoteKernels()  # or RemoteKernels(np.float64)
    fake_gpu.device.reset()
    ...
    assert fake_gpu.device.reads == 0

The reference does the arithmetic. What this adds is the CUDA back end's rules: `xp` is the stand-in
for CuPy, operations take contiguous device arrays of the right types, and what the reference says
is "read at once" must be NumPy's. To use it by name, patch `open_device` where it is imported.
"""

import inspect

import fake_gpu
import numpy as np
from fake_gpu import cupy, unwrap

from oarlock.errors import RunError
from oarlock.kernels.cuda.attention import CudaAttention
from oarlock.kernels.cuda.device_arrays import DeviceKernels
from oarlock.kernels.cuda.sequences import CudaSequences
from oarlock.kernels.recording import Family, Recorder

READ_AT_ONCE = {"lengths", "targets", "sources", "weights", "rows", "columns"}
INTEGERS = {"ids", "used", "key", "winners", "holes", "offsets", "starts", "stops", "steps"}
ONLY_MOVE_VALUES = {
    "clear",
    "transpose",
    "copy_columns",
    "warp",
    "pick",
    "place",
}  # so they take ids too


def families_of(kernels):
    return {name: each for name, each in vars(kernels).items() if isinstance(each, Family)}


class _RemoteFamily:
    def __init__(self, family, dtype):
        self._family, self._dtype = family, dtype

    def __getattr__(self, name):
        method = getattr(self._family, name)
        signature = inspect.signature(method)

        def operation(*args, **keywords):
            given = signature.bind(*args, **keywords).arguments
            method(**{key: self._checked(name, key, value) for key, value in given.items()})

        setattr(self, name, operation)
        return operation

    def _checked(self, operation, name, value):
        where = f"{name} of {operation}"
        if name in READ_AT_ONCE:
            if not isinstance(value, np.ndarray):
                raise TypeError(f"{where} is read at once, so it must be a NumPy array")
            fake_gpu.device.note_upload(value)
            return value.copy()
        if isinstance(value, list | tuple):
            names = getattr(value, "_fields", [name] * len(value))
            parts = [self._checked(operation, *each) for each in zip(names, value, strict=True)]
            return value._make(parts) if hasattr(value, "_make") else type(value)(parts)
        if isinstance(value, np.ndarray):
            raise TypeError(f"{where} must be on the device")
        if isinstance(value, cupy.ndarray):
            allowed = [np.int32] if name in INTEGERS else [self._dtype]
            if value.dtype not in allowed + [np.int32] * (operation in ONLY_MOVE_VALUES):
                raise TypeError(f"{where} cannot be {value.dtype}")
            if not value.flags.c_contiguous:
                raise TypeError(f"{where} must be contiguous")
        return unwrap(value)


def _reporting_memory(function, *args):
    try:
        return function(*args)
    except fake_gpu.OutOfMemoryError as error:
        raise RunError(f"GPU 0 (Stand-in) is out of memory: {error}") from None


class _RemoteRecorder(Recorder):
    def compute(self, step):
        super().compute(lambda: _reporting_memory(step))


class RemoteKernels(DeviceKernels):
    def __init__(self, dtype=np.float32):
        super().__init__(dtype, recorder=_RemoteRecorder())
        self.xp = cupy
        for name, family in families_of(self).items():
            setattr(self, name, _RemoteFamily(family, self.dtype))
        self.attention = CudaAttention(self.recorder, cupy, lambda table: self.upload(table, "i4"))
        self.sequences = CudaSequences(self.recorder, cupy, lambda table: self.upload(table, "i4"))

    def fetch(self, array):
        return array.get()

    def put(self, target, values):
        if not isinstance(target, cupy.ndarray):
            raise TypeError("the target of put must be on the device")
        values = np.asarray(values)  # which refuses a device array
        crosses_as = np.uint8 if values.dtype == np.uint8 else target.dtype
        fake_gpu.device.note_upload(np.empty(target.shape, crosses_as))
        unwrap(target)[...] = values

    def wait(self):
        fake_gpu.device.synchronize()

    def zeros(self, size, dtype=None):
        return _reporting_memory(cupy.zeros, size, dtype or self.dtype)
