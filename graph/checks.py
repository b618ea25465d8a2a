"""The checks of a model as a whole. Each layer checks its own config, and wiring.py the names."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence

from oarlock.errors import ConfigError, suggest
from oarlock.graph.node import Node, unread_fields
from oarlock.graph.parameter_settings import ParameterSettings
from oarlock.graph.wiring import layer_error
from oarlock.layers.activation import ACTIVATION_NAMES, gives_negative_values
from oarlock.layers.base import LayerError
from oarlock.layers.costs.base import Cost
from oarlock.layers.costs.classification import CrossEntropy
from oarlock.layers.registry import layer_type
from oarlock.proto import ModelConfig
from oarlock.proto.model_config_pb2 import EvaluatorConfig, GenerationConfig
from oarlock.proto.paddle.evaluators import TYPES
from oarlock.proto.source import Source
from oarlock.system.resources import shortage
from oarlock.values.spec import Spec

# An id is its chunk's type times the number of marks, plus the place of its mark here.
CHUNK_SCHEMES = {"IOB": "BI", "IOE": "IE", "IOBES": "BIES", "plain": "I"}
_UNWEIGHTED_EVALUATORS = ("chunk", "last-column-auc")


def require_supported(model: ModelConfig, source: Source) -> None:
    """Refuses what Oarlock lacks. All that another system's model needs goes in one message."""
    if model.type != "nn":
        problem = f'the model\'s type is {model.type!r}. Only "nn" is supported.'
        raise source.error(("model", "type"), problem)
    if source.refusals is None:
        return
    for index, layer in enumerate(model.layers):
        name = repr(layer.name)
        path = ("model", "layers", index)
        try:
            for field in unread_fields(layer, layer_type(layer.type)):
                source.refuse(f"the field {field[-1]} of {layer.type}", name, (*path, *field))
        except LayerError:
            source.refuse(f"the layer type {layer.type!r}", name, path)
        if layer.active_type not in ("", *ACTIVATION_NAMES):
            source.refuse(f"the activation {layer.active_type!r}", name, path)
    source.raise_refusals()


class Checks:
    """The checks that need a model's layers to be built. Each raises a ConfigError."""

    def __init__(self, model: ModelConfig, source: Source, nodes: Mapping[str, Node]) -> None:
        self._model = model
        self._source = source
        self._nodes = nodes

    def error(self, node: Node, message: str, *field: str | int) -> ConfigError:
        """An error at the line of this field of the layer."""
        return layer_error(self._source, self._model, node.index, LayerError(message, *field))

    def listed_names(self, key: str, known: Collection[str], what: str) -> list[str]:
        """The names in a field of the model, each once. All must be known."""
        names = list(getattr(self._model, key))
        for index, name in enumerate(names):
            if name not in known:
                problem = f"{key} has {name!r}, which is not {what}. {suggest(name, known)}"
                raise self._source.error(("model", key, index), problem)
        return list(dict.fromkeys(names))

    def evaluators(self, values: Mapping[str, Spec]) -> None:
        """Each evaluator must have a known type, and inputs that suit it."""
        for index, each in enumerate(self._model.evaluators):
            if problem := _evaluator_problem(each, values):
                path = ("model", "evaluators", index)
                raise self._source.error(path, f"evaluator {each.name!r}: {problem}")

    def generation(self, values: Mapping[str, Spec], data: Mapping[str, Spec]) -> None:
        """Any `generation` must name layers that suit it, and ids that they have."""
        if self._model.HasField("generation") and (
            fault := _generation_problem(self._model.generation, values, data)
        ):
            raise self._source.error(("model", "generation", fault[0]), f"generation: {fault[1]}")

    def coeffs(self, nodes: Iterable[Node], terms: Collection[str]) -> None:
        """A coeff must be a number, and stand on a term of the objective."""
        for node in nodes:
            if not math.isfinite(node.config.coeff):
                raise self.error(node, f"coeff is {node.config.coeff}. Give a number.", "coeff")
            if node.config.coeff != 1 and node.name not in terms:
                problem = "coeff weights a cost that is an output, and this one is not. Remove it."
                raise self.error(node, problem, "coeff")

    def memory(
        self, parameters: Mapping[str, ParameterSettings], value_size: int, copies: int
    ) -> int:
        """The bytes of the parameters, and of so many more copies of those that learn."""
        sizes = {name: each.size for name, each in parameters.items()}
        learned = sum(each.size for each in parameters.values() if each.learns)
        needed = value_size * (sum(sizes.values()) + learned * copies)
        if problem := shortage(needed):
            largest = max(sizes, key=sizes.__getitem__)
            raise self.error(
                self._nodes[parameters[largest].layer],
                f"with its {sizes[largest]:,} weights, the model needs {problem}. Make it smaller.",
            )
        return needed

    def carried_state(self) -> None:
        """Every layer's state must be able to go on from one batch to the next."""
        for node in self._nodes.values():
            if obstacle := node.layer.carry_obstacle():
                problem = f"it {obstacle}, so it cannot carry state over."
                raise self.error(node, f"{problem} Turn prev_batch_state off.", "reversed")

    def objective(self, nodes: Sequence[Node]) -> None:
        """The model needs a cost that can read its input. `nodes` are what the objective needs."""
        if not nodes:
            raise self._source.error(
                ("model", "layers"),
                "the model has no cost. Add a data layer for the label, and a cost such as "
                f"{CrossEntropy.example}.",
            )
        for node in nodes:
            if isinstance(node.layer, Cost) and (activation := node.layer.probability_activation):
                self._probabilities(node, activation)

    def _probabilities(self, cost: Node, activation: str) -> None:
        scores = self._nodes[cost.sources[0]]
        if scores.config.drop_rate:
            problem = f"{cost.name!r} cannot read dropped probabilities. Move drop_rate earlier."
            raise self.error(scores, problem, "drop_rate")
        if activation == "softmax" and cost.layer.reads[0].shape[0] == 1:
            problem = (
                f"{cost.name!r} needs a probability for each class. For two classes, set "
                "`size: 2` and `active_type: softmax`."
            )
            raise self.error(scores, problem, "size")
        origin = scores
        while not origin.activation and origin.layer.keeps_signs:
            origin = self._nodes[origin.sources[0]]
        if origin.layer.parameters and gives_negative_values(origin.activation):
            problem = (
                f"{cost.name!r} reads its output as probabilities, but it can be "
                f"negative. Set `active_type: {activation}`."
            )
            raise self.error(scores, problem, "active_type")


