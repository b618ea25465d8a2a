"""cuBLAS, called directly: CuPy's wrappers refuse to run while a graph is being captured."""

from __future__ import annotations

import ctypes
import weakref
from ctypes import c_int, c_longlong, c_size_t, c_void_p
from typing import Any, NamedTuple

from oarlock.errors import Error
from oarlock.kernels.types import Array

ALLOCATION_FAILED = 3  # CUBLAS_STATUS_ALLOC_FAILED
# What NVIDIA recommends for Hopper. With none, cuBLAS would allocate one for each graph.
WORKSPACE_BYTES = 32 << 20
_DEFAULT_MATH = 0  # CUBLAS_DEFAULT_MATH, in which a float32 product does not use TF32
_ZERO_AND_ONE = (ctypes.c_float * 2)(0, 1)
_ZERO = ctypes.addressof(_ZERO_AND_ONE)
_ONE = _ZERO + ctypes.sizeof(ctypes.c_float)

_START = (c_void_p, c_int, c_int, c_int, c_int, c_int, c_void_p)  # up to alpha
_MATRIX = (c_void_p, c_int)
_MATRICES = (c_void_p, c_int, c_longlong)
_SIGNATURES = {
    "cublasCreate_v2": (ctypes.POINTER(c_void_p),),
    "cublasDestroy_v2": (c_void_p,),
    "cublasSetMathMode": (c_void_p, c_int),
    "cublasSetStream_v2": (c_void_p, c_void_p),
    "cublasSetWorkspace_v2": (c_void_p, c_void_p, c_size_t),
    "cublasSgemm_v2": (*_START, *_MATRIX, *_MATRIX, c_void_p, *_MATRIX),
    "cublasSgemmStridedBatched": (*_START, *_MATRICES, *_MATRICES, c_void_p, *_MATRICES, c_int),
}


class BlasError(RuntimeError):
    """A cuBLAS call that failed, with its status."""

    def __init__(self, status: int) -> None:
        super().__init__(f"cuBLAS failed with status {status}")
        self.status = status


def load_library() -> Any:
    from cuda import pathfinder

    try:
        return ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("cublas").abs_path)
    except (pathfinder.DynamicLibNotFoundError, OSError):
        raise Error(
            "the device cuda needs cuBLAS, which was not found. "
            'Install it: pip install "oarlock[cuda]"'
        ) from None


def _check(status: int) -> None:
    if status:
        raise BlasError(status)


class Blas:
    """A handle on the current GPU, for one thread at a time."""

    def __init__(self, workspace: Array) -> None:
        self.library = library = load_library()
        for name, parameters in _SIGNATURES.items():
            getattr(library, name).argtypes = parameters
        self._handle = c_void_p()
        _check(library.cublasCreate_v2(ctypes.pointer(self._handle)))
        # At exit the driver may have shut down already.
        weakref.finalize(self, library.cublasDestroy_v2, self._handle).atexit = False
        _check(library.cublasSetMathMode(self._handle, _DEFAULT_MATH))
        self._workspace: Any = workspace
        self._stream: int | None = None

    def handle_on(self, stream: int) -> c_void_p:
        if stream != self._stream:
            self._stream = None
            space = self._workspace
            _check(self.library.cublasSetStream_v2(self._handle, stream))
            # Setting the stream drops the workspace.
            _check(self.library.cublasSetWorkspace_v2(self._handle, space.data.ptr, space.nbytes))
            self._stream = stream
        return self._handle


class Operand(NamedTuple):
    """A row-major matrix at the start of an array, or one for each group."""

    array: Any
    row_stride: int
    transposed: bool = False
    group_stride: int = 0


class Product:
    """c = a @ b, or c += a @ b. `shape` is c's rows and columns, and the length of the sums."""

    def __init__(
        self,
        blas: Blas,
        shape: tuple[int, int, int],
        a: Operand,
        b: Operand,
        c: Operand,
        *,
        adds: bool = False,
        groups: int = 1,
    ) -> None:
        rows, columns, depth = shape
        if max(*shape, a.row_stride, b.row_stride, c.row_stride) >= 2**31:
            raise Error(f"a matrix product of {shape} is too large for a GPU. Use smaller batches.")
        self._blas = blas
        self._operands = a, b, c  # which keeps their memory

        def described(operand: Operand) -> tuple[int, ...]:
            matrix = operand.array.data.ptr, operand.row_stride
            return matrix if groups == 1 else (*matrix, operand.group_stride)

        # cuBLAS is column-major, so it sees every matrix transposed, and gets c.T = b.T @ a.T.
        start = int(b.transposed), int(a.transposed), columns, rows, depth, _ONE
        self._arguments = *start, *described(b), *described(a), _ONE if adds else _ZERO
        self._arguments += described(c)
        self._function = blas.library.cublasSgemm_v2
        if groups > 1:
            self._function = blas.library.cublasSgemmStridedBatched
            self._arguments += (groups,)

    def issue(self, stream: int) -> None:
        _check(self._function(self._blas.handle_on(stream), *self._arguments))
