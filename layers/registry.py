"""The layer types that a config can name."""

from __future__ import annotations

import functools
import importlib
import logging
import pkgutil
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from oarlock.errors import suggest
from oarlock.kernels.reference.activation import ACTIVATIONS
from oarlock.layers.base import Layer, LayerError
from oarlock.layers.plugins import load_installed
from oarlock.proto.ready_blocks import ready_names

_log = logging.getLogger(__name__)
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
    "mha": "attention",
    "swiglu": "glu",
    **dict.fromkeys(ACTIVATIONS, "activation"),
}

LayerType = TypeVar("LayerType", bound=type[Layer])


def register(layer: LayerType) -> LayerType:
    """The decorator that makes a class a built-in layer type, under each of its `type_names`."""
    for name in layer.type_names:
        if _TYPES.setdefault(name, layer) is not layer:
            raise ValueError(f"layer type {name!r} is registered twice")
    return layer


def register_custom(layer: type[Layer]) -> None:
    """Adds a user's layer type, in place of any built-in or earlier one of its name."""
    _import_families()
    (name,) = layer.type_names
    if name in _TYPES:
        _log.warning(
            "the custom layer %r takes the place of the built-in one, in every model. To have "
            "both, give yours another name.",
            name,
        )
    _CUSTOM[name] = layer  # so a notebook's cell can be run again


@functools.cache
def _import_families() -> None:
    for module in pkgutil.walk_packages([str(Path(__file__).parent)], f"{__package__}."):
        importlib.import_module(module.name)


@functools.cache
def _import_all() -> None:
    """Imports the built-in layers and the installed plugins. A program's own layers win."""
    _import_families()
    own = dict(_CUSTOM)
    load_installed()
    _CUSTOM.update(own)


def registered_types() -> dict[str, type[Layer]]:
    """Each built-in layer under its own name."""
    _import_families()
    return {name: layer for name, layer in sorted(_TYPES.items()) if name == layer.type_names[0]}


def available_types() -> dict[str, type[Layer]]:
    """The built-in layers and the custom ones."""
    _import_all()
    return registered_types() | _CUSTOM


def available_blocks() -> list[str]:
    """The ready blocks whose names no custom layer has taken."""
    return [name for name in ready_names() if name not in available_types()]


def layer_type(name: str, blocks: Iterable[str] = ()) -> type[Layer]:
    """The class of a layer type. `blocks` are other names that a misspelt type may have meant."""
    _import_all()
    if found := _CUSTOM.get(name) or _TYPES.get(name):
        return found
    if name in ready_names():
        raise LayerError(
            f"{name} is a block, and not one layer. Use it in a config's layers, or call "
            f"nn.{name} on a value.",
            "type",
        )
    known = [*blocks, *available_types(), *ready_names()]
    hint = suggest(_OTHER_NAMES.get(name.lower(), name), known)
    if name and name.lower() not in _OTHER_NAMES:
        hint += " A custom layer needs --plugin FILE."
    problem = f"unknown type {name!r}" if name else "it has no type"
    raise LayerError(f"{problem}. {hint}", "type")
