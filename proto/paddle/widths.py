"""The sizes that PaddlePaddle v1 took from each batch, and that a graph needs beforehand.

They are found from the layers that read a value.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

from oarlock.proto.model_config_pb2 import LayerConfig, ModelConfig
from oarlock.proto.paddle.groups import whole_sequence

CLASS_COSTS = ("multi-class-cross-entropy", "multi_class_cross_entropy_with_selfnorm")
VALUE_COSTS = ("square_error", "smooth_l1", "multi_binary_label_cross_entropy")


def settle_widths(model: ModelConfig) -> dict[str, int]:
    """Writes out those sizes, and returns the width of each layer's output."""
    layers = {layer.name: layer for layer in model.layers}
    for layer in model.layers:
        if layer.type == "trans":
            _undo_transpose(layer, layers)
    for name in [name for name, layer in layers.items() if layer.type == "each_step"]:
        layers[name] = layers.get(whole_sequence(model, name), layers[name])  # as it has no size
    counts: dict[str, int] = {}  # the fewest ids that a data layer's readers allow
    readers = defaultdict[str, list[LayerConfig]](list)
    for layer in model.layers:
        for name in _inputs(layer):
            readers[name].append(layer)
        if (ids := layers.get(_counted_ids(layer))) and ids.type == "data":
            count = layer.num_classes or len(layer.inputs) - 1
            ids.size = counts[ids.name] = min(count, counts.get(ids.name, count))
    selecting = defaultdict[str, list[LayerConfig]](list)  # by their selections
    for layer in model.layers:
        own = readers[layer.name]
        if layer.type == "trans" and all(each.type == "resize" for each in own):
            layer.ClearField("size")  # so that any batch will do
        elif layer.type == "trans":
            layer.size = _compared_width(layer, own, layers) or layer.size
        elif layer.type == "selective_fc" and layer.inputs:
            selecting[_inputs(layer)[-1]].append(layer)
    for alike in selecting.values():
        found = (e.num_selected or _compared_width(e, readers[e.name], layers) for e in alike)
        if count := next(filter(None, found), 0):
            for layer in alike:
                layer.num_selected = layer.num_selected or count
    return {name: layer.num_selected or layer.size for name, layer in layers.items()}


def _inputs(layer: LayerConfig) -> list[str]:
    return [each.input_layer_name for each in layer.inputs]


def _undo_transpose(layer: LayerConfig, layers: Mapping[str, LayerConfig]) -> None:
    """Makes a trans of a trans read the original, whose width is known."""
    first = layers.get("".join(_inputs(layer)))
    if first and first.type == "trans" and (original := layers.get("".join(_inputs(first)))):
        layer.type = "resize"
        layer.size = original.size
        layer.inputs[0].input_layer_name = original.name


def _compared_width(
    layer: LayerConfig, readers: Iterable[LayerConfig], layers: Mapping[str, LayerConfig]
) -> int:
    """The size of what a cost compares the layer with; 0 if none shows it."""
    for cost in readers:
        pair = _inputs(cost)[:2]
        others = [layers[name] for name in pair if name != layer.name and name in layers]
        if len(others) == 1 and others[0].type not in ("trans", "selective_fc"):
            size = others[0].size
            if cost.type in VALUE_COSTS or (cost.type in CLASS_COSTS and size > 1):
                return size  # many configs give any label the size 1
    return 0


def _counted_ids(layer: LayerConfig) -> str:
    """The input whose ids a layer counts itself, whatever size that says it has; or ""."""
    inputs = _inputs(layer)
    if layer.type in ("hsigmoid", "nce") and layer.num_classes and inputs[1:]:
        return inputs[-2 if layer.has_row_weights else -1]
    return inputs[0] if layer.type == "multiplex" and inputs[1:] else ""
