"""Joins the data section to the model: the role of each data layer, and the sizes."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Collection, Mapping
from pathlib import Path

from oarlock.data.encoders.base import Meaning, Role
from oarlock.data.notes import Notes
from oarlock.data.pipeline import Pipeline
from oarlock.data.splits import held_count
from oarlock.data.text import read_text
from oarlock.errors import Error, suggest
from oarlock.files import read_bytes
from oarlock.graph.wiring import wire
from oarlock.layers.cost import Cost
from oarlock.layers.ctc import Ctc
from oarlock.layers.registry import layer_type
from oarlock.proto import LayerConfig, ModelConfig
from oarlock.proto.config import Config
from oarlock.proto.source import FieldPath
from oarlock.proto.yaml_format import scalar_text
from oarlock.spec import Spec


def existing(config: Config, key: str) -> Path:
    """data.train or data.test. If it is missing, the message points at the config."""
    path = Path(getattr(config.message.data, key))
    try:
        if not path.exists():
            read_bytes(path, limit=0)
    except (Error, OSError) as error:
        raise config.source.error(("data", key), str(error)) from None
    return path


def _wired(config: Config) -> ModelConfig:
    model = copy.deepcopy(config.message.model)
    wire(model, config.source)
    return model


def _role(layer: LayerConfig, model: ModelConfig) -> Role:
    uses = [
        (layer_type(user.type), position)
        for user in model.layers
        for position, source in enumerate(user.inputs)
        if source.input_layer_name == layer.name
    ]
    costs = [(kind, position) for kind, position in uses if issubclass(kind, Cost) and position]
    judged = {kind.predicts for kind, position in costs if position == 1}
    embedded = any((wanted := kind.expects([])) and wanted.ids for kind, _ in uses)
    return Role(
        is_target=bool(uses) and len(costs) == len(uses),
        as_ids=layer.ids or embedded or bool(judged & {"classes", "labels"}),
        as_given=len(costs) > 0 and judged != {"numbers"},
        is_per_step="classes" in judged,
        is_sequence=layer.sequence,
        shape=tuple(layer.shape),
    )


def open_pipeline(config: Config, layers: Collection[str] | None = None) -> Pipeline:
    model = _wired(config)
    roles = {layer.name: _role(layer, model) for layer in model.layers if layer.type == "data"}
    return Pipeline(config, roles, layers)


def meanings(config: Config) -> dict[str, Meaning]:
    """Of each data layer that a file's columns feed."""
    data = config.message.data
    if data.HasField("text"):
        return {data.text.next_layer: Meaning(classes=["", *data.text.vocabulary])}
    encoders = open_pipeline(config).encoders if data.columns else []
    targets = (each for each in encoders if each.role.is_target and each.is_fitted)
    return {each.entry.layer: each.meaning() for each in targets}


def settle(config: Config) -> None:
    """Fits what is not fitted yet, and gives the data layers and the last layers their sizes."""
    model, data = _wired(config), config.message.data
    _check_layers(config, [layer.name for layer in model.layers if layer.type == "data"])
    specs = _text_specs(config) if data.HasField("text") else _column_specs(config)
    written = dict(
        zip((layer.name for layer in model.layers), config.message.model.layers, strict=True)
    )
    for index, layer in enumerate(model.layers):
        if layer.name in specs:
            _give_spec(config, index, layer.name, specs[layer.name])
        elif issubclass(kind := layer_type(layer.type), Cost) and len(layer.inputs) > 1:
            scores, label = (source.input_layer_name for source in layer.inputs[:2])
            if label in specs and kind.predicts != "order" and layer.type != "huber":
                wanted = Spec((specs[label].size + 1,)) if kind is Ctc else specs[label]  # a blank
                _size_head(scores, wanted, model, written)


