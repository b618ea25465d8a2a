"""From values to the ModelConfig that computes them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from oarlock.api.builder.values import BlockCall, LayerCall, Sequential, Value
from oarlock.errors import ConfigError
from oarlock.graph.node import Node, build_node
from oarlock.proto import LayerConfig, ModelConfig
from oarlock.proto.initializer_specs import Initializer
from oarlock.proto.layer_names import Names, stem_of
from oarlock.proto.mappings import fill


class Assembly(NamedTuple):
    """A built model, and the name that each value's layer got in it."""

    model: ModelConfig
    names: dict[Value, str]  # of the layers


def _calls_behind(values: Sequence[Value], with_initializers: bool) -> list[LayerCall]:
    """The calls that these values depend on, in the order in which they were made."""
    found = set[LayerCall]()
    waiting = [value._call for value in values]
    while waiting:
        if (call := waiting.pop()) not in found:
            found.add(call)
            initializers = call.initializers.values() if with_initializers else ()
            behind = *call.inputs, *initializers, call.remembered
            waiting += [each._call for each in behind if isinstance(each, Value)]
    return sorted(found, key=lambda call: call.serial)


def _claim_names(calls: Sequence[LayerCall], names: Names) -> dict[LayerCall, str]:
    """A name for each call. As in a config, a block's layers start with the name of its last."""
    claimed = {}
    blocks: dict[BlockCall, str] = {}
    for call in calls:
        if (block := call.block) is None:
            claimed[call] = names.claim(call.written.name, stem_of(call.written))
            continue
        if block not in blocks:
            blocks[block] = names.claim(block.name, block.type)
        within = call.written.name.removeprefix(block.label)
        claimed[call] = names.claim(blocks[block] + within, "") if within else blocks[block]
    return claimed


class _Assembler:
    """Names each call of a layer, and writes it into a ModelConfig."""

    def __init__(self, outputs: Sequence[Value]) -> None:
        self.model = ModelConfig()
        self._layers = _calls_behind(outputs, with_initializers=False)
        everything = _calls_behind(outputs, with_initializers=True)
        names = Names((call.block or call.written).name for call in everything)
        self._names = _claim_names(everything, names)
        containers = dict.fromkeys(each for call in everything for each in call.containers)
        self._groups: dict[Sequential, str] = {c: names.fresh(c._name) for c in containers}
        self._first: dict[object, Node] = {}  # of each Layer that has parameters
        kept = set(self._layers)
        for call in everything:
            config = self._config(call)
            if call in kept:
                self.model.layers.append(config)

    def name(self, value: Value) -> str:
        return value._named(self._names[value._call])

    def names(self) -> dict[Value, str]:
        return {Value(call): self._names[call] for call in self._layers}

    def _config(self, call: LayerCall) -> LayerConfig:
        config = call.config(self._names[call], list(map(self.name, call.inputs)))
        config.group.extend(self._groups[each] for each in call.containers)
        if call.remembered:
            config.of = self.name(call.remembered)
        if call.names_its_parameter:
            config.parameter_name = config.name
        if not (call.node and call.node.layer.parameters):
            return config
        for role, initializer in call.initializers.items():
            if isinstance(initializer, Value) and role == "bias":
                config.bias_parameter_name = (
                    self._first[initializer._call.layer].layer.parameters[0].name
                )
            elif isinstance(initializer, Value):
                shared = self._first[initializer._call.layer].layer.parameters[0].name
                config.inputs[0].input_parameter_name = shared
        if first := self._first.get(call.layer):
            config.parameter_prefix = first.parameter_prefix
        else:
            node = self._first[call.layer] = build_node(0, config, call.read)
            self.model.parameters.extend(entries_for(node, call.initializers))
        return config


def entries_for(node: Node, initializers: Mapping[str, object]) -> list[Any]:
    """What model.parameters must say for a layer's weight and bias to start as wanted."""
    specs = {role: node.parameter(role) for role in initializers}
    return [
        initializer.entry(spec.name)
        for role, initializer in initializers.items()
        if isinstance(initializer, Initializer) and (spec := specs[role])
    ]


def assemble(outputs: Sequence[Value], fields: Mapping[str, Any]) -> Assembly:
    """The model that computes these values. `fields` are more of the ModelConfig's."""
    if not outputs or not all(isinstance(each, Value) for each in outputs):
        raise ConfigError(
            "build takes the values that are the network's outputs. Call a layer or a Sequential "
            "on nn.data(...) to get one."
        )
    assembler = _Assembler(outputs)
    more = ModelConfig()
    fill(more, fields, "build")
    model = assembler.model
    wanted = [assembler.name(Value(each._call)) for each in outputs]
    read = {entry.input_layer_name for layer in model.layers for entry in layer.inputs}
    if read.intersection(wanted) and not more.output_layer_names:
        model.output_layer_names.extend(dict.fromkeys(wanted))
    entries = {entry.name: entry for entry in more.parameters}  # patterns first, so that they yield
    for entry in model.parameters:
        (entries.get(entry.name) or more.parameters.add()).MergeFrom(entry)
    model.ClearField("parameters")
    model.MergeFrom(more)
    return Assembly(model, assembler.names())
