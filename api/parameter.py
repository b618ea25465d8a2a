"""A network's weights, as a user reads and sets them."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt

from oarlock.kernels.types import Array
from oarlock.runtime.parameters import ParameterStore


class Parameter:
    """One named array of weights, as `network.parameters[name]` gives it.

    Examples
    --------
    >>> import oarlock
    >>> network = oarlock.load("lenet")
    >>> network.parameters["_out.w0"]
    Parameter('_out.w0', shape=(84, 10))
    """

    def __init__(self, name: str, store: ParameterStore) -> None:
        self._name = name
        self._store = store
        self._value = store.values[name]

    @property
    def name(self) -> str:
        """The name, such as `_conv1.w0`."""
        return self._name

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape, in the order that its layer's help gives."""
        return tuple(self._value.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy type of its values."""
        return self._value.dtype

    def numpy(self) -> Array:
        """Returns a copy of the value that is yours to change.

        Examples
        --------
        >>> import oarlock
        >>> network = oarlock.load("lenet")
        >>> network.parameters["_out.w0"].numpy().shape
        (84, 10)
        """
        return self._store.copy_of_value(self._name)

    @property
    def value(self) -> Array:
        """A read-only copy of the value."""
        return _read_only(self.numpy())

    @property
    def grad(self) -> Array:
        """A read-only copy of the gradient from the last backward pass: this thread's, if any."""
        return _read_only(self._store.copy_of_grad(self._name))

    def set_value(self, value: npt.ArrayLike) -> None:
        """Sets the value, from the next forward pass on.

        Parameters
        ----------
        value : array or number
            An array of the parameter's shape, a flat one, or one number for every place.

        Examples
        --------
        >>> import oarlock
        >>> network = oarlock.load("lenet")
        >>> bias = network.parameters["_conv1.wbias"]
        >>> bias.set_value(range(6))
        >>> bias.value.tolist()
        [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]
        """
        is_number = isinstance(value, int | float | np.number)
        self._store.assign({self._name: np.full(self.shape, value) if is_number else value})

    def __repr__(self) -> str:
        return f"Parameter({self._name!r}, shape={self.shape})"


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array
