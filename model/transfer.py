"""Moves a model's weights to where they belong once its columns, words or classes have changed.

Along some axes of a parameter, each place stands for a feature of the data: a column, a category,
a word or a class. The features that both models have keep their weights, and new ones are drawn.
"""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oarlock.data.encoders.text import Bucket
from oarlock.data.forecast.layout import PAST
from oarlock.graph.graph import Graph
from oarlock.graph.node import Node
from oarlock.graph.predictions import output_layers
from oarlock.kernels.types import Array
from oarlock.layers.sequences.recurrent import Recurrent
from oarlock.model.preprocessing import open_pipeline, target_infos
from oarlock.model.requantiling import requantiled
from oarlock.model.resolved import ResolvedConfig
from oarlock.proto.config import Config
from oarlock.runtime.initializers import initial_value

Features = Sequence[Hashable]
_Axis = tuple[str, int, Features]  # a parameter, one of its axes, and what its places stand for
_Places = tuple[list[int], list[int]]  # of the shared features, in the old array and in the new
_UNKNOWN_AXIS = -1  # the parameter depends on the features, in a way that cannot be followed
_MOST_NEW_WORDS = 0.1  # a share of the vocabulary
# The layers that keep the features apart, and the axis of their parameters that runs over them.
_BY_FEATURE = {
    "batch_norm": 0,
    "layer_norm": 0,
    "number_embedding": 0,
    "ensemble": 1,
    "member_scale": 1,
}


class Transferred(NamedTuple):
    """The weights of a model, after they were rearranged for other features."""

    arrays: dict[str, Array]
    redrawn: list[str]  # the parameters of which nothing could be kept


def _of_data(config: Config) -> dict[str, list[Hashable]]:
    """The features that each data layer is fed."""
    data = config.message.data
    features = defaultdict[str, list[Hashable]](list)
    if data.text.vocabulary:
        return {
            name: [None, *data.text.vocabulary] for name in (data.text.layer, data.text.next_layer)
        }
    for each in open_pipeline(config).encoders:
        if each.is_fitted:
            features[each.entry.layer] += each.features()
    if data.HasField("forecast"):  # the layer past has these for each of its steps
        steps = range(data.forecast.past_window or data.forecast.window, 0, -1)
        features[PAST] = [(step, each) for step in steps for each in features[PAST]]
    return {layer: own for layer, own in features.items() if own}


def _read_by(node: Node, position: int, features: Features) -> Iterator[_Axis]:
    """The axes of a layer's parameters that run over the features of one of its inputs."""
    config = node.config
    parameters = node.layer.parameters
    if config.type in ("fc", "embedding", "embedding_bag"):
        yield parameters[position].name, int(config.transposed), features
    elif config.type == "sequence_conv":
        window = [(step, each) for step in range(config.context_length) for each in features]
        yield parameters[0].name, 0, window
    elif isinstance(node.layer, Recurrent) and node.layer.projects and position == 0:
        first = parameters[0].name
        yield from ((each.name, 0, features) for each in parameters if each.name.startswith(first))
    elif config.type in _BY_FEATURE:
        yield from ((each.name, _BY_FEATURE[config.type], features) for each in parameters)
    else:
        yield from ((each.name, _UNKNOWN_AXIS, features) for each in parameters)


def _input_axes(graph: Graph, fed: Mapping[str, Features]) -> Iterator[_Axis]:
    """Follows the features from the data layers to the first weights that mix them."""
    features = dict(fed)
    for node in graph.nodes():
        known = {i: features[name] for i, name in enumerate(node.inputs) if name in features}
        if not known or node.is_cost:
            continue
        for position, own in known.items():
            yield from _read_by(node, position, own)
        if node.config.type == "concat":
            features[node.name] = [
                (position, each)
                for position, name in enumerate(node.inputs)
                for each in known.get(position, range(graph.values[name].size))
            ]
        elif node.config.type == "number_embedding":
            width = node.config.vector_size
            features[node.name] = [(each, place) for each in known[0] for place in range(width)]
        elif not node.layer.parameters or node.config.type in _BY_FEATURE:
            same_size = [own for own in known.values() if len(own) == node.spec.size]
            if same_size:
                features[node.name] = same_size[0]


