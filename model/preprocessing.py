"""Joins the data section to the model: the role of each data layer, and the sizes."""

from __future__ import annotations

import copy
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from oarlock.data.encoders.base import Role, TargetInfo
from oarlock.data.encoders.subwords import token_texts, whole_tokenizer
from oarlock.data.forecast.layout import ForecastLayout
from oarlock.data.pipeline import Pipeline
from oarlock.data.running_text import read_text
from oarlock.data.splits.by_row import held_count
from oarlock.data.table import Table, Warnings
from oarlock.errors import Error, suggest
from oarlock.graph.predictions import BuiltCosts
from oarlock.graph.wiring import wire
from oarlock.layers.base import Layer
from oarlock.layers.costs.base import Cost
from oarlock.layers.costs.ctc import Ctc
from oarlock.layers.costs.regression import Poisson, SquareError
from oarlock.layers.registry import layer_type
from oarlock.proto import LayerConfig, ModelConfig
from oarlock.proto.config import Config
from oarlock.proto.source import FieldPath
from oarlock.proto.yaml_format import scalar_text
from oarlock.system.files import read_bytes
from oarlock.values.spec import Spec

_Use = tuple[type[Layer], int]  # a layer that reads a data layer, and at which of its inputs


def existing(config: Config, key: str) -> Path:
    """The path in data.train or data.test. If it is missing, the message points at the config."""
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


def _role(layer: LayerConfig, uses: Sequence[_Use], is_built_target: bool) -> Role:
    """What the layers that read a data layer need of its values."""
    costs = [(kind, position) for kind, position in uses if issubclass(kind, Cost) and position]
    predicted = {kind.predicts for kind, position in costs if position == 1}
    labelled = {kind.predicts for kind, position in costs if position == kind.input_counts[0] - 1}
    embedded = any((wanted := kind.expects([])) and wanted.ids for kind, at in uses if not at)
    return Role(
        is_target=is_built_target or (bool(uses) and len(costs) == len(uses)),
        as_ids=layer.ids or embedded or bool(predicted & {"classes", "own classes", "labels"}),
        as_given=len(costs) > 0 and predicted != {"numbers"},
        is_per_step=bool(predicted & {"classes", "own classes"}),
        is_sequence=layer.sequence,
        shape=tuple(layer.shape),
        is_scored=is_built_target or bool(costs),
        is_built_target=is_built_target,
        is_weight=any(position == kind.input_counts[0] for kind, position in costs),
        is_squared=any(issubclass(kind, SquareError) for kind, _ in costs),
        is_amount=any(issubclass(kind, Poisson) and position == 1 for kind, position in costs),
        is_probability=bool(labelled & {"flags", "order", "likeness"}),
        caffe_images=layer.caffe_images if layer.HasField("caffe_images") else None,
    )


def open_pipeline(config: Config, layers: Collection[str] | None = None) -> Pipeline:
    """The pipeline from the config's columns to its data layers, or only to `layers`."""
    model = _wired(config)
    uses = defaultdict[str, list[_Use]](list)
    for user in model.layers:
        kind = layer_type(user.type)
        further = kind.further_inputs(user) if issubclass(kind, Cost) else 0  # count as the first
        for position, source in enumerate(user.inputs):
            uses[source.input_layer_name].append((kind, max(position - further, 0)))
    built = BuiltCosts(model).targets()
    roles = {
        layer.name: _role(layer, uses[layer.name], layer.name in built)
        for layer in model.layers
        if layer.type == "data"
    }
    return Pipeline(config, roles, layers)


def target_infos(config: Config) -> dict[str, TargetInfo]:
    """The classes or the units of each target, by data layer, as far as they are fitted."""
    data = config.message.data
    if data.text.subwords:
        names = token_texts(whole_tokenizer(data), data.text.subwords)
        return {data.text.next_layer: TargetInfo(classes=names, separator="")}
    if data.HasField("text"):
        return {data.text.next_layer: TargetInfo(classes=["", *data.text.vocabulary])}
    encoders = open_pipeline(config).encoders if data.columns else []
    targets = (each for each in encoders if each.role.is_target and each.is_fitted)
    return {each.entry.layer: each.target_info() for each in targets}


