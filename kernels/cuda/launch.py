"""A kernel on a GPU, and launches of it whose arguments are packed once, ready for the driver."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.kernels.cuda import binaries
from oarlock.kernels.cuda.grids import Grid
from oarlock.kernels.cuda.native.arguments import Axis, kinds_of

_SLOT = 8  # bytes for each parameter
# As `struct` spells them.
FORMATS = {"Floats": "Q", "Ints": "Q", "Words": "Q", "int": "q", "float": "f"}
FORMATS["Axis"] = "q" * len(Axis._fields)
_FLOAT = np.dtype(np.float32)
_INT = np.dtype(np.int32)
_DTYPES = {"Floats": (_FLOAT,), "Ints": (_INT,), "Words": (_FLOAT, _INT)}


def checked_pointer(array: Any, kind: str = "Floats") -> int:
    """A kernel would misread any other array in silence."""
    if array.dtype not in _DTYPES[kind] or not array.flags.c_contiguous:
        raise TypeError(
            f"contiguous {kind} are due, not {array.dtype} with strides {array.strides}"
        )
    pointer: int = array.data.ptr
    return pointer


class Function:
    """A kernel, loaded on the current GPU."""

    def __init__(self, cupy: Any, kernel: Any, capability: int) -> None:
        binary = binaries.binary_of(kernel, capability)
        self._module = cupy.cuda.Module()  # unloaded when it is dropped
        self._module.load(binary.cubin)
        self.handle: int = self._module.get_function(binary.entry).ptr
        self.start = cupy.cuda.driver.launchKernel
        self._kinds = kinds_of(kernel)
        formats = "".join(FORMATS[kind] for kind in self._kinds)
        # The driver takes a table of the parameters' addresses, which here follows the parameters.
        self.layout = struct.Struct("=" + formats.replace("f", "f4x") + "Q" * len(formats))
        self.memory_type = ctypes.c_uint64 * (2 * len(formats))

    def values_of(self, arguments: Sequence[Any]) -> list[Any]:
        values: list[Any] = []
        for kind, argument in zip(self._kinds, arguments, strict=True):
            if kind in _DTYPES:
                values.append(checked_pointer(argument, kind))
            elif kind == "Axis":
                values += argument
            else:
                values.append(argument)
        return values


class CudaLaunch:
    """One call of a kernel, with its arguments packed for the driver."""

    def __init__(self, function: Function, grid: Grid, values: list[Any], held: object) -> None:
        """`held` is what the values point into. Its memory must last as long as the launch."""
        self._function = function
        self._values = values
        self._held = held
        self._memory = function.memory_type()
        start = ctypes.addressof(self._memory)
        self._table = start + _SLOT * len(values)
        function.layout.pack_into(self._memory, 0, *values, *range(start, self._table, _SLOT))
        self._shape = grid.blocks_x, grid.blocks_y, 1, grid.threads_x, grid.threads_y, 1

    def ending_with(self, grid: Grid, *numbers: int) -> CudaLaunch:
        """The same but for its last arguments, which spares checking the arrays again."""
        values = [*self._values[: -len(numbers)], *numbers]
        return CudaLaunch(self._function, grid, values, self._held)

    def issue(self, stream: int) -> None:
        self._function.start(self._function.handle, *self._shape, 0, stream, self._table, 0)
