"""The real CUDA back end with no GPU: CuPy is the stand-in, and numba's simulator runs the kernels.

    with simulated_gpu() as machine:
        kernels = open_device("cuda")  # or anything that opens it, such as helpers.run(...)
        ...
        assert machine.counts["graphLaunch"] == 1

It works in this process, with no NUMBA_ENABLE_CUDASIM. `machine` is a `fake_cuda.Machine`, and
`fake_gpu.device` counts the copies. The simulator starts a Python thread for each of the GPU's, so
keep arrays to some thousands of values, and use remote_kernels.py for the rest. Blocks and grids
are shrunk unless `full_size` is set, which also makes small arrays take the paths of large ones.
"""

import contextlib
import functools
import importlib.util
import math
import operator
import pkgutil
import sys
import types

import fake_gpu
import numpy as np
import pytest
from fake_cuda import Machine

if not importlib.util.find_spec("numba_cuda"):
    pytest.skip("there is no numba-cuda on a Mac or for Python 3.15", allow_module_level=True)

from numba.cuda.simulator import kernel as simulator
from numba.cuda.simulator import kernelapi

from oarlock.kernels.cuda import binaries, blas, grids, native
from oarlock.kernels.cuda.launch import FORMATS
from oarlock.kernels.cuda.native.arguments import Axis, kinds_of

SMALL_GRIDS = {"THREADS": 4, "WARP": 2, "MOST_BLOCKS": 4, "MOST_TERMS": 3}
# A GPU's functions stay in float32, and give a NaN or an infinity where Python's raise.
_GPU_MATH = types.SimpleNamespace(
    **{name: getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "sqrt", "tanh")},
    isnan=np.isnan,
    isfinite=np.isfinite,
    pow=np.power,
    erfc=lambda x: np.float32(math.erfc(x)),
)


def _modules():
    names = (each.name for each in pkgutil.iter_modules(native.__path__))
    return [importlib.import_module(f"{native.__name__}.{name}") for name in names]


def _name(kernel):
    return f"{kernel.py_func.__module__.rpartition('.')[2]}.{kernel.py_func.__name__}"


KERNELS = {
    _name(each): each
    for module in _modules()
    for each in vars(module).values()
    if hasattr(each, "py_func") and not each.targetoptions.get("device")
}
launched = set()  # the names of those that have run


class _Pointer:
    """It refuses what is outside its allocation, and integers come out widened as numba's do."""

    def __init__(self, address, dtype):
        self._memory = fake_gpu.device.memory_at(address, dtype)
        self._read = self._memory.item if dtype == np.int32 else self._memory.__getitem__

    def __getitem__(self, index):
        return self._read(self._checked(index))

    def __setitem__(self, index, value):
        self._memory[self._checked(index)] = value

    def _checked(self, index):
        if operator.index(index) < 0:
            raise IndexError(f"index {index} is before the start of its array")
        return index


def _shared_array(shared, shape, dtype):
    """The simulator's own can give two threads different arrays, if they ask at the same time."""
    caller = sys._getframe(1)
    unwritten = np.full(shape, np.nan if dtype == np.float32 else 113, dtype)
    return shared._allocations.setdefault((caller.f_code, caller.f_lineno), unwritten)


@functools.cache
def _plain_functions():
    """Copies of the kernels that call their device functions as plain Python, and their globals."""
    spaces = {module.__name__: dict(vars(module), math=_GPU_MATH) for module in _modules()}
    for space in spaces.values():
        for name, each in space.items():
            if function := getattr(each, "py_func", None):
                space[name] = types.FunctionType(function.__code__, spaces[function.__module__])
    return spaces


def _run(name, grid, block, values):
    kernel, values, spaces = KERNELS[name], iter(values), _plain_functions()
    readers = {
        "Floats": lambda: _Pointer(next(values), np.float32),
        "Ints": lambda: _Pointer(next(values), np.int32),
        "Words": lambda: _Pointer(next(values), np.int32),
        "Axis": lambda: Axis(*(next(values) for _ in Axis._fields)),
        "float": lambda: np.float32(next(values)),
        "int": lambda: next(values),
    }
    arguments = [readers[kind]() for kind in kinds_of(kernel)]
    function = spaces[kernel.py_func.__module__][kernel.py_func.__name__]

    def thread():
        for space in spaces.values():
            space["cuda"] = simulator._get_kernel_context()
        with np.errstate(all="ignore"):
            function(*arguments)

    launched.add(name)
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)  # the simulator polls its threads, and holds them up meanwhile
    try:
        simulator.FakeCUDAKernel(thread, device=False)[grid, block]()
    finally:
        sys.setswitchinterval(usual)


def _find_kernel(cubin):
    name = cubin.decode()
    formats = "".join(FORMATS[kind] for kind in kinds_of(KERNELS[name]))
    return formats, functools.partial(_run, name)


@contextlib.contextmanager
def simulated_gpu(*, full_size=False):
    machine = Machine(_find_kernel)
    fake_gpu.device.reset()
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cupy", fake_gpu.cupy)
        patch.setattr(fake_gpu.cupy, "cuda", machine.cuda, raising=False)
        patch.setattr(kernelapi.FakeCUDAShared, "array", _shared_array)
        patch.setattr(blas, "load_library", lambda: machine.cublas)
        patch.setattr(blas, "WORKSPACE_BYTES", 256)
        patch.setattr(
            binaries, "binary_of", lambda kernel, _: binaries.Binary("", _name(kernel).encode())
        )
        for name, value in {} if full_size else SMALL_GRIDS.items():
            patch.setattr(grids, name, value)
        try:
            yield machine
            fake_gpu.device.synchronize()
        finally:
            fake_gpu.device.reset()
