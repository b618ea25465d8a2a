"""The weights of a model that only predicts, and the store that holds each of them once."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from typing import NoReturn, cast

import numpy.typing as npt

from oarlock.errors import Error
from oarlock.graph.parameter_settings import ParameterSettings
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.kernels.weights import Packed, Quantized, Weight
from oarlock.runtime.parameters import ParameterStore, reshaped_weight

NOT_TRAINABLE = (
    "this model is quantized to int8, so it can predict but not be trained or changed. Use the "
    "float32 model that it was exported from."
)


class FixedWeights(Mapping[str, Array]):
    """Weights that no longer change. As a mapping it gives each in float32, perhaps as a copy.

    An engine that starts from them takes them over: its packed form replaces the one that was
    given, which is freed if the caller has let go of it.
    """

    def __init__(self, weights: Mapping[str, Weight]) -> None:
        # Any other mapping reads a weight when it is asked for one, and holds none.
        is_read = isinstance(weights, dict)
        self._unread = {} if is_read else weights
        self._held: dict[str, Weight | Packed] = dict(weights) if is_read else {}
        self._names = dict.fromkeys(weights)
        self._lock = threading.Lock()
        self.has_int8 = any(isinstance(each, Quantized) for each in self._held.values())

    @classmethod
    def of(cls, weights: Mapping[str, Array]) -> FixedWeights:
        return weights if isinstance(weights, cls) else cls(weights)

    def __getitem__(self, name: str) -> Array:
        weight = self.stored(name)
        return weight.floats() if isinstance(weight, Quantized) else weight

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __reduce__(self) -> tuple[object, ...]:
        return FixedWeights, ({name: self.stored(name) for name in self},)

    def stored(self, name: str) -> Weight:
        """A weight as a model file has it."""
        held = self._held[name] if name in self._held else self._unread[name]
        return held.unpacked() if isinstance(held, Packed) else held

    def packed(self, name: str, settings: ParameterSettings, kernels: Kernels) -> Packed | None:
        """A weight in the back end's own layout, if that has one for it."""
        with self._lock:
            held = self._held.get(name)
            if isinstance(held, Packed):
                return held if kernels.packs_weights and held.uses >= settings.uses else None
            weight = reshaped_weight(name, settings.spec.shape, self.stored(name))
            packed = kernels.pack(weight, settings.uses)
            self._held[name] = weight if packed is None else packed
            return packed

    def share(self, name: str, copy: Array) -> None:
        """Lets go of a plain weight, for a store's copy of it."""
        with self._lock:
            held = self._held[name]
            if not isinstance(held, Packed | Quantized) and held.dtype == copy.dtype:
                self._held[name] = copy


def stored_weight(weights: Mapping[str, Array], name: str) -> Weight:
    """One of any model's weights, as its file has it."""
    return weights.stored(name) if isinstance(weights, FixedWeights) else weights[name]


def is_quantized(weights: object) -> bool:
    return isinstance(weights, FixedWeights) and weights.has_int8


class FixedStore(ParameterStore):
    """A store with no gradients, in which the large weights are only in their packed form."""

    def __init__(
        self, settings: Mapping[str, ParameterSettings], kernels: Kernels, weights: FixedWeights
    ) -> None:
        self._weights = weights
        packed = {name: weights.packed(name, each, kernels) for name, each in settings.items()}
        super().__init__({name: settings[name] for name in packed if packed[name] is None}, kernels)
        for name, value in self.values.items():
            kernels.put(value, weights[name])
            if not kernels.is_remote:
                weights.share(name, value)
        self.settings = settings
        self.values = {name: cast(Array, self.values.get(name, packed[name])) for name in settings}

    def require_changeable(self) -> NoReturn:
        raise Error(NOT_TRAINABLE)

    def assign(self, arrays: Mapping[str, npt.ArrayLike]) -> NoReturn:
        self.require_changeable()

    def copy_of_value(self, name: str) -> Array:
        return self._weights[name].copy()

    def on_host(self) -> dict[str, Array]:
        return {name: self._weights[name] for name in self.settings}
