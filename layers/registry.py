"""The layer types that a config can name."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from pathlib import Path
from typing import TypeVar

from oarlock.errors import suggest
from oarlock.layers.base import Layer, LayerError

_TYPES: dict[str, type[Layer]] = {}
# What other tools call our layers. They are suggested, never accepted.
_OTHER_NAMES = {
    "conv2d": "exconv",
    "convolution": "exconv",
    "deconv": "exconvt",
    "dense": "fc",
    "conv1d": "sequence_conv",
    "add": "addto",
    "argmax": "maxid",
    "rnn": "recurrent",
    "input": "data",
    "linear": "fc",
    "mse": "square_error",
}

LayerType = TypeVar("LayerType", bound=type[Layer])


def register(layer: LayerType) -> LayerType:
    for name in layer.type_names:
        if _TYPES.setdefault(name, layer) is not layer:
            raise ValueError(f"layer type {name!r} is registered twice")
    return layer


@functools.cache
def _import_families() -> None:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        importlib.import_module(f"{__package__}.{module.name}")


def registered_types() -> dict[str, type[Layer]]:
    """Each layer under its own name."""
    _import_families()
    return {name: layer for name, layer in sorted(_TYPES.items()) if name == layer.type_names[0]}


def layer_type(name: str) -> type[Layer]:
    _import_families()
    if name in _TYPES:
        return _TYPES[name]
    hint = suggest(_OTHER_NAMES.get(name.lower(), name), registered_types())
    problem = f"unknown type {name!r}" if name else "it has no type"
    raise LayerError(f"{problem}. {hint}", "type")
