"""`cuda.jit`, with types that mypy can follow."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from numba import cuda

_F = TypeVar("_F", bound=Callable[..., Any])


class _Decorator(Protocol):
    def __call__(self, function: _F, /) -> _F: ...


kernel: _Decorator = cuda.jit
device: _Decorator = cuda.jit(device=True)
inlined: _Decorator = cuda.jit(device=True, inline="always")
