"""Between NumPy's arrays and a back end's. Unless that is remote, nothing is copied."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array


def uploaded(kernels: Kernels, values: Any, dtype: Any = None) -> Array:
    """The values as one of the back end's arrays, of its float type by default.

    For a constant, call it outside `compute`, or every replay would make the copy again.
    """
    array: Array = kernels.host.asarray(values, dtype or kernels.dtype)
    if not kernels.is_remote:
        return array
    target = kernels.zeros(array.size, array.dtype).reshape(array.shape)
    if array.size:
        kernels.put(target, array)
    return target


@contextmanager
def written_on_host(kernels: Kernels, target: Array) -> Iterator[Array]:
    """A NumPy array to overwrite, whose values end up in `target`."""
    if not kernels.is_remote:
        yield target
        return
    staged = kernels.host.empty(target.shape, target.dtype)
    yield staged
    kernels.put(target, staged)
