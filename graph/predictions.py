"""What a model predicts, as its graph shows it. Nothing here knows of columns or classes' names.

A prediction is a value that a cost compares with a target. A model with no such cost predicts
its outputs.
"""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from oarlock.errors import Error, listed
from oarlock.graph.graph import Graph
from oarlock.graph.node import Node, layer_of
from oarlock.layers.costs.base import Cost
from oarlock.layers.costs.regression import Quantile, Sum
from oarlock.layers.registry import layer_type
from oarlock.proto import LayerConfig, ModelConfig

WIDTH_FIELDS = {"fc": "size", "exconv": "num_filters", "exconvt": "num_filters"}
_ADDITIONS = ("elementwise_sub", "elementwise_add", "addto")


class Prediction(NamedTuple):
    """A value that a model predicts, and how to read it."""

    value: str
    # "classes", a probability for each; "margin", one score for two classes; "ids"; "flags", a
    # probability for each label; "numbers"; or "layer", which is numbers with no known units.
    kind: str
    target: str | None = None  # the value that it is compared with
    cost: Node | None = None  # None if the cost is built from layers
    shares_target: bool = False  # with other predictions, as quantiles do


class Difference(NamedTuple):
    """A prediction that is subtracted from a target, or the reverse, and so has its units."""

    prediction: str
    target: str  # a data layer


class OutputLayers(NamedTuple):
    """The layers that decide how many classes or numbers one prediction has."""

    layers: list[Node]  # the nearest with a width of their own
    after: list[Node]  # from there up to the cost, which is included
    label: Node | None


def predictions_of(graph: Graph, last_step_only: bool = False) -> tuple[Graph, list[Prediction]]:
    """The graph with the decoders that its costs need, and the predictions that its costs show.

    If no cost shows any, see `plain_outputs`.
    """
    by_value: dict[str, Prediction] = {}
    for prediction in (*_of_costs(graph), *_of_built_costs(graph)):
        by_value.setdefault(prediction.value, prediction)
    for value, each in by_value.items():
        if each.cost and isinstance(each.cost.layer, Quantile):
            others = (other for other in by_value.values() if other.target == each.target)
            by_value[value] = each._replace(shares_target=sum(1 for _ in others) > 1)
    model = copy.deepcopy(graph.config)
    found = [_decoded(prediction, model) for prediction in by_value.values()]
    if last_step_only:
        found = [_last_step(prediction, model) for prediction in found]
    if len(model.layers) > len(graph.config.layers):
        graph = Graph(model, graph.source)
    return graph, found


def _of_costs(graph: Graph) -> Iterator[Prediction]:
    for node in graph.needed_for(graph.objective):
        cost = node.layer
        if not isinstance(cost, Cost) or cost.predicts == "nothing" or node.name in graph.within:
            continue
        value, target = node.inputs[:2]
        if cost.predicts == "own classes":  # `_decoded` adds the layers that give them
            label = node.inputs[node.target_position]
            yield Prediction(
                node.name, "classes" if graph.values[label].ids else "flags", label, node
            )
        elif cost.predicts in ("order", "ranks", "likeness"):  # its second input is no target
            yield Prediction(value, "numbers", None, node)
        elif cost.predicts == "numbers" and value in graph.data and target not in graph.data:
            yield Prediction(target, "numbers", value, node)  # they can be in either order
        elif cost.predicts == "classes" and not cost.reads_probabilities:
            yield Prediction(value, "margin", target, node)
        else:
            yield Prediction(value, cost.predicts, target, node)


def _of_built_costs(graph: Graph) -> Iterator[Prediction]:
    built = BuiltCosts(graph.config)
    differences = built.differences()
    targets = [each.target for each in differences]
    for value, target in differences:
        yield Prediction(value, "numbers", target, shares_target=targets.count(target) > 1)
    if differences:  # beside them it may give others, such as a variance
        for name in built.named_outputs():
            yield Prediction(name, "layer")


def _decoded(prediction: Prediction, model: ModelConfig) -> Prediction:
    """The prediction behind its cost's decoder, if it has one, which is added to `model`."""
    cost = prediction.cost.layer if prediction.cost else None
    if not prediction.cost or not isinstance(cost, Cost):
        return prediction
    for layer in cost.classifier(prediction.cost.inputs):
        if not layer.inputs:
            layer.inputs.add(input_layer_name=prediction.value)
        prediction = prediction._replace(value=_add_layer(model, layer))
    if (decoder := cost.decoder(prediction.value)) is None:
        return prediction
    return prediction._replace(value=_add_layer(model, decoder), kind="ids")


