"""The small types that kernels take: arrays, recorded steps, and the settings of an operation."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, cast

if TYPE_CHECKING:
    import numpy as np

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
Pair: TypeAlias = tuple[int, int]  # (y, x)
Program: TypeAlias = Callable[[], None]
Step: TypeAlias = Callable[[], None]


class Window(NamedTuple):
    """A sliding window. The arrays give the number of windows, so rounding is the caller's."""

    size: Pair
    stride: Pair = (1, 1)
    padding: Pair = (0, 0)
    dilation: Pair = (1, 1)

    def reach(self, axis: int, windows: int = 1) -> int:
        """The cells that so many windows cover along one axis, padding included."""
        return (windows - 1) * self.stride[axis] + (self.size[axis] - 1) * self.dilation[axis] + 1


class MaxPooling(NamedTuple):
    """The max pool after a convolution. None of its windows is empty."""

    window: Window
    cells: Array  # room for the convolution's output, and later its gradient; it may go unused
    winners: Array  # as `pool.max` gives them


class Normalization(NamedTuple):
    """y = scale * (x - mean) / sqrt(variance + epsilon) + shift, for each channel."""

    mean: Array
    variance: Array
    epsilon: float
    scale: Array
    shift: Array


class Epilogue(NamedTuple):
    """What follows a normalization: y = activation(normalized + residual)."""

    residual: Array | None = None
    activation: str = "linear"
    slope: float = 0  # leaky_relu's


NO_EPILOGUE = Epilogue()


class Response(NamedTuple):
    """y = x * (offset + scale * the sum of x^2 over `size` channels) ^ -power."""

    size: int
    scale: float
    power: float
    offset: float

    @property
    def before(self) -> int:
        """The channels of a window that come before its own."""
        return (self.size - 1) // 2


class Cell(NamedTuple):
    """The direction and the activations of a recurrence."""

    reversed: bool
    candidate: str
    gate: str = "sigmoid"
    state: str = "tanh"


def address_of(array: Array) -> int:
    """The address of the first element, in the host's memory or a device's."""
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(cast(Any, array)))  # by far the faster
    except (TypeError, ValueError):  # it is read-only, empty, not contiguous or on a device
        return int(array.ctypes.data if hasattr(array, "ctypes") else cast(Any, array).data.ptr)
