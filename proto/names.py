"""The names of layers that have none in the config."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from oarlock.proto.model_config_pb2 import LayerConfig


def layer_names(layers: Sequence[LayerConfig]) -> list[str]:
    """Each layer's own name, or its type with the lowest number that is free."""
    names = [layer.name for layer in layers]
    taken = set(names)
    counters: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
    for index, layer in enumerate(layers):
        if not layer.name:
            numbered = (f"{layer.type}{number}" for number in counters[layer.type])
            names[index] = next(name for name in numbered if name not in taken)
            taken.add(names[index])
    return names
