"""The annotations of kernels' parameters."""

from __future__ import annotations

import inspect
from typing import Any, NamedTuple, TypeAlias

Floats: TypeAlias = Any  # a pointer to float32
Ints: TypeAlias = Any  # a pointer to int32
Words: TypeAlias = Any  # a pointer to either, whose values are only moved


class Axis(NamedTuple):
    """One direction of a sliding window over an image. A kernel gets it as six int64."""

    cells: int
    windows: int
    taps: int
    stride: int
    padding: int
    dilation: int


def kinds_of(kernel: Any) -> list[str]:
    return [each.annotation for each in inspect.signature(kernel.py_func).parameters.values()]
