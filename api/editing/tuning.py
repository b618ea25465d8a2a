"""The two edits that fine-tuning needs: freezing, and a head of another size."""

from __future__ import annotations

import copy
from collections.abc import Iterable

from oarlock.api.editing.transaction import DraftLayer, GraphDraft
from oarlock.errors import ConfigError
from oarlock.graph.graph import Graph
from oarlock.graph.node import Node
from oarlock.graph.predictions import WIDTH_FIELDS, OutputLayers, output_layers
from oarlock.proto import LayerConfig, ParameterConfig


def freeze(draft: GraphDraft, nodes: Iterable[Node], frozen: bool) -> None:
    """Sets is_static on the parameters of these nodes."""
    entries = {entry.name: copy.deepcopy(entry) for entry in draft.rest.parameters}
    for name in dict.fromkeys(spec.name for node in nodes for spec in node.layer.parameters):
        # It goes last, so that it wins over any pattern.
        entries[name] = entries.pop(name, ParameterConfig(name=name))
        entries[name].is_static = frozen
    draft.rest.ClearField("parameters")
    draft.rest.parameters.extend(entries.values())


def resize_head(draft: GraphDraft, graph: Graph, size: int) -> list[OutputLayers]:
    """Gives the last layers `size` outputs. Returns the head, once for each cost that reads it."""
    heads = list(output_layers(graph))
    if len({tuple(node.name for node in head.layers) for head in heads}) != 1 or size < 1:
        raise ConfigError(
            f"cannot resize the head to {size}: that needs a size of 1 or more, and one fc or "
            "convolution that leads to the prediction. Replace the layer that you mean."
        )

    def opened(node: Node) -> LayerConfig:
        config = copy.deepcopy(graph.config.layers[node.index])
        draft.replace(node.name, [DraftLayer(config)])
        return config

    labels = [head.label for head in heads if head.label]
    layers = heads[0].layers
    has_blank = any(node.config.type == "ctc" for head in heads for node in head.after)
    for config in map(opened, layers):
        config.ClearField("size")
        setattr(config, WIDTH_FIELDS[config.type], size + 1 if has_blank else size)
    for label, config in zip(labels, map(opened, labels), strict=True):
        if config.shape and not label.spec.grid:
            config.shape[0] = size
        config.size = size if len(config.shape) < 2 or label.spec.grid else 0
    for node in (node for head in heads for node in head.after if node.config.class_weights):
        opened(node).ClearField("class_weights")
    frozen = set(graph.frozen_parameters())
    freeze(draft, (n for n in layers if any(s.name in frozen for s in n.layer.parameters)), False)
    return heads
