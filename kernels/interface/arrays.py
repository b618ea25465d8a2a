"""The types that all the kernel families share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import numpy as np

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
Pair: TypeAlias = tuple[int, int]  # (y, x)
Program: TypeAlias = Callable[[], None]
Step: TypeAlias = Callable[[], None]
