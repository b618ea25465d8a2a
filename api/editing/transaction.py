"""A model while one edit is made of it, and the check that ends the edit."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from oarlock.api.builder.assembly import entries_for
from oarlock.errors import ConfigError
from oarlock.graph.graph import Graph
from oarlock.graph.node import Node, build_node
from oarlock.graph.rewrite import Edits
from oarlock.graph.wiring import with_inputs
from oarlock.layers.base import Input, LayerError
from oarlock.proto import LayerConfig, ParameterConfig
from oarlock.proto.source import Source
from oarlock.system.patterns import matching

# Fields that are checked if given, and may so say no more than what the input's shape was.
_OF_A_LAYER = ("size", "height", "width", "num_filters")
_OF_A_CONF = (
    *("channels", "filter_channels", "output_x", "output_y"),
    *("img_size_y", "img_size_x", "img_size"),
)


class DraftLayer(NamedTuple):
    """A layer's config as a node of a draft."""

    config: LayerConfig

    @property
    def inputs(self) -> list[str]:
        return [source.input_layer_name for source in self.config.inputs]

    @property
    def output(self) -> str:
        return self.config.name

    def reading(self, inputs: Sequence[str]) -> DraftLayer:
        return DraftLayer(with_inputs(self.config, inputs))


class GraphDraft(Edits[str, DraftLayer]):
    """A copy of a model that one edit changes freely, and that `finish` then checks."""

    def __init__(self, graph: Graph, place: str) -> None:
        """An error starts with `place`."""
        super().__init__(DraftLayer(graph.config.layers[node.index]) for node in graph.nodes())
        self._before = graph
        self._place = place
        self.rest = copy.deepcopy(graph.config)  # all but the layers
        self.rest.ClearField("layers")
        self.restored: list[ParameterConfig] = []  # the entries of erased layers that come back
        self.initializers: dict[str, Mapping[str, object]] = {}  # by the name of each new layer

    def redirect(self, old: str, new: str) -> None:
        super().redirect(old, new)
        for each in self.rest.evaluators:
            each.input_layers[:] = [new if name == old else name for name in each.input_layers]
        for entry in list(self._nodes.values()):  # the order has a gap while one is replaced
            if old in (entry.config.of, entry.config.within):
                relinked = copy.deepcopy(entry.config)
                setattr(relinked, "of" if relinked.of == old else "within", new)
                self._nodes[entry.output] = DraftLayer(relinked)
        if self.rest.generation.probabilities == old:
            self.rest.generation.probabilities = new
        outputs = self.rest.output_layer_names
        outputs[:] = [new.partition(":")[0] if name == old else name for name in outputs]

    def finish(self) -> Graph:
        """The edited graph, with its shapes inferred again. It raises a ConfigError if unsound."""
        model = copy.deepcopy(self.rest)
        model.layers.extend(entry.config for entry in self.nodes())
        for names in (model.input_layer_names, model.output_layer_names):
            names[:] = [name for name in dict.fromkeys(names) if self.get(name)]
        model.ClearField("parameters")
        for each in list(model.evaluators):
            if not all(self.get(name.partition(":")[0]) for name in each.input_layers):
                model.evaluators.remove(each)
        named = model.generation.probabilities, model.generation.previous
        if not all(self.get(name.partition(":")[0]) for name in named):
            model.ClearField("generation")
        try:
            graph = Graph(model, Source(self._place))
        except ConfigError:
            before = {node.name: node for node in self._before.nodes()}
            for layer in model.layers:
                if (node := before.get(layer.name)) and layer.name not in self.initializers:
                    _loosen(layer, node, self._before)
            graph = Graph(model, Source(self._place))
        if model.output_layer_names:  # or else a new cost would not count
            read = {name for node in graph.nodes() for name in node.sources}
            ends = (name for name in self.initializers if name in graph.costly and name not in read)
            model.output_layer_names.extend(n for n in ends if n not in model.output_layer_names)
        model.parameters.extend(self._entries(graph))
        return graph if graph.config == model else Graph(model, Source(self._place))

    def _entries(self, graph: Graph) -> list[ParameterConfig]:
        """The parameter entries that still apply. A new layer inherits none from an old one."""
        own = {
            name
            for name, each in graph.parameters.items()
            if each.layer in self.initializers
            and not each.is_shared
            and name.startswith(f"_{each.layer}.")
        }
        entries = [e for e in self.rest.parameters if e.name not in own] + self.restored
        for name, initializers in self.initializers.items():
            entries += entries_for(graph.get_node(name), initializers)
        kept = {e.name: copy.deepcopy(e) for e in entries if matching(e.name, graph.parameters)}
        for entry in kept.values():
            entry.ClearField("size")
            entry.ClearField("dims")
        return list(kept.values())


def _inferable(message: Any, keys: Sequence[str]) -> Iterator[tuple[Any, str]]:
    for field, value in message.ListFields():
        if field.name in keys:
            yield message, field.name
        elif field.name == "inputs" or field.name.endswith("_conf"):
            for inner in value if field.name == "inputs" else [value]:
                yield from _inferable(inner, _OF_A_CONF)


def _loosen(config: LayerConfig, node: Node, graph: Graph) -> None:
    """Clears the fields without which the layer was just the same, so they are inferred again."""
    inputs = [Input(name, graph.values[name]) for name in node.inputs]
    if node.is_data or len(inputs) != len(config.inputs):
        return

    def essence(built: Node) -> object:
        shapes = [spec.shape for spec in built.layer.parameters]
        return built.spec, list(built.layer.reads), shapes

    # Backwards, since a height that is given must go before the width that it would default to.
    for message, key in reversed(list(_inferable(config, _OF_A_LAYER))):
        value = getattr(message, key)
        message.ClearField(key)
        try:
            is_same = essence(build_node(0, config, inputs)) == essence(node)
        except LayerError:
            is_same = False
        if not is_same:
            setattr(message, key, value)