def _check_layers(config: Config, known: list[str]) -> None:
    data = config.message.data
    fed: dict[FieldPath, str] = {
        ("data", "columns", i, "layer"): entry.layer for i, entry in enumerate(data.columns)
    }
    if data.HasField("text"):
        if data.columns or not data.text.steps or data.text.layer == data.text.next_layer:
            problem = "`text` needs two layers, steps of 1 or more, and no `columns`."
            raise config.source.error(("data", "text"), problem)
        fed |= {("data", "text", key): getattr(data.text, key) for key in ("layer", "next_layer")}
        if not (
            data.text.next_layer
            or any(issubclass(layer_type(e.type), Cost) for e in config.message.model.layers)
        ):
            del fed["data", "text", "next_layer"]  # it was cut off with the cost
    for path, name in fed.items():
        if name not in known:
            problem = f"{path[-1]} is {name!r}, which is not a data layer."
            raise config.source.error(path, f"{problem} {suggest(name, known)}")


def _text_specs(config: Config) -> dict[str, Spec]:
    data, text = config.message.data, config.message.data.text
    if data.train and not text.vocabulary:
        whole = read_text(existing(config, "train"), data.encoding, Notes())
        text.vocabulary = "".join(
            sorted(set(whole[: len(whole) - held_count(data.validation, len(whole) - 1)]))
        )
    spec = Spec((len(text.vocabulary) + 1,), ids=True, sequence=True)
    return {text.layer: spec, text.next_layer: spec} if text.vocabulary else {}


def _column_specs(config: Config) -> dict[str, Spec]:
    pipeline, specs = open_pipeline(config), dict[str, Spec]()
    if config.message.data.train and not pipeline.is_fitted:
        pipeline.fit(existing(config, "train"))
        pipeline = open_pipeline(config)  # the entries may be others now, from the cache
    for index, each in enumerate(pipeline.encoders):
        if each.is_fitted:
            with pipeline.reporting(index):
                spec, layer = each.spec(), each.entry.layer
            if layer in specs:
                if each.role.is_target or any(
                    own != Spec((own.size,)) for own in (spec, specs[layer])
                ):
                    problem = f"only inputs that are plain numbers can share the layer {layer!r}."
                    raise config.source.error(
                        ("data", "columns", index, "layer"), f"{problem} Give this entry its own."
                    )
                spec = Spec((specs[layer].size + spec.size,))
            specs[layer] = spec
    return specs


def _give_spec(config: Config, index: int, name: str, spec: Spec) -> None:
    layer = config.message.model.layers[index]
    if spec.pixels:
        layer.pixels = layer.pixels or not layer.HasField("pixels")
        return
    if layer.size not in (0, spec.size):
        raise config.source.error(
            ("model", "layers", index, "size"),
            f"layer {name!r}: size is {layer.size}, but its data needs {spec.size}. Leave the size "
            "out.",
        )
    layer.size, layer.ids = spec.size, spec.ids
    if spec.sequence:
        layer.sequence = True


def _size_head(name: str, label: Spec, model: ModelConfig, written: dict[str, LayerConfig]) -> None:
    """Sizes the nearest fc or convolution that leads to a prediction, if it has no size."""
    inputs = {
        layer.name: [each.input_layer_name for each in layer.inputs] for layer in model.layers
    }
    waiting = [name]
    while waiting:
        layer = written.get(name := waiting.pop())
        if layer and layer.type == "fc":
            layer.size = layer.size or label.size
        elif layer and layer.type in ("exconv", "exconvt"):
            layer.num_filters = layer.num_filters or label.shape[0]
        else:
            waiting += inputs.pop(name, [])


def rename_labels(config: Config, label_map: Mapping[str, str]) -> None:
    """Adds to the label_map of each target that has classes."""
    if label_map:
        encoders = open_pipeline(config).encoders
        entries = [e.entry for e in encoders if e.role.is_target and "label_map" in e.fields]
        if not entries:
            raise Error(
                "--label-map is for a target that is a column of classes, and this model has none."
            )
        for entry, (old, new) in itertools.product(entries, label_map.items()):
            entry.label_map.add(name=old, value=scalar_text(new))
