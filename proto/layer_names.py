"""The names of layers that have none in the config."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from oarlock.proto.model_config_pb2 import LayerConfig


class Names:
    """Hands out names, each once. The `reserved` ones go only to those who ask for just them."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._reserved = set(reserved)
        self._given = set[str]()
        self._counters: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))

    def claim(self, wanted: str, type_name: str) -> str:
        """The wanted name, as far as it is free; with none, the type and the lowest free number."""
        if wanted and wanted not in self._given:
            self._given.add(wanted)
            return wanted
        if wanted:
            return self.fresh(wanted)
        return self._first_free(f"{type_name}{number}" for number in self._counters[type_name])

    def fresh(self, prefix: str) -> str:
        """The first free one of prefix, prefix_2, prefix_3 and so on."""
        numbers = self._counters[f"{prefix} "]
        return self._first_free(f"{prefix}_{n}" if n > 1 else prefix for n in numbers)

    def _first_free(self, choices: Iterable[str]) -> str:
        name = next(
            each for each in choices if each not in self._given and each not in self._reserved
        )
        self._given.add(name)
        return name


def stem_of(layer: LayerConfig) -> str:
    """What a layer that is made in Python is named for."""
    return layer.active_type if layer.type == "activation" and layer.active_type else layer.type


def layer_names(layers: Sequence[LayerConfig]) -> list[str]:
    """Each layer's own name, or its type with the lowest number that is free."""
    names = Names(layer.name for layer in layers)
    return [layer.name or names.claim("", layer.type) for layer in layers]
