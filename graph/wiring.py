"""Which layer reads which: default names and inputs, and an order to run them in."""

from __future__ import annotations

import copy
import graphlib
import heapq
from collections.abc import Sequence

from oarlock.errors import ConfigError, suggest
from oarlock.graph.node import layer_of
from oarlock.layers.base import LayerError
from oarlock.layers.registry import layer_type
from oarlock.proto import LayerConfig, ModelConfig
from oarlock.proto.blocks import MOST_LAYERS
from oarlock.proto.layer_names import layer_names
from oarlock.proto.source import Source


def layer_error(source: Source, model: ModelConfig, index: int, error: LayerError) -> ConfigError:
    """A layer's error, with its name and its place in the config."""
    name = model.layers[index].name
    label = f"layer {name!r}" if name else f"layer {index + 1}"
    return source.error(("model", "layers", index, *error.field), f"{label}: {error}")


def wire(model: ModelConfig, source: Source) -> list[int]:
    """Writes every name and input into `model`, and returns the layers' order, by index."""
    if not model.layers:
        raise source.error(("model",), "the model has no layers. List them under model.layers.")
    if len(model.layers) > MOST_LAYERS:
        problem = f"the model has {len(model.layers):,} layers, and the limit is {MOST_LAYERS:,}."
        raise source.error(("model",), problem)
    names = layer_names(model.layers)
    indexes: dict[str, int] = {}
    index = 0
    try:
        for index, layer in enumerate(model.layers):
            layer_type(layer.type, source.blocks)  # first, or a typo would become a name
            layer.name = names[index]
            if ":" in layer.name:
                raise LayerError("a name cannot have a colon in it. Rename the layer.", "name")
            if (first := indexes.setdefault(layer.name, index)) != index:
                place = source.where(("model", "layers", first))
                raise LayerError(
                    f"layer {first + 1} ({place}) has this name too. Rename one.", "name"
                )
        for index, layer in enumerate(model.layers):
            _connect(layer, model.layers[index - 1].name if index else None, indexes)
    except LayerError as error:
        raise layer_error(source, model, index, error) from None
    return _order(model, indexes, source)


def with_inputs(written: LayerConfig, inputs: Sequence[str]) -> LayerConfig:
    """A copy of a layer's config whose first inputs are these."""
    config = copy.deepcopy(written)
    while len(config.inputs) < len(inputs):
        config.inputs.add()
    for source, name in zip(config.inputs, inputs, strict=False):
        source.input_layer_name = name
    return config


def require_input_count(layer: LayerConfig) -> None:
    kind = layer_type(layer.type)
    fewest, most = kind.input_counts
    if not fewest <= len(layer.inputs) <= most:
        span = f"{fewest} to {most}" if fewest < most else str(most or "no")
        wanted = "one input" if most == 1 else f"{span} inputs"
        raise LayerError(
            f"{layer.type} takes {wanted}, not {len(layer.inputs)}. Write it as in {kind.example}.",
            "inputs",
        )


def _connect(layer: LayerConfig, before: str | None, indexes: dict[str, int]) -> None:
    if layer_type(layer.type).input_counts[0] == 1 and not layer.inputs:
        layer.inputs.add()
    require_input_count(layer)
    for position, source in enumerate(layer.inputs):
        if not source.input_layer_name:
            if before is None:
                raise LayerError("it has nothing to read. Put a data layer before it.", "inputs")
            source.input_layer_name = before
        if (name := layer_of(source.input_layer_name)) not in indexes:
            hint = suggest(name, (other for other in indexes if other != layer.name))
            raise LayerError(f"its input {name!r} is not a layer. {hint}", "inputs", position)


def _order(model: ModelConfig, indexes: dict[str, int], source: Source) -> list[int]:
    """The listed order, as far as the inputs allow."""
    sorter = graphlib.TopologicalSorter(
        {
            index: [indexes[layer_of(each.input_layer_name)] for each in layer.inputs]
            for index, layer in enumerate(model.layers)
        }
    )
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        route = " -> ".join(model.layers[index].name for index in cycle)
        problem = f"the layers form a cycle, {route}. Change one of their inputs."
        raise layer_error(source, model, min(cycle), LayerError(problem, "inputs")) from None
    order: list[int] = []
    ready: list[int] = []
    while sorter.is_active():
        for index in sorter.get_ready():
            heapq.heappush(ready, index)
        order.append(heapq.heappop(ready))
        sorter.done(order[-1])
    return order