def _generation_problem(
    config: GenerationConfig, values: Mapping[str, Spec], data: Mapping[str, Spec]
) -> tuple[str, str] | None:
    """The field at fault, and what is wrong with it."""
    fed = [name for name, spec in data.items() if spec.ids and not spec.grid]
    if config.previous not in fed:
        hint = suggest(config.previous, fed)
        return "previous", f"previous is {config.previous!r}, which is no data layer of ids. {hint}"
    if (name := config.probabilities) not in values:
        return "probabilities", f"probabilities is {name!r}, not a layer. {suggest(name, values)}"
    known = data[config.previous].size
    if values[name].ids or values[name].size > known:
        problem = f"{name!r} is {values[name]}, but {config.previous!r} takes {known} ids."
        return "probabilities", f"{problem} Name a layer with a probability for each."
    if config.bos_id >= known:
        return "bos_id", f"bos_id is {config.bos_id}. Give an id below {known}."
    if not config.max_length:
        return "max_length", "max_length is 0. Give 1 or more."
    if not 1 <= config.num_results <= config.beam_size:
        return "beam_size", "num_results must be 1 or more, and beam_size no less than that."
    return None


def _evaluator_problem(config: EvaluatorConfig, values: Mapping[str, Spec]) -> str | None:
    if config.type not in TYPES:
        return f"unknown type {config.type!r}. {suggest(config.type, TYPES)}"
    fewest = 1 if config.type == "sum" else 2
    most = fewest if config.type in _UNWEIGHTED_EVALUATORS else fewest + 1
    if not fewest <= len(config.input_layers) <= most:
        return f"it has {len(config.input_layers)} input_layers. Give {fewest}."
    for name in config.input_layers:
        if name not in values:
            return f"its input {name!r} is not a layer. {suggest(name, values)}"
    if config.type == "chunk" and config.chunk_scheme not in CHUNK_SCHEMES:
        return f"unknown chunk_scheme. {suggest(config.chunk_scheme, CHUNK_SCHEMES)}"
    if config.type == "chunk" and not values[config.input_layers[0]].ids:
        return f"it reads tags, and {config.input_layers[0]!r} holds numbers. Put a maxid between."
    if config.type == "classification_error":
        scores, label = (values[name] for name in config.input_layers[:2])
        if not label.ids and label.size not in (1, scores.size):
            return f"it cannot compare {scores} scores with {label} labels."
    return None
