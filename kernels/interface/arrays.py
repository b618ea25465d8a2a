"""The types that all the kernel families share."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, cast

if TYPE_CHECKING:
    import numpy as np

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
Pair: TypeAlias = tuple[int, int]  # (y, x)
Program: TypeAlias = Callable[[], None]
Step: TypeAlias = Callable[[], None]


def address_of(array: Array) -> int:
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(cast(Any, array)))  # by far the faster
    except (TypeError, ValueError):  # it is read-only, empty, not contiguous or on a device
        return int(array.ctypes.data if hasattr(array, "ctypes") else cast(Any, array).data.ptr)
