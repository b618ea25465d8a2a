"""From values to the ModelConfig that computes them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from oarlock.api.builder.values import LayerCall, Sequential, Value
from oarlock.errors import ConfigError
from oarlock.graph.node import Node, build_node
from oarlock.proto import LayerConfig, ModelConfig
from oarlock.proto.initializer_specs import Initializer
from oarlock.proto.layer_names import Names, stem_of
from oarlock.proto.mappings import fill


class Assembly(NamedTuple):
    model: ModelConfig
    names: dict[Value, str]  # of the layers


def _uses_behind(values: Sequence[Value], with_initializers: bool) -> list[LayerCall]:
    """In the order in which they were called."""
    found = set[LayerCall]()
    waiting = [value._use for value in values]
    while waiting:
        if (use := waiting.pop()) not in found:
            found.add(use)
            initializers = use.initializers.values() if with_initializers else ()
            waiting += [
                each._use for each in (*use.inputs, *initializers) if isinstance(each, Value)
            ]
    return sorted(found, key=lambda use: use.serial)


class _Assembler:
    def __init__(self, outputs: Sequence[Value]) -> None:
        self.model = ModelConfig()
        self._layers = _uses_behind(outputs, with_initializers=False)
        everything = _uses_behind(outputs, with_initializers=True)
        names = Names(use.written.name for use in everything)
        self._names = {
            use: names.claim(use.written.name, stem_of(use.written)) for use in everything
        }
        containers = dict.fromkeys(each for use in everything for each in use.containers)
        self._groups: dict[Sequential, str] = {c: names.fresh(c._name) for c in containers}
        self._first: dict[object, Node] = {}  # of each Layer that has parameters
        kept = set(self._layers)
        for use in everything:
            config = self._config(use)
            if use in kept:
                self.model.layers.append(config)

    def name(self, value: Value) -> str:
        return value._named(self._names[value._use])

    def names(self) -> dict[Value, str]:
        return {Value(use): self._names[use] for use in self._layers}

    def _config(self, use: LayerCall) -> LayerConfig:
        config = use.config(self._names[use], list(map(self.name, use.inputs)))
        config.group.extend(self._groups[each] for each in use.containers)
        if use.names_its_parameter:
            config.parameter_name = config.name
        if not (use.node and use.node.layer.parameters):
            return config
        for role, start in use.initializers.items():
            if isinstance(start, Value) and role == "bias":
                config.bias_parameter_name = self._first[start._use.layer].layer.parameters[0].name
            elif isinstance(start, Value):
                shared = self._first[start._use.layer].layer.parameters[0].name
                config.inputs[0].input_parameter_name = shared
        if first := self._first.get(use.layer):
            config.parameter_prefix = first.parameter_prefix
        else:
            node = self._first[use.layer] = build_node(0, config, use.read)
            self.model.parameters.extend(entries_for(node, use.initializers))
        return config


def entries_for(node: Node, initializers: Mapping[str, object]) -> list[Any]:
    """What model.parameters must say for a layer's weight and bias to start as wanted."""
    specs = {role: node.parameter(role) for role in initializers}
    return [
        start.entry(spec.name)
        for role, start in initializers.items()
        if isinstance(start, Initializer) and (spec := specs[role])
    ]


def assemble(outputs: Sequence[Value], fields: Mapping[str, Any]) -> Assembly:
    """`fields` are more of the ModelConfig's."""
    if not outputs or not all(isinstance(each, Value) for each in outputs):
        raise ConfigError(
            "build takes the values that are the network's outputs. Call a layer or a Sequential "
            "on nn.data(...) to get one."
        )
    assembler = _Assembler(outputs)
    more = ModelConfig()
    fill(more, fields, "build")
    model = assembler.model
    wanted = [assembler.name(Value(each._use)) for each in outputs]
    read = {entry.input_layer_name for layer in model.layers for entry in layer.inputs}
    if read.intersection(wanted) and not more.output_layer_names:
        model.output_layer_names.extend(dict.fromkeys(wanted))
    entries = {entry.name: entry for entry in more.parameters}  # patterns first, so that they yield
    for entry in model.parameters:
        (entries.get(entry.name) or more.parameters.add()).MergeFrom(entry)
    model.ClearField("parameters")
    model.MergeFrom(more)
    return Assembly(model, assembler.names())