def _last_step(prediction: Prediction, model: ModelConfig) -> Prediction:
    """The prediction for the last step alone. An fc's scores for the others would be huge."""

    def last_of(value: str) -> str:
        return _add_layer(
            model, LayerConfig(type="seqlastins", inputs=[{"input_layer_name": value}])
        )

    head = next((layer for layer in model.layers if layer.name == prediction.value), None)
    if head is None or head.type != "fc" or len(head.inputs) > 1:
        return prediction._replace(value=last_of(prediction.value))
    same = copy.deepcopy(head)
    same.parameter_prefix = head.parameter_prefix or head.name
    same.inputs[0].input_layer_name = last_of(_inputs(head)[0])
    return prediction._replace(value=_add_layer(model, same))


def _add_layer(model: ModelConfig, layer: LayerConfig) -> str:
    """Appends a layer under a new name, and returns that."""
    layer.name = f"{layer.type} of {_inputs(layer)[0]} ({len(model.layers)})".replace(":", " ")
    model.layers.append(layer)
    return layer.name


def plain_outputs(graph: Graph) -> Sequence[str]:
    """The layers that a model predicts when no cost shows a prediction."""
    if not graph.objective:
        return graph.outputs
    # Beside a cost, a layer that nothing reads may be one more measure of the error.
    if named := BuiltCosts(graph.config).named_outputs():
        return named
    nodes = graph.needed_for(graph.objective)
    costs = [node.name for node in nodes if isinstance(node.layer, Sum)]
    raise _unnamed_output(graph, costs, "give it to predict with --layer")


def predictions_before(graph: Graph, ends: Sequence[str], fed: Collection[str]) -> list[str]:
    """The last values before `ends` that are no costs, and that need no more data than is `fed`."""
    waiting = set(ends)
    found: list[str] = []
    unexplained = []  # the built costs before which any value may be a loss
    for node in reversed(graph.nodes()):
        if node.name not in waiting or not graph.data_for([node.name]):
            continue
        if node.name not in graph.costly and _is_fed(graph, node.name, fed):
            found.insert(0, node.name)
            continue
        sources = node.sources
        if isinstance(node.layer, Sum) and sources[0] not in graph.costly:
            sources = _before_built_cost(graph, sources[0], fed)
            if not sources:
                unexplained.append(node.name)
        elif node.is_cost and len(sources) > 1:  # one of the first two is its target
            sources = [min(sources[:2], key=graph.data.__contains__)]
        waiting.update(sources)
    if unexplained and not found:
        raise _unnamed_output(graph, unexplained, "give it as `fetch`")
    return [name for name in found if name not in graph.data] or found or list(ends)


def _is_fed(graph: Graph, value: str, fed: Collection[str]) -> bool:
    return all(name in fed for name in graph.data_for([value]))


def _before_built_cost(graph: Graph, term: str, fed: Collection[str]) -> list[str]:
    """Where to look for the predictions that a sum_cost of `term` scores."""
    if not _is_fed(graph, term, fed):
        return [term]  # what does without the target is no loss
    before = {node.name for node in graph.needed_for([term])}
    compared = [each.prediction for each in BuiltCosts(graph.config).differences()]
    return [name for name in compared if name in before]


def _unnamed_output(graph: Graph, costs: Sequence[str], other_way: str) -> Error:
    return Error(
        f"{graph.source.name}: {listed(map(repr, costs))} is a cost that is built from layers, "
        "which do not show what the model predicts. Name that layer in the model, as in "
        f"`output_layer_names: [LAYER, {', '.join(costs)}]`, or {other_way}."
    )


def output_layers(graph: Graph) -> Iterator[OutputLayers]:
    """The output layers of each cost; in a model with none, of each output."""
    costs = [node for node in graph.needed_for(graph.objective) if node.is_cost]
    for end in costs or map(graph.get_node, graph.outputs):
        if isinstance(end.layer, Cost) and end.layer.predicts == "own classes":
            continue  # the layers before it are hidden ones
        if end.is_cost:
            found = OutputLayers([], [end], _label(graph, end))
            waiting = end.sources[:1]
        else:
            found = OutputLayers([], [], None)
            waiting = [end.name]
        seen: set[str] = set()
        while waiting:
            node = graph.get_node(waiting.pop())
            if node.name in seen:
                continue
            seen.add(node.name)
            if node.config.type in WIDTH_FIELDS:
                found.layers.append(node)
            else:
                found.after.append(node)
                waiting += node.sources
        if found.layers:
            yield found


