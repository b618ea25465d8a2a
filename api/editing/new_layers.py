"""The ways in which a user can write a new layer."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping, Sequence

from oarlock.api.builder.values import Layer, Value
from oarlock.api.editing.transaction import DraftLayer
from oarlock.errors import ConfigError
from oarlock.graph.node import Node
from oarlock.graph.wiring import with_inputs
from oarlock.layers.base import LayerError
from oarlock.layers.registry import layer_type
from oarlock.proto import LayerConfig
from oarlock.proto.mappings import fill


def flattened(layers: object) -> list[object]:
    """One layer, or those of a list or a Sequential, at any depth."""
    if isinstance(layers, Mapping | str) or not isinstance(layers, Iterable):
        return [layers]
    return [layer for each in layers for layer in flattened(each)]


def config_and_initializers(layer: object) -> tuple[LayerConfig, Mapping[str, object]]:
    """A new layer's config, and the initializers of its weight and bias."""
    if isinstance(layer, Value) and not layer._call.inputs:  # nn.data, or nn.create_parameter
        layer = layer._call.layer
    if isinstance(layer, Layer) and not any(
        isinstance(s, Value) for s in layer._initializers.values()
    ):
        return layer._config, layer._initializers
    if isinstance(layer, LayerConfig):
        return layer, {}
    if not isinstance(layer, Mapping):
        raise ConfigError(
            f"{layer!r} cannot become a node. Give a layer with no inputs and no shared parameter, "
            'such as nn.fc(size=10), or its config, such as {"type": "fc", "size": 10}.'
        )
    config = LayerConfig()
    fill(config, layer, "the new layer")
    return config, {}


def placed(config: LayerConfig, defaults: Sequence[str], neighbour: Node) -> DraftLayer:
    """A layer in its neighbour's container, with the default inputs if it names none."""
    if not any(DraftLayer(config).inputs):
        with contextlib.suppress(LayerError):  # the graph reports an unknown type
            most = layer_type(config.type).input_counts[1]
            config = with_inputs(config, defaults[: int(min(most, len(defaults)))])
    config.group[:] = config.group or neighbour.config.group
    return DraftLayer(config)
