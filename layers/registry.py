"""The layer types that a config can name."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from oarlock.errors import ConfigError, suggest
from oarlock.kernels.reference.activation import ACTIVATIONS
from oarlock.layers.base import Layer, LayerError
from oarlock.layers.plugins import load_installed

_TYPES: dict[str, type[Layer]] = {}
_CUSTOM: dict[str, type[Layer]] = {}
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
    "bce": "multi_binary_label_cross_entropy",
    "binary_cross_entropy": "multi_binary_label_cross_entropy",
    "bn": "batch_norm",
    "depthwise": "exconv",
    "lrn": "norm",
    "mul": "elementwise_mul",
    "upsample": "nearest_interp",
    **dict.fromkeys(ACTIVATIONS, "activation"),
}

LayerType = TypeVar("LayerType", bound=type[Layer])


def register(layer: LayerType) -> LayerType:
    for name in layer.type_names:
        if _TYPES.setdefault(name, layer) is not layer:
            raise ValueError(f"layer type {name!r} is registered twice")
    return layer


def register_custom(layer: type[Layer]) -> None:
    """A later one takes the place of an earlier, so that a notebook's cell can be run again."""
    _import_families()
    (name,) = layer.type_names
    if name in _TYPES:
        raise ConfigError(f"{name!r} is a built-in layer type. Give yours another name.")
    _CUSTOM[name] = layer


@functools.cache
def _import_families() -> None:
    for module in pkgutil.walk_packages([str(Path(__file__).parent)], f"{__package__}."):
        importlib.import_module(module.name)


def registered_types() -> dict[str, type[Layer]]:
    """Each built-in layer under its own name."""
    _import_families()
    return {name: layer for name, layer in sorted(_TYPES.items()) if name == layer.type_names[0]}


def available_types() -> dict[str, type[Layer]]:
    """The custom ones too."""
    load_installed()
    return registered_types() | _CUSTOM


def layer_type(name: str, blocks: Iterable[str] = ()) -> type[Layer]:
    """`blocks` are other names that a misspelt type may have meant."""
    _import_families()
    if name in _TYPES:
        return _TYPES[name]
    if name not in _CUSTOM:
        load_installed()  # only now, since looking for them takes a while
    if name in _CUSTOM:
        return _CUSTOM[name]
    hint = suggest(_OTHER_NAMES.get(name.lower(), name), [*blocks, *available_types()])
    if name and name.lower() not in _OTHER_NAMES:
        hint += " A custom layer needs --plugin FILE."
    problem = f"unknown type {name!r}" if name else "it has no type"
    raise LayerError(f"{problem}. {hint}", "type")
