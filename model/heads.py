"""Joins each prediction of a graph to the columns, classes and units of its target."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from oarlock.data.encoders.base import TargetInfo
from oarlock.errors import Error, suggest
from oarlock.graph.graph import Graph
from oarlock.graph.node import Node, layer_of
from oarlock.graph.predictions import Prediction, plain_outputs, predictions_of
from oarlock.model.preprocessing import target_infos
from oarlock.model.resolved import ResolvedConfig
from oarlock.proto import ColumnConfig
from oarlock.proto.trainer_config_pb2 import ErrorFit


class Head(NamedTuple):
    """A value to fetch, with what it takes to decode it into the user's own terms."""

    value: str
    kind: str  # as that of a Prediction
    name: str  # for the titles of its columns
    target_info: TargetInfo = TargetInfo()
    cost: Node | None = None  # the cost layer that scores it
    threshold: float | None = None  # the probability from which the answer is yes
    interval: float | None = None  # the share of the truths that its intervals are to hold
    errors: Sequence[ErrorFit] = ()  # of each column, if it has intervals


def predicts_next_token(resolved: ResolvedConfig) -> bool:
    """Whether it is a language model, of characters or of subwords."""
    data = resolved.config.data
    return data.HasField("text") or any(entry.type == "next_subwords" for entry in data.columns)


def heads_of(
    resolved: ResolvedConfig, layer: str | None = None, at_each_step: bool = False
) -> tuple[Graph, list[Head]]:
    """The graph to run, which has any decoders added, and its heads: with `layer`, only that.

    A language model predicts what comes after each line, unless `at_each_step`.
    """
    graph = resolved.graph
    if layer is not None:
        if layer not in graph.values:
            hint = suggest(layer, graph.values)
            raise Error(f"--layer is {layer!r}, which is not a layer. {hint}")
        return graph, [Head(layer, "layer", layer)]
    infos = target_infos(resolved.as_config)
    last_step_only = predicts_next_token(resolved) and not at_each_step
    graph, predictions = predictions_of(graph, last_step_only)
    if not predictions:
        return graph, _of_outputs(resolved)
    heads = [_head(resolved, graph, each, infos)._replace(cost=each.cost) for each in predictions]
    return graph, heads


def with_threshold(graph: Graph, heads: Sequence[Head], threshold: float) -> list[Head]:
    """The heads, of which those that say yes or no do so from this probability on."""

    def is_yes_or_no(head: Head) -> bool:
        shape = graph.values[head.value].shape
        return (head.kind == "flags" and len(shape) == 1) or (head.kind, shape) == ("classes", (2,))

    if not 0 <= threshold <= 1:
        raise Error(f"--threshold is {threshold:g}. Give a probability, from 0 to 1.")
    if not any(map(is_yes_or_no, heads)):
        raise Error("--threshold is for a model of two classes, or of a set of labels. Remove it.")
    return [each._replace(threshold=threshold) if is_yes_or_no(each) else each for each in heads]


def with_intervals(
    heads: Sequence[Head], fits: Mapping[str, Sequence[ErrorFit]], level: float
) -> list[Head]:
    """The heads, of which those that predict numbers give intervals too."""
    if not any(each.kind == "numbers" and each.value in fits for each in heads):
        raise Error("--interval is for the model's own prediction of a number. Remove it.")
    return [each._replace(interval=level, errors=fits.get(each.value, ())) for each in heads]


def _head(
    resolved: ResolvedConfig, graph: Graph, prediction: Prediction, infos: Mapping[str, TargetInfo]
) -> Head:
    value = prediction.value
    kind = prediction.kind
    target = prediction.target
    if target is None:
        return Head(value, kind, value)
    if kind != "numbers":
        info = infos.get(target, TargetInfo())
        return Head(value, kind, _name(info, target), info)
    node = graph.get_node(layer_of(value))
    head = _of_numbers(resolved, value, graph.values[value].size, target, infos.get(target))
    if prediction.cost is None and head.target_info.classes and node.activation == "softmax":
        head = head._replace(kind="classes")
    if prediction.shares_target:  # then the target's name would not tell them apart
        head = head._replace(name=value)
    return head


def _of_numbers(
    resolved: ResolvedConfig, value: str, size: int, target: str, info: TargetInfo | None
) -> Head:
    info = info or _of_inputs(resolved, target)
    if len(info.means) == 1 < size:  # such as several quantiles of one column
        info = info._replace(means=list(info.means) * size, spreads=list(info.spreads) * size)
    if not info.means and _comes_from_numbers(resolved, target):  # their units are lost
        return Head(value, "layer", value)
    return Head(value, "numbers", _name(info, target), info)


def _of_inputs(resolved: ResolvedConfig, layer: str) -> TargetInfo:
    """The units of a data layer that an autoencoder gives back, if it holds only scaled numbers."""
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
    entries = resolved.config.data.columns
    return any(entry.layer in data and entry.type == "number" for entry in entries)


def _name(info: TargetInfo, target: str) -> str:
    return info.columns[0] if info.columns else target


def _of_outputs(resolved: ResolvedConfig) -> list[Head]:
    """The heads of a model in which no cost shows what is predicted."""
    graph = resolved.graph
    outputs = plain_outputs(graph)
    only_for_costs = graph.data_for(graph.objective).keys() - graph.data_for(outputs).keys()
    targets = [entry for entry in resolved.config.data.columns if entry.layer in only_for_costs]
    return [_of_output(resolved, graph.get_node(name), targets) for name in outputs]


def _of_output(resolved: ResolvedConfig, node: Node, targets: Sequence[ColumnConfig]) -> Head:
    """The head of one output. `targets` feed the layers that only the costs need."""
    graph = resolved.graph
    name = node.name
    if node.spec.ids:
        return Head(name, "ids", name)
    if node.activation == "softmax":
        return Head(name, "classes", name, _classes(graph, node, targets))
    beside = {value for user in graph.users[name] for value in graph.get_node(user).inputs}
    for entry in targets:
        if entry.layer in beside and graph.values[entry.layer].size == node.spec.size:
            return _of_numbers(resolved, name, node.spec.size, entry.layer, None)
    # A cost that read scaled numbers leaves it open which units this has.
    is_scaled = any(fit.mean or fit.spread != 1 for entry in targets for fit in entry.fitted)
    return Head(name, "layer" if is_scaled else "numbers", name)


def _classes(graph: Graph, node: Node, targets: Sequence[ColumnConfig]) -> TargetInfo:
    """The classes of the one column of categories that has as many as this output."""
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
