"""A model, checked and with every shape inferred. Building one allocates no arrays."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable

from oarlock.errors import ConfigError, suggest
from oarlock.graph.checks import Checks, require_supported
from oarlock.graph.groups import find_groups, group_problem
from oarlock.graph.node import Node, build_node, layer_of
from oarlock.graph.parameter_settings import collect_parameters
from oarlock.graph.sequence_inference import SequenceInference
from oarlock.graph.wiring import layer_error, wire
from oarlock.layers.base import Input, LayerError
from oarlock.layers.registry import layer_type
from oarlock.layers.sequences.groups import EachStep
from oarlock.proto import ModelConfig
from oarlock.proto.source import Source
from oarlock.values.spec import Spec


class Graph:
    """The layers of a model in running order, with their shapes, parameters and objective.

    Building one checks the model, and raises a ConfigError at the line of any mistake.
    """

    def __init__(self, model: ModelConfig, source: Source | None = None) -> None:
        self.source = source or Source()
        self.config = ModelConfig()  # `model`, with every name and input written out
        self.config.CopyFrom(model)
        require_supported(self.config, self.source)
        order = wire(self.config, self.source)
        self.groups = find_groups(self.config, order, self.source)
        # The innermost group of each layer that is part of a step.
        self.within = {
            member: name for name in reversed(self.groups) for member in self.groups[name].members
        }
        self._nodes = self._build(wire(self.config, self.source) if self.groups else order)
        self._checks = Checks(self.config, self.source, self._nodes)
        self.values = {name: spec for node in self.nodes() for name, spec in node.values.items()}
        for group in self.groups.values():
            if problem := group_problem(group, self._nodes, self.values):
                raise self.error(*problem)
        self.sequences = self._sequences()  # the layers whose rows are known to be steps
        self.data = self._data_specs()
        self.parameters = collect_parameters(self.nodes(), self.config, self.source, self.within)
        self._freeze_static_statistics()
        self._checks.evaluators(self.fetchable)
        self._checks.generation(self.fetchable, self.data)
        self._checks.listed_names("input_layer_names", self.data, "a data layer")
        read = {name for node in self.nodes() for name in node.sources}
        outer = [name for name in self._nodes if name not in self.within]
        what = "a layer outside the groups" if self.groups else "a layer"
        self.outputs = self._checks.listed_names("output_layer_names", outer, what) or [
            name for name in outer if name not in read
        ]
        self.costly: set[str] = set()  # the costs, and the layers that descend from one
        for node in self.nodes():
            if node.is_cost or self.costly.intersection(node.sources):
                self.costly.add(node.name)
        self.objective = self._objective()  # the weight of each term

    def nodes(self) -> list[Node]:
        """Every layer, each after its inputs."""
        return list(self._nodes.values())

    def get_node(self, name: str) -> Node:
        return self._nodes[name]

    @functools.cached_property
    def fetchable(self) -> dict[str, Spec]:
        """The values that are whole after a pass: all but those of a group's step."""
        return {n: spec for n, spec in self.values.items() if layer_of(n) not in self.within}

    @functools.cached_property
    def users(self) -> dict[str, list[str]]:
        """The layers that read each one, in order."""
        users: dict[str, list[str]] = {name: [] for name in self._nodes}
        for node in self.nodes():
            for source in set(node.sources):
                users[source].append(node.name)
        return users

    @functools.cached_property
    def parameter_prefixes(self) -> set[str]:
        return {layer.parameter_prefix for layer in self.config.layers}

    def needed_for(self, names: Iterable[str]) -> list[Node]:
        """The named layers and all that they depend on, in order."""
        needed = set(map(layer_of, names))
        for node in reversed(self._nodes.values()):
            if node.name in needed:
                needed.update(node.sources)
        return [node for node in self._nodes.values() if node.name in needed]

    def data_for(self, names: Iterable[str]) -> dict[str, Spec]:
        """What must be fed to compute these layers."""
        return {n.name: self.data[n.name] for n in self.needed_for(names) if n.is_data}

    def objective_parameters(self) -> set[str]:
        """The parameters that some term of the objective depends on."""
        nodes = self.needed_for(self.objective)
        return {spec.name for node in nodes for spec in node.layer.parameters}

    def frozen_parameters(self) -> list[str]:
        return [name for name, each in self.parameters.items() if each.config.is_static]

    def error(self, node: Node, message: str, *field: str | int) -> ConfigError:
        """An error at the line of this field of the layer."""
        return self._checks.error(node, message, *field)

    def lone_row_error(self, node: Node, fix: str) -> ConfigError:
        """The error for a layer, such as a batch norm, that gets a batch of one row."""
        return self.error(
            node,
            f"it needs 2 or more values of each channel, but {node.inputs[0]!r} is "
            f"{node.layer.reads[0]} and the batch has 1 row. {fix}",
        )

    def require_memory(self, value_size: int, copies: int) -> int:
        """Returns the bytes of the parameters, with so many more copies of those that learn."""
        return self._checks.memory(self.parameters, value_size, copies)

    def require_objective(self) -> None:
        """Refuses a model that can be run, but not scored or trained."""
        self._checks.objective(self.needed_for(self.objective))

    def require_carriable(self) -> None:
        """Refuses a model whose state cannot go on from one batch to the next."""
        self._checks.carried_state()

    def _build(self, order: list[int]) -> dict[str, Node]:
        layers = self.config.layers
        indexes = {layers[index].name: index for index in order}
        built: dict[str, Node] = {}
        # What a layer wants of its first input holds whichever user comes to that input first.
        demands = {
            layer.inputs[0].input_layer_name: demand
            for layer in layers
            if (demand := layer_type(layer.type).expects([]))
        }

        def passes_on(name: str) -> bool:
            """Whether what its readers want of a layer goes for its input too."""
            return layer_type(layers[indexes[name]].type) is EachStep

        def build(name: str, expected: Spec | None = None) -> Node:
            if name not in built:
                config = layers[indexes[name]]
                inputs = list[Input]()
                try:
                    for position, source in enumerate(config.inputs):
                        value = source.input_layer_name
                        wanted = layer_type(config.type).expects_in(config, inputs)
                        if passes_on(name):
                            wanted = expected or demands.get(name)
                        inputs.append(_as_input(build(layer_of(value), wanted), value, position))
                    built[name] = build_node(
                        indexes[name], config, inputs, expected or demands.get(name)
                    )
                except LayerError as error:
                    raise layer_error(self.source, self.config, indexes[name], error) from None
            return built[name]

        # A data layer waits for its first user, which may know its size and that it holds ids.
        for name, index in indexes.items():
            if layers[index].inputs and not passes_on(name):
                build(name)
        return {name: build(name) for name in indexes}

    def _freeze_static_statistics(self) -> None:
        """Makes a layer whose moving statistics are static use them in training too."""
        for node in self.nodes():
            statistics = (spec.name for spec in node.layer.parameters if spec.is_statistic)
            if any(self.parameters[name].config.is_static for name in statistics):
                self._nodes[node.name] = dataclasses.replace(node, layer=node.layer.frozen())

    def _sequences(self) -> set[str]:
        inference = SequenceInference()
        for node in self.nodes():
            try:
                inference.add(node)
            except LayerError as error:
                # Sub-sequences of one step do go with a row for each, so the batch must decide.
                if not self._is_over_subsequences(node.name):
                    raise layer_error(self.source, self.config, node.index, error) from None
        return set(inference.sequences())

    def _is_over_subsequences(self, name: str) -> bool:
        """Whether a layer is part of a step that takes a whole sub-sequence."""
        starts = self.groups[self.within[name]].starts if name in self.within else ()
        return any(self._nodes[each].layer.reads_nested for each in starts)

    def _data_specs(self) -> dict[str, Spec]:
        """What each data layer is fed. A flat one that is read as an image is fed as that image."""
        specs = {
            node.name: dataclasses.replace(node.spec, sequence=node.name in self.sequences)
            for node in self.nodes()
            if node.is_data
        }
        for node in self.nodes():
            for name, read in zip(node.inputs, node.layer.reads, strict=True):
                if name in specs and len(specs[name].shape) == 1 and read.is_image:
                    specs[name] = dataclasses.replace(specs[name], shape=read.shape)
        for name in specs.keys() & self._row_weights():
            specs[name] = dataclasses.replace(specs[name], row_weights=True)
        for name in (name for name, spec in specs.items() if spec.ids):
            specs[name] = dataclasses.replace(specs[name], ignored=self._ignored_id(name))
        return specs

    def _ignored_id(self, label: str) -> int | None:
        """The id that all the readers of a label ignore. Any other would index with it."""
        readers = [n.config for n in self.nodes() if label in (*n.sources, n.config.of)]
        found = {each.ignore_label if each.HasField("ignore_label") else None for each in readers}
        is_evaluated = any(label in each.input_layers for each in self.config.evaluators)
        return found.pop() if len(found) == 1 and not is_evaluated else None

    def _row_weights(self) -> set[str]:
        weights = {name for each in self.config.evaluators for name in each.input_layers[2:]}
        for node in self.nodes():
            if node.is_cost:
                weights.update(node.inputs[node.layer.input_counts[0] + node.target_position - 1 :])
        return weights

    def _objective(self) -> dict[str, float]:
        terms = [name for name in self.outputs if name in self.costly]
        costs = [node.name for node in self.nodes() if node.is_cost]
        terms = terms or [name for name in costs if name not in self.within]
        self._checks.coeffs(self.needed_for(terms), terms)
        return {name: self._nodes[name].config.coeff for name in terms}


def _as_input(node: Node, value: str, position: int) -> Input:
    known = node.values
    if value not in known:
        raise LayerError(
            f"{node.name!r} has no output {value!r}. {suggest(value, known)}", "inputs", position
        )
    if node.layer.has_gaps:
        raise LayerError(f"the output of {node.name!r} can only be fetched.", "inputs", position)
    return Input(value, known[value])
