"""From a graph to the Python that builds it."""

from __future__ import annotations

import json
import keyword
import math
import re
from collections.abc import Mapping
from typing import Any

from oarlock.api.builder.keywords import keywords_of
from oarlock.graph.graph import Graph
from oarlock.layers.base import Layer
from oarlock.layers.custom import Custom
from oarlock.proto import LayerConfig
from oarlock.proto.layer_names import Names
from oarlock.proto.yaml_format import plain

_WIDTH = 100


def _literal(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_literal, value)) + "]"
    if isinstance(value, str) and value.isprintable():
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return repr(value)


def _call(target: str, function: str, inputs: list[str], fields: Mapping[str, Any]) -> str:
    arguments = [*inputs, *(f"{key}={_literal(value)}" for key, value in fields.items())]
    line = f"{target} = nn.{function}({', '.join(arguments)})"
    if len(line) <= _WIDTH:
        return line
    return f"{target} = nn.{function}(\n" + "".join(f"    {each},\n" for each in arguments) + ")"


def _fields(config: LayerConfig, layer: Layer) -> dict[str, Any]:
    """A layer's config as keywords, with the fields of a conf standing alone where they can."""
    written = dict(plain(config))
    known = keywords_of(type(layer))
    fields: dict[str, Any] = {}
    entries: list[dict[str, Any]] = [
        {} if isinstance(each, str) else each for each in written.pop("inputs", [])
    ]
    if any(entries):
        written["inputs"] = [
            {key: value for key, value in each.items() if key != "input_layer_name"}
            for each in entries
        ]
    if isinstance(layer, Custom) and config.options:
        written["options"] = layer.option_values
    del written["type"]
    for key, value in written.items():
        is_conf = isinstance(value, Mapping) and value
        stands_alone = is_conf and all(known.get(inner) == (key, inner) for inner in value)
        fields |= value if stands_alone else {key: value}
    return fields


def code_of(graph: Graph) -> str:
    """Python that builds this graph, with fresh weights, as `network`."""
    names = Names(())
    variables: dict[str, str] = {}
    for reserved in ("nn", "network", "float", *keyword.kwlist):
        names.fresh(reserved)

    def value(name: str) -> str:
        layer, _, extra = name.partition(":")
        return f"{variables[layer]}[{_literal(extra)}]" if extra else variables[layer]

    lines = ["from oarlock import nn", ""]
    for node in graph.nodes():
        stem = re.sub(r"\W+", "_", node.name, flags=re.ASCII).strip("_")
        own = variables[node.name] = names.fresh(stem if stem[:1].isalpha() else f"layer_{stem}")
        config = graph.config.layers[node.index]
        inputs = list(map(value, node.inputs))
        if config.type.isidentifier():
            lines.append(_call(own, config.type, inputs, _fields(config, node.layer)))
        else:
            layer = _call(own, "Layer", [_literal(config.type)], _fields(config, node.layer))
            lines.append(f"{layer}({', '.join(inputs)})")
    read = {name for node in graph.nodes() for name in node.sources}
    ends = [variables[node.name] for node in graph.nodes() if node.name not in read]
    rest = {key: each for key, each in plain(graph.config).items() if key not in ("layers", "type")}
    return "\n".join([*lines, _call("network", "build", ends, rest), ""])