def _label(graph: Graph, cost: Node) -> Node | None:
    """The cost's second input, if that is a data layer."""
    if len(cost.sources) < 2:
        return None
    label = graph.get_node(cost.sources[1])
    return label if label.is_data else None


class BuiltCosts:
    """The costs that are built from ordinary layers and end in a sum_cost.

    The model's inputs must be written out. Its sizes may be missing.
    """

    def __init__(self, model: ModelConfig) -> None:
        self._layers = {layer.name: layer for layer in model.layers}
        self._sums = [layer for layer in model.layers if layer_type(layer.type) is Sum]
        self._output_names = list(model.output_layer_names)

    def named_outputs(self) -> list[str]:
        """The output_layer_names that no cost leads to."""
        return [name for name in self._output_names if not self._follows_a_cost(name)]

    def differences(self) -> list[Difference]:
        """The predictions with their targets; none if the layers leave that open."""
        if not self._sums:
            return []
        terms = self._leading_to(_inputs(each)[0] for each in self._sums)
        inputs = self._leading_to(n for n, layer in self._layers.items() if _has_weights(layer))
        candidates = {n for n in terms - inputs if self._layers[n].type == "data"}
        found = [
            Difference(prediction, target)
            for name, layer in self._layers.items()
            for prediction, target in self._subtracted(layer)
            if name in terms and target in candidates
            if self._can_predict(prediction, target) and not self._is_partial(layer)
        ]
        # What leads to a prediction, such as an offset, is no target.
        needed = self._leading_to(each.prediction for each in found)
        found = [each for each in found if each.target not in needed]
        if named := self.named_outputs():
            return [each for each in found if each.prediction in named]
        unexplained = candidates - needed - {each.target for each in found}
        return [] if unexplained else list(dict.fromkeys(found))

    def targets(self) -> set[str]:
        """The data layers that predictions are compared with."""
        return {each.target for each in self.differences()}

    def _is_partial(self, difference: LayerConfig) -> bool:
        """Whether more of the prediction is taken off afterwards, as in (y - a) - b."""
        if difference.active_type not in ("", "linear"):
            return False
        return any(
            self._can_predict(other, difference.name)
            for user in self._layers.values()
            if user.type in _ADDITIONS and difference.name in _inputs(user)
            for other in _inputs(user)
        )

    def _subtracted(self, layer: LayerConfig) -> list[tuple[str, str]]:
        """The two values of which this layer is the difference, in both orders."""
        values = _inputs(layer)
        if len(values) != 2 or layer.type not in _ADDITIONS:
            return []
        if layer.type != "elementwise_sub":
            negated = [self._negated(value) for value in values]
            if negated.count(None) != 1:
                return []
            values = [inner or value for inner, value in zip(negated, values, strict=True)]
        return [(values[0], values[1]), (values[1], values[0])]

    def _negated(self, value: str) -> str | None:
        """The value whose negative this is."""
        layer = self._layers[layer_of(value)]
        is_plain = not layer.intercept and layer.active_type in ("", "linear")
        if layer.type == "slope_intercept" and layer.slope == -1 and is_plain:
            return _inputs(layer)[0]
        return None

    def _can_predict(self, value: str, target: str) -> bool:
        """Whether the value is learned, and does not depend on the target."""
        before = self._leading_to([value])
        return target not in before and any(_has_weights(self._layers[name]) for name in before)

    def _follows_a_cost(self, name: str) -> bool:
        kinds = (layer_type(self._layers[each].type) for each in self._leading_to([name]))
        return any(issubclass(kind, Cost) for kind in kinds)

    def _leading_to(self, values: Iterable[str]) -> set[str]:
        """The layers of these values, and all that those depend on."""
        found: set[str] = set()
        waiting = list(values)
        while waiting:
            name = layer_of(waiting.pop())
            if name in self._layers and name not in found:
                found.add(name)
                waiting += _inputs(self._layers[name])
        return found


def _inputs(layer: LayerConfig) -> list[str]:
    return [source.input_layer_name for source in layer.inputs]


def _has_weights(layer: LayerConfig) -> bool:
    return "inputs.input_parameter_name" in layer_type(layer.type).fields
