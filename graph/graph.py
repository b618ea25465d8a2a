"""A model, checked and with every shape inferred. Building one allocates no arrays."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Iterable

from oarlock.errors import ConfigError, suggest
from oarlock.graph.evaluators import check_evaluators
from oarlock.graph.node import Node, build_node, layer_of
from oarlock.graph.parameter_settings import collect_parameters
from oarlock.graph.refusals import require_supported
from oarlock.graph.sequence_inference import SequenceInference
from oarlock.graph.wiring import layer_error, wire
from oarlock.layers.base import Input, LayerError
from oarlock.layers.costs.base import Cost
from oarlock.layers.costs.classification import CrossEntropy, MultiBinary
from oarlock.layers.images.batch_norm import BatchNorm
from oarlock.layers.registry import layer_type
from oarlock.layers.sequences.recurrent import Recurrent
from oarlock.proto import ModelConfig
from oarlock.proto.source import Source
from oarlock.system.resources import shortage
from oarlock.values.spec import Spec

_CAN_BE_NEGATIVE = (None, "tanh", "stanh", "log", "leaky_relu", "elu", "gelu", "silu")

_KEEPING_SIGNS = (
    "pool",
    "flatten",
    "reshape",
    "nearest_interp",
    "bilinear_interp",
    "average",
    "max",
)


class Graph:
    def __init__(self, model: ModelConfig, source: Source | None = None) -> None:
        self.source = source or Source()
        self.config = ModelConfig()  # `model`, with every name and input written out
        self.config.CopyFrom(model)
        if model.type != "nn":
            problem = f'the model\'s type is {model.type!r}. Only "nn" is supported.'
            raise self.source.error(("model", "type"), problem)
        if self.source.refusals is not None:
            require_supported(self.config, self.source)
        self._nodes = self._build(wire(self.config, self.source))
        self.values = {name: spec for node in self.nodes() for name, spec in node.values.items()}
        self.sequences = self._sequences()  # the layers whose rows are known to be steps
        self.data = self._data_specs()
        self.parameters = collect_parameters(self.nodes(), self.config, self.source)
        self._freeze_static_statistics()
        check_evaluators(self.config, self.values, self.source)
        self._checked_names("input_layer_names", self.data, "a data layer")
        read = {name for node in self.nodes() for name in node.sources}
        self.outputs = self._checked_names("output_layer_names", self._nodes, "a layer") or [
            name for name in self._nodes if name not in read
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
        """These layers and all that they depend on, in order."""
        needed = set(map(layer_of, names))
        for node in reversed(self._nodes.values()):
            if node.name in needed:
                needed.update(node.sources)
        return [node for node in self._nodes.values() if node.name in needed]

    def data_for(self, names: Iterable[str]) -> dict[str, Spec]:
        return {n.name: self.data[n.name] for n in self.needed_for(names) if n.is_data}

    def objective_parameters(self) -> set[str]:
        """The parameters that some term of the objective depends on."""
        nodes = self.needed_for(self.objective)
        return {spec.name for node in nodes for spec in node.layer.parameters}

    def frozen_parameters(self) -> list[str]:
        return [name for name, each in self.parameters.items() if each.config.is_static]

    def error(self, node: Node, message: str, *field: str | int) -> ConfigError:
        return layer_error(self.source, self.config, node.index, LayerError(message, *field))

    def lone_row_error(self, node: Node, fix: str) -> ConfigError:
        return self.error(
            node,
            f"it needs 2 or more values of each channel, but {node.inputs[0]!r} is "
            f"{node.layer.reads[0]} and the batch has 1 row. {fix}",
        )

    def require_memory(self, value_size: int, copies: int = 0) -> int:
        """Returns the bytes of the parameters, with their gradients and so many more copies."""
        sizes = {name: each.size for name, each in self.parameters.items()}
        learned = sum(size for name, size in sizes.items() if self.parameters[name].learns)
        needed = value_size * (sum(sizes.values()) + (1 + copies) * learned)
        if problem := shortage(needed):
            largest = max(sizes, key=sizes.__getitem__)
            raise self.error(
                self._nodes[self.parameters[largest].layer],
                f"with its {sizes[largest]:,} weights, the model needs {problem}. Make it smaller.",
            )
        return needed

    def require_objective(self) -> None:
        """Refuses a model that can be run, but not scored or trained."""
        if not self.objective:
            raise self.source.error(
                ("model", "layers"),
                "the model has no cost. Add a data layer for the label, and a cost such as "
                f"{CrossEntropy.example}.",
            )
        for node in self.needed_for(self.objective):
            if isinstance(node.layer, Cost) and (
                node.layer.reads_probabilities or isinstance(node.layer, MultiBinary)
            ):
                self._require_probabilities(
                    node, "sigmoid" if isinstance(node.layer, MultiBinary) else "softmax"
                )

    def _require_probabilities(self, node: Node, activation: str) -> None:
        scores = self._nodes[node.sources[0]]
        if scores.config.drop_rate:
            problem = f"{node.name!r} cannot read dropped probabilities. Move drop_rate earlier."
            raise self.error(scores, problem, "drop_rate")
        if activation == "softmax" and node.layer.reads[0].shape[0] == 1:
            problem = (
                f"{node.name!r} needs a probability for each class. For two classes, set "
                "`size: 2` and `active_type: softmax`."
            )
            raise self.error(scores, problem, "size")
        origin = scores
        while not origin.activation and origin.config.type in _KEEPING_SIGNS:
            origin = self._nodes[origin.sources[0]]
        if origin.layer.parameters and origin.activation in _CAN_BE_NEGATIVE:
            problem = (
                f"{node.name!r} reads its output as probabilities, but it can be "
                f"negative. Set `active_type: {activation}`."
            )
            raise self.error(scores, problem, "active_type")

    def require_carriable(self) -> None:
        """Refuses a model whose state cannot go on from one batch to the next."""
        for node in self.nodes():
            if isinstance(node.layer, Recurrent) and (node.layer.looks_ahead or node.inputs[1:]):
                what = (
                    "runs reversed" if node.layer.looks_ahead else "has an initial state of its own"
                )
                problem = f"it {what}, so it cannot carry state over. Turn prev_batch_state off."
                raise self.error(node, problem, "reversed")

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

        def build(name: str, expected: Spec | None = None) -> Node:
            if name not in built:
                config, inputs = layers[indexes[name]], list[Input]()
                try:
                    for position, source in enumerate(config.inputs):
                        value, wanted = (
                            source.input_layer_name,
                            layer_type(config.type).expects(inputs),
                        )
                        inputs.append(_as_input(build(layer_of(value), wanted), value, position))
                    built[name] = build_node(
                        indexes[name], config, inputs, expected or demands.get(name)
                    )
                except LayerError as error:
                    raise layer_error(self.source, self.config, indexes[name], error) from None
            return built[name]

        # A data layer waits for its first user, which may know its size and that it holds ids.
        for name, index in indexes.items():
            if layers[index].inputs:
                build(name)
        return {name: build(name) for name in indexes}

    def _freeze_static_statistics(self) -> None:
        for node in self.nodes():
            if isinstance(node.layer, BatchNorm):
                statistics = [
                    self.parameters[s.name] for s in node.layer.parameters if s.is_statistic
                ]
                if any(each.config.is_static for each in statistics):
                    self._nodes[node.name] = dataclasses.replace(node, layer=node.layer.frozen())

    def _sequences(self) -> set[str]:
        inference = SequenceInference()
        for node in self.nodes():
            try:
                inference.add(node)
            except LayerError as error:
                raise layer_error(self.source, self.config, node.index, error) from None
        return set(inference.sequences())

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
        return specs

    def _row_weights(self) -> set[str]:
        weights = {name for each in self.config.evaluators for name in each.input_layers[2:]}
        for node in self.nodes():
            if node.is_cost:
                weights.update(node.inputs[node.layer.input_counts[0] :])
        return weights

    def _checked_names(self, key: str, known: Iterable[str], what: str) -> list[str]:
        names = list(getattr(self.config, key))
        for index, name in enumerate(names):
            if name not in known:
                problem = f"{key} has {name!r}, which is not {what}. {suggest(name, known)}"
                raise self.source.error(("model", key, index), problem)
        return list(dict.fromkeys(names))

    def _objective(self) -> dict[str, float]:
        terms = [name for name in self.outputs if name in self.costly]
        terms = terms or [node.name for node in self.nodes() if node.is_cost]
        for node in self.needed_for(terms):
            if not math.isfinite(node.config.coeff):
                raise self.error(node, f"coeff is {node.config.coeff}. Give a number.", "coeff")
            if node.config.coeff != 1 and node.name not in terms:
                problem = "coeff weights a cost that is an output, and this one is not. Remove it."
                raise self.error(node, problem, "coeff")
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
