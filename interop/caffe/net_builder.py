"""The native layers of a Caffe net, as they are put together."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from oarlock.errors import ConfigError, suggest
from oarlock.graph.node import build_node
from oarlock.interop.caffe import schema_pb2 as caffe
from oarlock.interop.caffe.blobs import prefix_of
from oarlock.interop.caffe.layer_syntax import NetStep, tidy
from oarlock.layers.base import Input, LayerError
from oarlock.proto import LayerConfig, ParameterConfig, TrainerConfig
from oarlock.proto.layer_names import Names
from oarlock.proto.source import FieldPath, Source
from oarlock.values.spec import Spec

_log = logging.getLogger(__name__)
Tops = Sequence[LayerConfig]
_COSTS = ("cross_entropy", "multi_binary_label_cross_entropy", "square_error")
_FILLERS: dict[tuple[str, int], dict[str, Any]] = {
    ("xavier", caffe.Filler.FAN_IN): {"initializer": "lecun", "initial_strategy": 1},
    ("xavier", caffe.Filler.AVERAGE): {"initializer": "xavier", "initial_strategy": 1},
    ("msra", caffe.Filler.FAN_IN): {"initializer": "he"},
    ("bilinear", caffe.Filler.FAN_IN): {"initializer": "bilinear"},
}


class NetBuilder:
    """Collects the native layers of a Caffe net, one step after another.

    Until `finish`, a layer's name is only a handle: a blob's name goes to its last writer.
    """

    def __init__(self, source: Source, config: TrainerConfig, steps: Sequence[NetStep]) -> None:
        self.source = source
        self.config = config
        self.steps = steps
        self.step = steps[0]
        self.blobs: dict[str, LayerConfig] = {}  # the layer that last wrote each
        self.unscaled: set[str] = set()  # the batch norms that no Scale has been merged into
        self._layers: list[tuple[LayerConfig, NetStep]] = []
        self._specs: dict[str, Spec] = {}
        self._readers: Counter[str] = Counter()
        self._shared: dict[str, str] = {}
        self._owners: dict[str, NetStep] = {}  # of the parameters, by the layer's name
        self._fed: dict[str, str] = {}  # the blob of each data layer, by its handle
        self._batches: dict[str, int] = {}  # the size of each layer's axis 0 in the prototxt
        self._stops: dict[tuple[FieldPath, int], LayerConfig] = {}  # by the step and the bottom
        self.spent: set[str] = set()  # the layers that are no outputs, even if nothing reads them

    @property
    def layer(self) -> caffe.Layer:
        return self.step.layer

    def refuse(self, what: str) -> None:
        """Records something of this step that cannot be imported. All are reported together."""
        self.source.refuse(what, repr(self.layer.name), self.step.path)

    def error(self, problem: str) -> ConfigError:
        return self.source.error(self.step.path, f"layer {self.layer.name!r}: {problem}")

    def warn(self, text: str) -> None:
        _log.warning("%s", self.error(text))

    def bottoms(self, count: int | None = 1) -> list[LayerConfig]:
        """The layers that this step reads. A `count` of None stands for one or more."""
        names = list(self.layer.bottom)
        if len(names) != (count or max(len(names), 1)):
            raise self.error(f"it has {len(names)} bottoms, and takes {count or 'one or more'}.")
        for name in names:
            if name not in self.blobs:
                raise self.error(
                    f"nothing has made its bottom {name!r}. {suggest(name, self.blobs)}"
                )
        passes = list(self.layer.propagate_down) or [True] * len(names)
        if len(passes) != len(names):
            raise self.error(
                f"it has {len(names)} bottoms, and {len(passes)} values of propagate_down. Give "
                "one for each, or none."
            )
        return [
            self.blobs[name] if passes[position] else self._stopped(position)
            for position, name in enumerate(names)
        ]

    def _stopped(self, position: int) -> LayerConfig:
        """A bottom of this step, through which no gradient goes back."""
        x = self.blobs[self.layer.bottom[position]]
        if x.type == "data":  # it has none, and a cost must read a label itself
            return x
        key = self.step.path, position
        if key not in self._stops:
            self._stops[key] = self.add("stop_gradient", x)
        return self._stops[key]

    def first_reader(self, blob: str) -> caffe.Layer | None:
        return next((each.layer for each in self.steps if blob in each.layer.bottom), None)

    def shape(self, layer: LayerConfig) -> tuple[int, ...]:
        """A layer's shape; empty after a refusal, or a mistake that the graph will report."""
        return self._specs[layer.name].shape if layer.name in self._specs else ()

    def batch_size(self, layer: LayerConfig) -> int:
        """The size that the prototxt gives a layer's axis 0, or 1 if it gives none."""
        return self._batches.get(layer.name) or 1

    def axis(self, given: int, x: LayerConfig) -> int:
        """An axis of a blob, counted from 0, the batch. It is 1 where the shape cannot tell."""
        count = len(self.shape(x)) + 1
        if count == 1:
            return int(given != 0)
        if not -count <= given < count:
            raise self.error(
                f"its axis is {given}, and its bottom has {count} axes. Give 0 to {count - 1}."
            )
        return given % count

    def row_axis(self, given: int, x: LayerConfig) -> int:
        """The same, for a step that would mix the samples along axis 0. That is refused."""
        if not (axis := self.axis(given, x)):
            self.refuse(f"{self.layer.type} along axis {given}")
        return axis or 1

    def is_overwritten(self, layer: LayerConfig) -> bool:
        """Whether this step works in place on it, and nothing else has seen it."""
        is_in_place = self.layer.top[:1] == self.layer.bottom[:1]
        is_alone = sum(each is layer for each in self.blobs.values()) == 1
        return is_in_place and is_alone and not self._readers[layer.name]

    def add(self, kind: str, *inputs: LayerConfig, **fields: Any) -> LayerConfig:
        """Appends a native layer for this step."""
        layer = LayerConfig(name=str(len(self._layers)), type=kind, **fields)
        for each in inputs:
            layer.inputs.add(input_layer_name=each.name)
            self._readers[each.name] += 1
        self._layers.append((layer, self.step))
        if inputs:
            self._batches[layer.name] = self.batch_size(inputs[0])
        try:
            read = [Input(each.name, self._specs[each.name]) for each in inputs]
            self._specs[layer.name] = build_node(0, layer, read).spec
        except (KeyError, LayerError):
            pass
        return layer

    def add_data(self, blob: str, batch_size: int, **fields: Any) -> LayerConfig:
        layer = self.add("data", **fields)
        self._batches[layer.name] = batch_size
        self._fed[layer.name] = blob
        return layer

    def own(self, key: str) -> str:
        """The name of this step's parameter `key`."""
        prefix = prefix_of(self.layer.name)
        if self._owners.setdefault(prefix, self.step) is not self.step:
            self._owners[prefix] = self.step  # so that it is refused once
            self.refuse("two layers with weights under one name")
        return f"_{prefix}.{key}"

    def statistic(self, position: int) -> str:
        """The name of a batch norm's mean or variance, which an earlier layer may share."""
        name = self.own(("w1", "w2")[position])
        shared = self.layer.param[position].name if position < len(self.layer.param) else ""
        return self._shared.setdefault(shared, name) if shared else name

    def parameter(self, position: int, filler: caffe.Filler | None = None) -> str:
        """The name of the step's weights or of its bias, with an entry for any settings."""
        spec = self.layer.param[position] if position < len(self.layer.param) else caffe.Param()
        if spec.name in self._shared:
            return self._shared[spec.name]
        name = self.own(("w0", "wbias")[position])
        if spec.name:
            self._shared[spec.name] = name
        entry = ParameterConfig(**self._start(filler))
        optimizer = self.config.optimizer
        if not spec.lr_mult:
            entry.is_static = True
        elif spec.lr_mult != 1:
            entry.learning_rate = tidy(spec.lr_mult)
        for key in ("decay_rate", "decay_rate_l1"):
            if spec.decay_mult != 1 and (
                getattr(optimizer, key) or (key == "decay_rate" and not spec.decay_mult)
            ):
                setattr(entry, key, getattr(optimizer, key) * tidy(spec.decay_mult))
        if entry.ListFields():
            entry.name = name
            self.config.model.parameters.append(entry)
        return name

    def _start(self, filler: caffe.Filler | None) -> dict[str, Any]:
        """A filler as initializer fields. With no filler, ours is used, and not Caffe's zeros."""
        if filler is None or not filler.ListFields():
            return {}
        if filler.type == "constant":
            return {"initializer": "constant", "initial_mean": tidy(filler.value)}
        if filler.type == "gaussian" and filler.sparse < 0:
            return {"initial_mean": tidy(filler.mean), "initial_std": tidy(filler.std)}
        if filler.type == "uniform":
            low = tidy(filler.min)
            high = tidy(filler.max)
            return {
                "initial_strategy": 1,
                "initial_mean": (low + high) / 2,
                "initial_std": (high - low) / 2,
            }
        if (filler.type, filler.variance_norm) not in _FILLERS:
            self.warn(f"without weights, it will not start as its {filler.type} filler says.")
        return _FILLERS.get((filler.type, filler.variance_norm), {})

    def _drop_unread_data(self) -> None:
        """Drops spent inputs, and labels that only an Accuracy read. They would need feeding."""
        unread = {
            layer.name
            for layer, step in self._layers
            if layer.name in self._fed
            and not self._readers[layer.name]
            and (
                layer.name in self.spent
                or (self._fed[layer.name] in step.layer.top[1:] and step.layer.type != "Input")
            )
        }
        self._layers = [each for each in self._layers if each[0].name not in unread]
        self.blobs = {blob: each for blob, each in self.blobs.items() if each.name not in unread}

    def _is_auxiliary(self, layer: LayerConfig, step: NetStep) -> bool:
        """Whether it is a loss, and a heavier one has the same label."""

        def weight(each: NetStep) -> float:
            return next(iter(each.layer.loss_weight), 1)

        return (
            layer.type in _COSTS
            and not self._readers[layer.name]
            and any(
                other.type in _COSTS
                and other.inputs[1] == layer.inputs[1]
                and weight(its) > weight(step)
                for other, its in self._layers
            )
        )

    def finish(self) -> dict[str, str]:
        """Names the layers. Returns the blobs that no layer is named for, each with its layer."""
        self._drop_unread_data()
        # The first cost gives the prediction and the accuracy, and GoogLeNet's main one is last.
        self._layers = sorted(self._layers, key=lambda each: self._is_auxiliary(*each))
        blob_names = {layer.name: blob for blob, layer in reversed(self.blobs.items())} | self._fed
        names = Names(map(prefix_of, blob_names.values()))
        final: dict[str, str] = {}
        for layer, step in self._layers:
            if layer.name in blob_names:
                final[layer.name] = names.claim(prefix_of(blob_names[layer.name]), layer.type)
            else:
                final[layer.name] = names.fresh(f"{prefix_of(step.layer.name)}.{layer.type}")
        aliases = {
            blob: final[each.name] for blob, each in self.blobs.items() if final[each.name] != blob
        }
        unread = [name for name in final if not self._readers[name]]
        if self.spent.intersection(unread):
            outputs = (final[name] for name in unread if name not in self.spent)
            self.config.model.output_layer_names.extend(outputs)
        lines: dict[FieldPath, int] = {}
        for index, (layer, step) in enumerate(self._layers):
            layer.name = final[layer.name]
            for each in layer.inputs:
                each.input_layer_name = final[each.input_layer_name]
            _drop_default_names(layer)
            self.config.model.layers.append(layer)
            if step.path in self.source.lines:
                lines["model", "layers", index] = self.source.lines[step.path]
        self.source.lines = lines
        return aliases


def _drop_default_names(layer: LayerConfig) -> None:
    fields: Mapping[str, str] = {
        "bias_parameter_name": "wbias",
        "mean_parameter_name": "w1",
        "variance_parameter_name": "w2",
    }
    for key, ending in fields.items():
        if getattr(layer, key) == f"_{layer.name}.{ending}":
            layer.ClearField(key)
    if layer.inputs and layer.inputs[0].input_parameter_name == f"_{layer.name}.w0":
        layer.inputs[0].ClearField("input_parameter_name")