def _output_axes(graph: Graph, fed: Mapping[str, Features]) -> Iterator[_Axis]:
    """The axes that run over the classes or the numbers that are predicted."""
    for head in output_layers(graph):
        if head.label is None or head.label.name not in fed:
            continue
        features = fed[head.label.name]
        if head.after[0].config.type == "ctc":
            features = [*features, ("blank",)]
        for node in (*head.layers, *head.after):
            is_last_axis = node.config.type in ("exconvt", "crf") or (
                node.config.type == "fc" and not node.config.transposed
            )
            for each in node.layer.parameters:
                axis = int(is_last_axis and len(each.shape) > 1)
                fits = each.shape[axis] == len(features)
                yield each.name, axis if fits else _UNKNOWN_AXIS, features
                if node.config.type == "crf":
                    yield each.name, 0, [("start",), ("end",), *features]


def _axes(config: Config, graph: Graph) -> dict[str, dict[int, Features]]:
    """The features along each axis that has any, by parameter."""
    fed = _of_data(config)
    axes = defaultdict[str, dict[int, Features]](dict)
    for name, axis, features in (*_input_axes(graph, fed), *_output_axes(graph, fed)):
        axes[name][axis] = features
    return axes


def _places(old: Features, new: Features) -> _Places:
    """Where the features that both have are, in the one and in the other."""
    known = {feature: place for place, feature in enumerate(old)}
    shared = [place for place, feature in enumerate(new) if feature in known]
    words = [feature for feature in new if not isinstance(feature, Bucket)]
    # The pairs of many new words would fall into buckets that mean something else.
    if sum(word not in known for word in words) > _MOST_NEW_WORDS * len(words):
        shared = [place for place in shared if not isinstance(new[place], Bucket)]
    return [known[new[place]] for place in shared], shared


def _class_parameters(resolved: ResolvedConfig) -> set[str]:
    """The parameters whose size is set by a target's classes."""
    classes = {layer for layer, each in target_infos(resolved.as_config).items() if each.classes}
    heads = (
        head for head in output_layers(resolved.graph) if head.label and head.label.name in classes
    )
    nodes = (node for head in heads for node in (*head.layers, *head.after))
    return {each.name for node in nodes for each in node.layer.parameters}


def _agree_elsewhere(old: Array, new: Array, changed: Collection[int]) -> bool:
    others = (axis for axis in range(new.ndim) if axis not in changed)
    return old.ndim == new.ndim and all(old.shape[axis] == new.shape[axis] for axis in others)


def _require_no_new_class(
    resolved: ResolvedConfig, name: str, new: Array, changed: Mapping[int, _Places]
) -> None:
    if any(len(kept) < new.shape[axis] for axis, (_, kept) in changed.items()):
        node = resolved.graph.get_node(resolved.graph.parameters[name].layer)
        problem = f"it is frozen, so it cannot learn what is new in this data. Unfreeze {name!r}."
        raise resolved.graph.error(node, problem)


def transfer(arrays: Mapping[str, Array], stored: Config, resolved: ResolvedConfig) -> Transferred:
    """The weights of the model `stored`, rearranged for the features of `resolved`.

    A parameter that differs in any other way is left as it is.
    """
    before = _axes(stored, Graph(stored.message.model, stored.source))
    result = Transferred(dict(arrays), [])
    of_classes = _class_parameters(resolved)
    for name, axes in _axes(resolved.as_config, resolved.graph).items():
        changed = {
            axis: _places(before[name][axis], features)
            for axis, features in axes.items()
            if before[name].get(axis, features) != features
        }
        if not changed or name not in arrays:
            continue
        old = arrays[name]
        rng = np.random.default_rng([resolved.config.training.seed, zlib.crc32(name.encode())])
        new = initial_value(resolved.graph.parameters[name], rng).astype(old.dtype)
        if _UNKNOWN_AXIS not in changed and not _agree_elsewhere(old, new, changed):
            continue
        if name in of_classes and resolved.graph.parameters[name].config.is_static:
            _require_no_new_class(resolved, name, new, changed)
        is_shared = all(source for source, _ in changed.values())
        if not is_shared and old.shape == new.shape and name not in of_classes:
            continue  # the same columns under other names
        if is_shared and _UNKNOWN_AXIS not in changed:
            whole = [(range(size), range(size)) for size in new.shape]
            sources, targets = zip(
                *(changed.get(i, own) for i, own in enumerate(whole)), strict=True
            )
            new[np.ix_(*targets)] = old[np.ix_(*sources)]
        else:
            result.redrawn.append(name)
        result.arrays[name] = new
    result.arrays.update(list(requantiled(result.arrays, stored.message.data, resolved)))
    return result
