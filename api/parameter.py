"""A network's weights, as a user reads and sets them."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt

from oarlock.kernels.types import Array
from oarlock.runtime.parameters import ParameterStore


class Parameter:
    """One named array of weights, in the public order of its layer."""

    def __init__(self, name: str, store: ParameterStore) -> None:
        self._name = name
        self._store = store
        self._value = store.values[name]

    @property
    def name(self) -> str:
        return self._name

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._value.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._value.dtype

    def numpy(self) -> Array:
        """A copy of the value that is yours to change."""
        return self._store.copy_of_value(self._name)

    @property
    def value(self) -> Array:
        """A read-only copy."""
        return _read_only(self.numpy())

    @property
    def grad(self) -> Array:
        """A read-only copy of the gradient from the last backward pass: this thread's, if any."""
        return _read_only(self._store.copy_of_grad(self._name))

    def set_value(self, value: npt.ArrayLike) -> None:
        """Takes an array of the parameter's shape, a flat one, or one number for every place."""
        is_number = isinstance(value, int | float | np.number)
        self._store.assign({self._name: np.full(self.shape, value) if is_number else value})

    def __repr__(self) -> str:
        return f"Parameter({self._name!r}, shape={self.shape})"


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array