def fit(config: Config, train_table: Table | None = None) -> None:
    """Fits what is not fitted yet, on `train_table`, or else on any data.train."""
    check_layers(config)
    data = config.message.data
    if not data.train and train_table is None:
        return
    if data.HasField("text") and not (data.text.vocabulary or data.text.subwords):
        source = existing(config, "train") if train_table is None else train_table
        whole = read_text(source, data.encoding, Warnings())
        training = whole[: len(whole) - held_count(data.validation, len(whole) - 1)]
        data.text.vocabulary = "".join(sorted(set(training)))
    elif data.columns and not (pipeline := open_pipeline(config)).is_fitted:
        pipeline.fit(existing(config, "train") if train_table is None else train_table)


def settle(config: Config, train_table: Table | None = None) -> None:
    """Fits what is not fitted yet, and gives the data layers and the last layers their sizes."""
    fit(config, train_table)
    specs = _specs(config)
    for index, layer in enumerate(_wired(config).layers):
        if layer.name in specs:
            _give_spec(config, index, layer.name, specs[layer.name])
    for layer, field, size in _head_sizes(config, specs):
        setattr(layer, field, getattr(layer, field) or size)


def clear_sizes(config: Config) -> None:
    """Undoes the sizes that `settle` gave, before the fits that they came from are replaced."""
    specs = _specs(config)
    for layer, field, size in _head_sizes(config, specs):
        if getattr(layer, field) == size:
            layer.ClearField(field)
    for layer in config.message.model.layers:
        if layer.name in specs and not specs[layer.name].pixels:
            layer.ClearField("size")
            if specs[layer.name].is_image:
                layer.ClearField("shape")


def check_layers(config: Config) -> None:
    """Refuses a data section that feeds anything but the model's data layers."""
    known = [layer.name for layer in _wired(config).layers if layer.type == "data"]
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


def _specs(config: Config) -> dict[str, Spec]:
    """What each data layer gets, as far as it is fitted."""
    data = config.message.data
    if not data.HasField("text"):
        specs = _column_specs(config)
        if not data.HasField("forecast"):
            return specs
        pipeline = open_pipeline(config)
        return (
            ForecastLayout(pipeline).specs() if all(e.is_fitted for e in pipeline.encoders) else {}
        )
    text = config.message.data.text
    spec = Spec((text.subwords or len(text.vocabulary) + 1,), ids=True, sequence=True)
    return {text.layer: spec, text.next_layer: spec} if text.vocabulary or text.subwords else {}


def _column_specs(config: Config) -> dict[str, Spec]:
    pipeline = open_pipeline(config)
    specs = dict[str, Spec]()
    for index, each in enumerate(pipeline.encoders):
        if each.is_fitted:
            with pipeline.reporting(index):
                spec = each.spec()
                layer = each.entry.layer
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
    layer.size = spec.size
    if spec.is_image:
        layer.shape[:] = spec.shape
    layer.ids = spec.ids
    if spec.sequence:
        layer.sequence = True


def _head_sizes(
    config: Config, specs: Mapping[str, Spec]
) -> Iterator[tuple[LayerConfig, str, int]]:
    """Each fc or convolution that is nearest to a prediction, its field, and the target's size."""
    wired = _wired(config).layers
    written = dict(zip((layer.name for layer in wired), config.message.model.layers, strict=True))
    inputs = {layer.name: [each.input_layer_name for each in layer.inputs] for layer in wired}
    for cost in wired:
        kind = layer_type(cost.type)
        label = "".join(inputs[cost.name][1:2])
        if not issubclass(kind, Cost) or kind.predicts in ("order", "likeness"):
            continue
        if label not in specs or kind.predicts == "own classes" or cost.type == "huber":
            continue
        wanted = Spec((specs[label].size + 1,)) if kind is Ctc else specs[label]  # a blank
        waiting = inputs[cost.name][:1]
        seen = set[str]()
        while waiting:
            name = waiting.pop()
            if name in seen or name not in written:
                continue
            seen.add(name)
            if written[name].type == "fc":
                yield written[name], "size", wanted.size
            elif written[name].type in ("exconv", "exconvt"):
                yield written[name], "num_filters", wanted.shape[0]
            else:
                waiting += inputs[name]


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
