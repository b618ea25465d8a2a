"""A stand-in for `cupy.cuda` and for libcublas, on the memory of fake_gpu.py.

Work on the default stream is done at once. Work on a capturing stream is kept, with the values that
its arguments had then, and done whenever its graph is launched. Pointers are looked up each time,
so a graph that outlives one of its arrays fails. Use it through simulated_gpu.py.
"""

import collections
import ctypes
import functools
import struct
from types import SimpleNamespace

import numpy as np
from fake_gpu import OutOfMemoryError, PinnedMemory, device


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__(f"CUDA error {status}")
        self.status = status


class CUDADriverError(RuntimeError):
    def __init__(self, status):
        super().__init__(f"CUDA driver error {status}")
        self.status = status


class Event:
    def __init__(self, *, disable_timing):
        self._copies = 0

    def record(self):
        self._copies = device.copies_finished + len(device.copies_in_flight)

    @property
    def done(self):
        return device.copies_finished >= self._copies

    def synchronize(self):
        device.synchronize(self._copies)


class Machine:
    """Its `cuda` stands for `cupy.cuda`. Tests set the first attributes, and read `counts`."""

    def __init__(self, find_kernel):
        """`find_kernel(cubin)` gives a kernel's `struct` format, and `run(grid, block, values)`."""
        self.driver_version, self.gpus = 12_040, 1
        self.failures = {}  # the name of a call -> what it raises
        self.counts = collections.Counter()
        self.current_gpu = 0
        self._find_kernel, self._functions, self._captured = find_kernel, [], None
        self.cublas = Cublas(self).library()
        self.cuda = SimpleNamespace(
            Device=self._device,
            Event=Event,
            Module=self._module,
            Stream=self._stream,
            alloc_pinned_memory=self._pinned_memory,
            get_current_stream=lambda: SimpleNamespace(ptr=0, synchronize=device.synchronize),
            driver=SimpleNamespace(CUDADriverError=CUDADriverError, launchKernel=self._launch),
            memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
            runtime=SimpleNamespace(
                CUDARuntimeError=CUDARuntimeError,
                driverGetVersion=lambda: self.driver_version,
                getDeviceCount=self._count,
                getDeviceProperties=lambda index: {"name": b"Stand-in"},
            ),
        )

    def note(self, call):
        if call in self.failures:
            raise self.failures[call]
        self.counts[call] += 1

    def enqueue(self, stream, work):
        if stream:
            assert self._captured is not None, "nothing orders this stream with the default one"
            self._captured.append(work)
        else:
            device.refuse_in_capture("work that the graph would miss")
            work()

    def _count(self):
        self.note("getDeviceCount")
        if not self.gpus:
            raise CUDARuntimeError(100)
        return self.gpus

    def _device(self, index):
        def use():
            self.note("setDevice")
            self.current_gpu = index

        return SimpleNamespace(use=use, compute_capability="90")

    def _pinned_memory(self, size):
        device.refuse_in_capture("allocation")
        self.note("hostAlloc")
        return PinnedMemory(size)

    def _module(self):
        def load(cubin):
            device.refuse_in_capture("loading a module")
            self._functions.append((self.current_gpu, *self._find_kernel(cubin)))
            function = SimpleNamespace(ptr=len(self._functions) - 1)
            module.get_function = lambda name: function

        module = SimpleNamespace(load=load)
        return module

    def _launch(self, function, gx, gy, gz, bx, by, bz, shared_bytes, stream, parameters, extra):
        self.note("launchKernel")
        gpu, formats, run = self._functions[function]
        limits = 2**31 - 1, 65535, 65535, 1024, 1024, 64
        sizes = zip((gx, gy, gz, bx, by, bz), limits, strict=True)
        if gpu != self.current_gpu or not all(0 < size <= most for size, most in sizes):
            raise CUDADriverError(1)
        addresses = (ctypes.c_void_p * len(formats)).from_address(parameters)
        values = [
            struct.unpack(code, ctypes.string_at(address, struct.calcsize(code)))[0]
            for code, address in zip(formats, addresses, strict=True)
        ]
        self.enqueue(stream, lambda: run((gx, gy, gz), (bx, by, bz), values))

    def _stream(self, *, non_blocking):
        def begin_capture():
            device.refuse_in_capture("a second capture")
            self._captured, device.is_capturing = [], True

        def end_capture():
            captured, self._captured, device.is_capturing = self._captured, None, False
            self.note("endCapture")
            return SimpleNamespace(launch=functools.partial(self._launch_graph, captured))

        assert non_blocking, "while it captured, any use of the default stream would fail"
        return SimpleNamespace(ptr=7, begin_capture=begin_capture, end_capture=end_capture)

    def _launch_graph(self, captured):
        self.note("graphLaunch")
        for work in captured:
            self.enqueue(0, work)


class _CFunction:
    """It checks its arguments against `argtypes`, as ctypes does."""

    def __init__(self, function):
        self._function, self.argtypes = function, None

    def __call__(self, *arguments):
        for kind, argument in zip(self.argtypes, arguments, strict=True):
            kind.from_param(argument)
        return self._function(*arguments) or 0


class Cublas:
    """Column-major products, as the cuBLAS manual describes them."""

    def __init__(self, machine):
        self._machine, self._stream, self._workspace = machine, 0, None

    def library(self):
        functions = {
            "cublasCreate_v2": self._create,
            "cublasDestroy_v2": lambda handle: None,
            "cublasSetMathMode": lambda handle, mode: 7 if mode else 0,
            "cublasSetStream_v2": self._set_stream,
            "cublasSetWorkspace_v2": self._set_workspace,
            "cublasSgemm_v2": self._product,
            "cublasSgemmStridedBatched": self._products,
        }
        return SimpleNamespace(**{name: _CFunction(each) for name, each in functions.items()})

    def _create(self, handle):
        handle.contents.value = 1
        return self._machine.failures.get("cublasCreate")

    def _set_stream(self, handle, stream):
        self._stream, self._workspace = stream, None

    def _set_workspace(self, handle, address, size):
        assert len(device.memory_at(address, np.uint8)) >= size
        self._workspace = address

    def _product(self, handle, turn_a, turn_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc):
        start = handle, turn_a, turn_b, m, n, k, alpha
        return self._products(*start, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1)

    def _products(self, handle, turn_a, turn_b, m, n, k, alpha, *rest):
        a, b, beta, c, count = rest[:3], rest[3:6], rest[6], rest[7:10], rest[10]
        self._machine.note("sgemm")
        if self._workspace is None:
            device.refuse_in_capture("allocating a workspace")
        shapes = (k, m) if turn_a else (m, k), (n, k) if turn_b else (k, n), (m, n)
        if any(own[1] < max(1, shape[0]) for own, shape in zip((a, b, c), shapes, strict=True)):
            return 7  # CUBLAS_STATUS_INVALID_VALUE
        alpha, beta = (ctypes.c_float.from_address(each).value for each in (alpha, beta))

        def work():
            for group in range(count):
                left, right, result = map(functools.partial(_matrix, group), (a, b, c), shapes)
                with np.errstate(all="ignore"):
                    product = (left.T if turn_a else left) @ (right.T if turn_b else right)
                    result[...] = alpha * product + (beta * result if beta else 0)

        return self._machine.enqueue(self._stream, work)


def _matrix(group, operand, shape):
    address, leading, stride = operand
    memory = device.memory_at(address + 4 * group * stride, np.float32)
    return np.ndarray(shape, np.float32, memory, strides=(4, 4 * leading))  # which checks bounds
