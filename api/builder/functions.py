"""A function for each layer type, ready block and activation, made when it is asked for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock.api.builder.blocks import Block
from oarlock.api.builder.values import Layer, Module, Value
from oarlock.layers.activation import ACTIVATION_NAMES
from oarlock.layers.base import LayerError
from oarlock.layers.registry import available_blocks, available_types, layer_type
from oarlock.proto.ready_blocks import ready_block

# `linear` is what other tools call an fc.
ACTIVATIONS = [name for name in ACTIVATION_NAMES if name != "linear"]


def function_names() -> list[str]:
    """The names of all the functions that `nn` makes."""
    types = (kind.type_names for kind in available_types().values())
    layers = (next(filter(str.isidentifier, names)) for names in types)
    return [*layers, *available_blocks(), *ACTIVATIONS]


def function_for(name: str) -> Callable[..., Module | Value]:
    """The function of `nn` for a layer type, block or activation, or else an AttributeError."""
    if name.startswith("_"):
        raise AttributeError(name)
    if name in available_blocks():
        return _block_function(name)
    fixed = {}
    try:
        kind = layer_type(name)
        type_name = name
    except LayerError as error:
        if name not in ACTIVATIONS:
            raise AttributeError(f"oarlock.nn: {error}") from None
        kind = layer_type("activation")
        type_name = "activation"
        fixed = {"active_type": name}

    def function(*inputs: Any, **fields: Any) -> Layer | Value:
        is_source = kind.input_counts[0] == 0
        if is_source and inputs and isinstance(inputs[0], str):
            fields = {"name": inputs[0], **fields}
            inputs = inputs[1:]
        layer = Layer(type_name, **fixed | fields)
        return layer(*inputs) if inputs or is_source else layer

    function.__name__ = name
    function.__qualname__ = name
    function.__doc__ = kind.__doc__
    return function


def _block_function(name: str) -> Callable[..., Block | Value]:
    def function(*inputs: Any, **fields: Any) -> Block | Value:
        block = Block(name, **fields)
        return block(*inputs) if inputs else block

    function.__name__ = name
    function.__qualname__ = name
    function.__doc__ = "\n\n".join(ready_block(name).paragraphs)
    return function
