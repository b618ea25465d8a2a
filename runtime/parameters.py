"""The values and gradients of a network's parameters, each in one flat buffer."""

from __future__ import annotations

import functools
import math
import threading
import weakref
import zlib
from collections.abc import Mapping
from typing import TypeVar, cast

import numpy as np
import numpy.typing as npt

from oarlock.errors import DataError, listed
from oarlock.graph.parameter_settings import ParameterSettings
from oarlock.kernels.recording import Derived
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.kernels.weights import Quantized, Weight
from oarlock.runtime.initializers import initial_value
from oarlock.runtime.locks import NetworkLock

_ALIGNMENT = 16  # values; each parameter starts on a cache line
_Stored = TypeVar("_Stored", bound=Weight)


def reshaped(name: str, shape: tuple[int, ...], value: npt.ArrayLike) -> Array:
    """A parameter's value in this shape. It refuses an array that reshaping would scramble."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise DataError(f"parameter {name!r}: the rows of the array differ in length.") from None
    if array.dtype.kind not in "biuf":
        raise DataError(f"parameter {name!r} takes numbers, not values of type {array.dtype}.")
    given = np.squeeze(array).shape
    if given not in ((math.prod(shape),), tuple(n for n in shape if n != 1)):
        raise _wrong_shape(name, shape, array.shape)
    return array.reshape(shape)


def reshaped_weight(name: str, shape: tuple[int, ...], weight: _Stored) -> _Stored:
    """As `reshaped`, for a weight that may be in int8. That must have the shape already."""
    if not isinstance(weight, Quantized):
        return cast(_Stored, reshaped(name, shape, weight))
    if weight.shape != shape:
        raise _wrong_shape(name, shape, weight.shape)
    return weight


def _wrong_shape(name: str, shape: tuple[int, ...], given: tuple[int, ...]) -> DataError:
    fix = " Transpose it." if given == shape[::-1] else ""
    return DataError(f"parameter {name!r} is {list(shape)}, but the array is {list(given)}.{fix}")


def all_reshaped(
    arrays: Mapping[str, _Stored], settings: Mapping[str, ParameterSettings], place: str
) -> dict[str, _Stored]:
    """A value for every parameter, from the arrays that were found at `place`."""
    if missing := [repr(name) for name in settings if name not in arrays]:
        raise DataError(
            f"{place}: it has no values for {listed(missing)}. Parameters are matched by name; "
            "`oarlock summary` lists the model's."
        )
    try:
        return {
            name: reshaped_weight(name, each.spec.shape, arrays[name])
            for name, each in settings.items()
        }
    except DataError as error:
        raise DataError(f"{place}: {error}") from None


class ParameterStore:
    """The values and the gradients of all parameters, on the device, with a view for each name."""

    def __init__(self, settings: Mapping[str, ParameterSettings], kernels: Kernels) -> None:
        self.settings = settings
        self._kernels = kernels
        self.lock = NetworkLock()
        self._grads_thread: threading.Thread | None = None  # whose backward pass was the last
        self._earlier_grads = weakref.WeakKeyDictionary[threading.Thread, dict[str, Array]]()
        self.spans: dict[str, slice] = {}  # padding included, so that neighbours touch
        self.size = 0
        self.revision = 0  # rises whenever the values are set or updated
        for name, each in settings.items():
            start = self.size
            self.size += math.ceil(each.size / _ALIGNMENT) * _ALIGNMENT
            self.spans[name] = slice(start, self.size)
        self.flat_values = kernels.zeros(self.size)
        self.values = self.split(self.flat_values)
        self.derived = Derived([self.flat_values], kernels.link)

    @functools.cached_property
    def flat_grads(self) -> Array:
        self.require_changeable()
        return self._kernels.zeros(self.size)

    @functools.cached_property
    def grads(self) -> dict[str, Array]:
        return self.split(self.flat_grads)

    @functools.cached_property
    def used_rows(self) -> dict[str, Array]:
        """Marks the rows of a gradient that are not zero, where one layer alone writes by rows."""
        return {
            name: self._kernels.zeros(each.spec.shape[0], np.int32)
            for name, each in self.settings.items()
            if each.spec.by_rows and not each.is_shared
        }

    def require_changeable(self) -> None:
        """Raises an error in a store that only serves predictions."""

    def learns(self, name: str) -> bool:
        return self.settings[name].learns

    def claim_grads(self) -> None:
        """Readies the gradients for this thread's backward pass, and saves another thread's."""
        thread = threading.current_thread()
        last = self._grads_thread
        if last is not thread:
            if last and last.is_alive():
                self._earlier_grads[last] = self.split(self.flat_grads.copy())
            self._earlier_grads.pop(thread, None)
            self._grads_thread = thread

    def copy_of_value(self, name: str) -> Array:
        with self.lock:
            return self._kernels.fetch(self.values[name]).copy()

    def copy_of_grad(self, name: str) -> Array:
        with self.lock:
            grads = self._earlier_grads.get(threading.current_thread(), self.grads)
            return self._kernels.fetch(grads[name]).copy()

    def note_change(self) -> None:
        """Records that the values have changed, so packed copies of them are out of date."""
        self.revision += 1
        self.derived.expire()

    def split(self, flat: Array) -> dict[str, Array]:
        """Each parameter's view of a buffer that is laid out like the values."""
        return {
            name: flat[self.spans[name]][: each.size].reshape(each.spec.shape)
            for name, each in self.settings.items()
        }

    def on_host(self) -> dict[str, Array]:
        """The values as NumPy's arrays, which may be the store's own."""
        return self.split(self._kernels.fetch(self.flat_values))

    def initialise(self, seed: int, given: Mapping[str, Array]) -> None:
        """Sets the given parameters, and draws the others."""
        for name in given:  # one at a time, as they may be read only now
            self.assign({name: given[name]})
        for name in self.settings.keys() - given.keys():
            # A stream for each name, so that adding a layer leaves the others' values alone.
            rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
            self._kernels.put(self.values[name], initial_value(self.settings[name], rng))

    def assign(self, arrays: Mapping[str, npt.ArrayLike]) -> None:
        """Sets the named parameters: all of them or, if one does not fit, none."""
        checked = {name: reshaped(name, self.values[name].shape, arrays[name]) for name in arrays}
        with self.lock:
            self.note_change()
            for name, array in checked.items():
                self._kernels.put(self.values[name], array)
