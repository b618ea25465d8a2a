"""What a model predicts: the values to fetch, and how to say them in the user's own terms."""

from __future__ import annotations

import copy
from typing import NamedTuple

from oarlock.data.encoders.base import Meaning
from oarlock.errors import Error, suggest
from oarlock.graph.graph import Graph
from oarlock.graph.node import Node, layer_of
from oarlock.layers.cost import Cost
from oarlock.layers.ctc import Ctc
from oarlock.proto import ModelConfig
from oarlock.trainer.job import Job
from oarlock.trainer.preprocessing import meanings


class Head(NamedTuple):
    value: str
    # "classes", from probabilities; "margin", one score for two classes; "ids"; "flags"; "numbers";
    # or "layer", which is numbers as they are.
    kind: str
    name: str
    meaning: Meaning = Meaning()


def heads_of(job: Job, layer: str | None, at_each_step: bool = False) -> tuple[Graph, list[Head]]:
    """The graph has a decoder added wherever a cost needs one."""
    graph, known = job.graph, meanings(job.as_config)
    if layer is not None:
        if layer not in graph.values:
            raise Error(
                f"--layer is {layer!r}, which is not a layer. {suggest(layer, graph.values)}"
            )
        return graph, [Head(layer, "layer", layer)]
    model, heads = copy.deepcopy(graph.config), dict[str, Head]()
    for node in graph.needed_for(graph.objective):
        if isinstance(node.layer, Cost) and node.layer.predicts != "nothing":
            meaning = known.get(node.inputs[1], Meaning())
            name = meaning.columns[0] if meaning.columns else node.inputs[1]
            heads.setdefault(node.inputs[0], Head(*_of_cost(node, model), name, meaning))
    if job.config.data.HasField("text") and not at_each_step:  # what comes after each line
        heads = {
            name: head._replace(value=_added(model, "seqlastins", head.value))
            for name, head in heads.items()
        }
    for node in map(graph.get_node, () if heads else graph.outputs):
        source = graph.get_node(layer_of(node.inputs[0])) if node.is_cost else node
        kind = (
            "ids" if source.spec.ids else "classes" if source.activation == "softmax" else "numbers"
        )
        heads[source.name] = Head(source.name, kind, source.name)
    return Graph(model, graph.source) if len(model.layers) > len(
        graph.config.layers
    ) else graph, list(heads.values())


def _of_cost(node: Node, model: ModelConfig) -> tuple[str, str]:
    assert isinstance(node.layer, Cost)
    if isinstance(node.layer, Ctc):
        return _added(model, "ctc_decoding", node.inputs[0]), "ids"
    if node.layer.parameters:
        return _added(model, "crf_decoding", node.inputs[0], node.layer.parameters[0].name), "ids"
    if node.layer.predicts == "classes" and not node.layer.reads_probabilities:
        return node.inputs[0], "margin"
    return node.inputs[0], node.layer.predicts.replace("order", "numbers")


def _added(model: ModelConfig, kind: str, source: str, parameter: str | None = None) -> str:
    layer = model.layers.add(
        name=f"{kind} of {source} ({len(model.layers)})".replace(":", " "), type=kind
    )
    layer.inputs.add(input_layer_name=source, input_parameter_name=parameter)
    return layer.name
