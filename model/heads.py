"""What a model predicts: the values to fetch, and how to say them in the user's own terms."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oarlock.data.encoders.base import TargetInfo
from oarlock.errors import Error, suggest
from oarlock.graph.built_costs import BuiltCosts, unnamed_output
from oarlock.graph.graph import Graph
from oarlock.graph.node import Node, layer_of
from oarlock.layers.costs.base import Cost
from oarlock.layers.costs.ctc import Ctc
from oarlock.layers.costs.regression import Sum
from oarlock.model.preprocessing import target_infos
from oarlock.model.resolved import ResolvedConfig
from oarlock.proto import ColumnConfig, ModelConfig


class Head(NamedTuple):
    value: str
    # "classes", from probabilities; "margin", one score for two classes; "ids"; "flags"; "numbers";
    # or "layer", which is numbers as they are.
    kind: str
    name: str
    target_info: TargetInfo = TargetInfo()


def heads_of(
    resolved: ResolvedConfig, layer: str | None, at_each_step: bool = False
) -> tuple[Graph, list[Head]]:
    """The graph has a decoder added wherever a cost needs one."""
    graph = resolved.graph
    if layer is not None:
        if layer not in graph.values:
            raise Error(
                f"--layer is {layer!r}, which is not a layer. {suggest(layer, graph.values)}"
            )
        return graph, [Head(layer, "layer", layer)]
    model, known = copy.deepcopy(graph.config), target_infos(resolved.as_config)
    by_prediction: dict[str, Head] = {}
    for prediction, head in (*_of_costs(resolved, model, known), *_of_built_costs(resolved, known)):
        by_prediction.setdefault(prediction, head)
    heads = list(by_prediction.values())
    if resolved.config.data.HasField("text") and not at_each_step:  # what comes after each line
        heads = [head._replace(value=_added(model, "seqlastins", head.value)) for head in heads]
    if len(model.layers) > len(graph.config.layers):
        graph = Graph(model, graph.source)
    return graph, heads or _of_outputs(resolved)


def _of_costs(
    resolved: ResolvedConfig, model: ModelConfig, known: dict[str, TargetInfo]
) -> Iterator[tuple[str, Head]]:
    """Each with the value that its cost reads."""
    graph = resolved.graph
    for node in graph.needed_for(graph.objective):
        if not isinstance(node.layer, Cost) or node.layer.predicts == "nothing":
            continue
        prediction, target = node.inputs[:2]
        if node.layer.predicts == "order":  # its second input is another score
            yield prediction, Head(prediction, "numbers", prediction)
        elif node.layer.predicts == "numbers":
            if prediction in graph.data and target not in graph.data:  # they can be in either order
                prediction, target = target, prediction
            yield prediction, _of_numbers(resolved, prediction, target, known)
        else:
            meaning = known.get(target, TargetInfo())
            yield prediction, Head(*_decoded(node, model), _name(meaning, target), meaning)


def _of_built_costs(
    resolved: ResolvedConfig, known: dict[str, TargetInfo]
) -> Iterator[tuple[str, Head]]:
    built = BuiltCosts(resolved.graph.config)
    differences = built.differences()
    targets = [each.target for each in differences]
    for prediction, target in differences:
        head = _of_numbers(resolved, prediction, target, known)
        if (
            head.target_info.classes
            and resolved.graph.get_node(layer_of(prediction)).activation == "softmax"
        ):
            head = head._replace(kind="classes")
        # Several predictions of one target, such as quantiles, go by their own layers' names.
        yield prediction, head._replace(name=prediction) if targets.count(target) > 1 else head
    if differences:  # beside them it may give others, such as a variance
        for name in built.named_outputs():
            yield name, Head(name, "layer", name)


def _of_numbers(
    resolved: ResolvedConfig, prediction: str, target: str, known: dict[str, TargetInfo]
) -> Head:
    size = resolved.graph.values[prediction].size
    meaning = known.get(target) or _of_inputs(resolved, target)
    if len(meaning.means) == 1 < size:  # such as several quantiles of one column
        means, spreads = list(meaning.means) * size, list(meaning.spreads) * size
        meaning = meaning._replace(means=means, spreads=spreads)
    if not meaning.means and _comes_from_numbers(resolved, target):  # their units are lost
        return Head(prediction, "layer", prediction)
    return Head(prediction, "numbers", _name(meaning, target), meaning)


def _of_inputs(resolved: ResolvedConfig, layer: str) -> TargetInfo:
    """Of a data layer that an autoencoder gives back, if it holds only scaled numbers."""
    entries = [entry for entry in resolved.config.data.columns if entry.layer == layer]
    fits = [fit for entry in entries for fit in entry.fitted]
    is_plain = all(entry.type == "number" and not entry.log for entry in entries)
    if not is_plain or len(fits) != resolved.graph.values[layer].size:
        return TargetInfo()
    columns = [name for entry in entries for name in entry.column]
    return TargetInfo(
        columns, means=[fit.mean for fit in fits], spreads=[fit.spread for fit in fits]
    )


def _comes_from_numbers(resolved: ResolvedConfig, value: str) -> bool:
    data = resolved.graph.data_for([value])
    return any(
        each.layer in data and each.type == "number" for each in resolved.config.data.columns
    )


def _name(meaning: TargetInfo, target: str) -> str:
    return meaning.columns[0] if meaning.columns else target


def _of_outputs(resolved: ResolvedConfig) -> list[Head]:
    """For a model in which no cost shows what is predicted."""
    graph = resolved.graph
    # Beside a cost, a layer that nothing reads may be one more measure of the error.
    outputs = BuiltCosts(graph.config).named_outputs() if graph.objective else graph.outputs
    if not outputs:
        costs = (n.name for n in graph.needed_for(graph.objective) if isinstance(n.layer, Sum))
        raise unnamed_output(graph.source.name, costs, "give it to predict with --layer")
    only_for_costs = graph.data_for(graph.objective).keys() - graph.data_for(outputs).keys()
    targets = [entry for entry in resolved.config.data.columns if entry.layer in only_for_costs]
    return [_of_output(resolved, graph.get_node(name), targets) for name in outputs]


def _of_output(resolved: ResolvedConfig, node: Node, targets: Sequence[ColumnConfig]) -> Head:
    """`targets` feed the layers that only the costs need."""
    name = node.name
    if node.spec.ids:
        return Head(name, "ids", name)
    if node.activation == "softmax":
        return Head(name, "classes", name, _classes(resolved.graph, node, targets))
    beside = {
        value
        for user in resolved.graph.users[name]
        for value in resolved.graph.get_node(user).inputs
    }
    for entry in targets:
        if entry.layer in beside and resolved.graph.values[entry.layer].size == node.spec.size:
            return _of_numbers(resolved, name, entry.layer, {})
    # A cost that read scaled numbers leaves it open which units this has.
    is_scaled = any(fit.mean or fit.spread != 1 for entry in targets for fit in entry.fitted)
    return Head(name, "layer" if is_scaled else "numbers", name)


def _classes(graph: Graph, node: Node, targets: Sequence[ColumnConfig]) -> TargetInfo:
    """Of the one column of categories that has as many as this output."""
    fitting = [
        entry
        for entry in targets
        if entry.type == "category"
        and len(entry.fitted) == 1
        and graph.values[entry.layer].size == node.spec.size
    ]
    if len(fitting) != 1:
        return TargetInfo()
    (entry,) = fitting
    unknown = [""] if graph.values[entry.layer].ids else []  # it is read as an input is
    return TargetInfo(entry.column, [*unknown, *entry.fitted[0].values])


def _decoded(node: Node, model: ModelConfig) -> tuple[str, str]:
    """The value and the kind of a head for a cost of classes, labels or flags."""
    assert isinstance(node.layer, Cost)
    if isinstance(node.layer, Ctc):
        return _added(model, "ctc_decoding", node.inputs[0]), "ids"
    if node.layer.parameters:
        return _added(model, "crf_decoding", node.inputs[0], node.layer.parameters[0].name), "ids"
    if node.layer.predicts == "classes" and not node.layer.reads_probabilities:
        return node.inputs[0], "margin"
    return node.inputs[0], node.layer.predicts


def _added(model: ModelConfig, kind: str, source: str, parameter: str | None = None) -> str:
    layer = model.layers.add(
        name=f"{kind} of {source} ({len(model.layers)})".replace(":", " "), type=kind
    )
    layer.inputs.add(input_layer_name=source, input_parameter_name=parameter)
    return layer.name
