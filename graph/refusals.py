"""All that another system's model needs and Oarlock lacks, for one message."""

from __future__ import annotations

from oarlock.graph.node import unread_fields
from oarlock.layers.activation import ACTIVATION_NAMES
from oarlock.layers.base import LayerError
from oarlock.layers.registry import layer_type
from oarlock.proto import ModelConfig
from oarlock.proto.source import Source


def require_supported(model: ModelConfig, source: Source) -> None:
    for index, layer in enumerate(model.layers):
        name, path = repr(layer.name), ("model", "layers", index)
        try:
            for field in unread_fields(layer, layer_type(layer.type)):
                source.refuse(f"the field {field[-1]} of {layer.type}", name, (*path, *field))
        except LayerError:
            source.refuse(f"the layer type {layer.type!r}", name, path)
        if layer.active_type not in ("", *ACTIVATION_NAMES):
            source.refuse(f"the activation {layer.active_type!r}", name, path)
    source.raise_refusals()
