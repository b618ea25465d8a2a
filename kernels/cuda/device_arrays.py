"""The copies between NumPy's arrays and a device's."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from oarlock.kernels.reference import ReferenceKernels
from oarlock.kernels.types import Array, Step


class DeviceKernels(ReferenceKernels):
    """A back end whose arrays are on a device. A subclass gives `zeros`, `put` and `fetch`."""

    is_remote = True
    takes_spare_rows = False
    fuses_images = False  # it has no fused kernels, and their steps would repeat some work

    def upload(self, values: Any, dtype: Any = None) -> Array:
        array = np.asarray(values, dtype or self.dtype)
        target = self.zeros(array.size, array.dtype).reshape(array.shape)
        if array.size:
            self.put(target, array)
        return target

    def host_mirror(self, array: Array) -> Array:
        return np.empty(array.shape, array.dtype)

    @contextmanager
    def written_on_host(self, target: Array) -> Iterator[Array]:
        mirror = self.host_mirror(target)
        yield mirror
        self.put(target, mirror)

    def compute_on_host(
        self, bind: Callable[[Array, Array], Step], source: Array, target: Array
    ) -> None:
        source_mirror = self.host_mirror(source)
        target_mirror = self.host_mirror(target)
        step = bind(source_mirror, target_mirror)

        def with_copies() -> None:
            source_mirror[...] = self.fetch(source)
            step()
            self.put(target, target_mirror)

        self.compute(with_copies)
