"""One layer of a graph: its config, checked and turned into a Layer."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import Message

from oarlock.layers.activation import activation_of
from oarlock.layers.base import Input, Layer, LayerError, ParameterSpec
from oarlock.layers.costs.base import Cost
from oarlock.layers.data import Data
from oarlock.layers.dropout import Dropout
from oarlock.layers.error_clipping import error_clipping_of
from oarlock.layers.images.geometry import MOST_VALUES
from oarlock.layers.registry import layer_type
from oarlock.proto import LayerConfig, LayerInputConfig
from oarlock.proto.schema import field_docs
from oarlock.proto.source import FieldPath
from oarlock.values.spec import Spec

# The confs that a layer can give on behalf of its inputs.
_SHORTHANDS = [
    field.name
    for field in LayerConfig.DESCRIPTOR.fields
    if field.name in LayerInputConfig.DESCRIPTOR.fields_by_name
]


def layer_of(value: str) -> str:
    """The layer that makes a value, which is named `layer` or `layer:extra`."""
    return value.partition(":")[0]


@dataclass(frozen=True)
class Node:
    """A layer of a graph: its config, the Layer built from that, and the steps that follow it."""

    index: int  # in the config
    config: LayerConfig
    layer: Layer
    finishing: tuple[Layer, ...]  # its activation, dropout and error clipping, if it has them

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def inputs(self) -> list[str]:
        return [source.input_layer_name for source in self.config.inputs]

    @property
    def sources(self) -> list[str]:
        """The layers that its inputs come from."""
        return [layer_of(name) for name in self.inputs]

    @property
    def spec(self) -> Spec:
        return self.layer.output

    @property
    def values(self) -> dict[str, Spec]:
        """The output and any extra ones, by the names that read or fetch them."""
        extras = {f"{self.name}:{extra}": spec for extra, spec in self.layer.extras.items()}
        return {self.name: self.spec} | extras

    @property
    def activation(self) -> str | None:
        """The name of the activation that follows the layer, if there is one."""
        if self.layer.applies_activation or self.config.active_type in ("", "linear"):
            return None
        return self.config.active_type

    @property
    def parameter_prefix(self) -> str:
        return self.config.parameter_prefix or self.name

    def parameter(self, role: str) -> ParameterSpec | None:
        """The layer's "bias", or its "weight": the first of its other parameters."""
        prefix = self.parameter_prefix
        biases = self.config.bias_parameter_name, f"_{prefix}.wbias", f"_{prefix}.bias"
        own = (spec for spec in self.layer.parameters if not spec.is_statistic)
        return next((spec for spec in own if (spec.name in biases) == (role == "bias")), None)

    @property
    def is_data(self) -> bool:
        return isinstance(self.layer, Data)

    @property
    def is_cost(self) -> bool:
        return isinstance(self.layer, Cost)

    @property
    def target_position(self) -> int:
        """Which of a cost's inputs is its target."""
        return 1 + (self.layer.further_inputs(self.config) if isinstance(self.layer, Cost) else 0)


def build_node(
    index: int, written: LayerConfig, inputs: Sequence[Input], expected: Spec | None = None
) -> Node:
    """The node of a config. `expected` is what the first reader of a data layer wants of it."""
    kind = layer_type(written.type)
    _refuse_unread_fields(written, kind)
    config = _without_shorthands(written)
    config.name = written.parameter_prefix or written.name  # a layer names its parameters by it
    layer = Data(config, inputs, expected) if kind is Data else kind(config, inputs)
    config.name = written.name
    _check_sizes(config, layer)
    finishing = [None if kind.applies_activation else activation_of(config, layer.output)]
    if config.drop_rate and kind is not Dropout:
        if layer.output.ids or isinstance(layer, Cost):
            raise LayerError("ids and costs cannot be dropped. Remove drop_rate.", "drop_rate")
        finishing.append(Dropout(config, [Input(config.name, layer.output)]))
    finishing.append(error_clipping_of(config, layer))
    return Node(index, config, layer, tuple(filter(None, finishing)))


def _without_shorthands(written: LayerConfig) -> LayerConfig:
    config = LayerConfig()
    config.CopyFrom(written)
    for name in _SHORTHANDS:
        if written.HasField(name):
            for source, own in zip(config.inputs, written.inputs, strict=True):
                getattr(source, name).CopyFrom(getattr(written, name))
                getattr(source, name).MergeFrom(getattr(own, name))
    return config


def _changed_fields(message: Message) -> Iterator[Any]:
    """The fields that are set to something other than their default."""
    for field, value in message.ListFields():
        if value != field.default_value and (field.name, value) != ("active_type", "linear"):
            yield field


def unread_fields(config: LayerConfig, kind: type[Layer]) -> Iterator[FieldPath]:
    """The paths of the fields that are set, and that this type of layer would ignore."""
    read = {
        "name",
        "type",
        "group",
        "parameter_prefix",
        "inputs",
        "inputs.input_layer_name",
        "error_clipping_threshold",
        *Dropout.fields,
        *kind.fields,
    }
    if config.active_type == "leaky_relu":
        read.add("negative_slope")
    yield from ((field.name,) for field in _changed_fields(config) if field.name not in read)
    for position, source in enumerate(config.inputs):
        for field in _changed_fields(source):
            if f"inputs.{field.name}" not in read:
                yield "inputs", position, field.name


def _refuse_unread_fields(config: LayerConfig, kind: type[Layer]) -> None:
    for path in unread_fields(config, kind):
        if path[-1] in field_docs((LayerInputConfig if path[1:] else LayerConfig).DESCRIPTOR):
            problem = f"{config.type} has no use for {path[-1]}"
        else:
            problem = f"this version does not support {path[-1]}"
        raise LayerError(
            f"{problem}. Remove it; `oarlock layers {kind.type_names[0]}` lists the fields.", *path
        )


def _check_sizes(config: LayerConfig, layer: Layer) -> None:
    spec = layer.output
    sizes = {"size": layer.declared_size or spec.size}
    if spec.is_image:
        sizes |= {"height": spec.shape[1], "width": spec.shape[2]}
    for key, actual in sizes.items():
        if (given := getattr(config, key)) not in (0, actual):
            raise LayerError(
                f"{key} is {given}, but the output is {spec}. Set it to {actual} or leave it out.",
                key,
            )
    counts = {"one row of its output": spec.size}
    counts |= {repr(each.name): math.prod(each.shape) for each in layer.parameters}
    for what, count in counts.items():
        if count > MOST_VALUES:
            raise LayerError(
                f"{what} would hold {count:,} values, and the limit is {MOST_VALUES:,}. "
                "Make the layer or its input smaller."
            )
