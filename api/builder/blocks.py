"""The ready blocks, as calls on values."""

from __future__ import annotations

from typing import Any

from oarlock.api.builder.values import BlockCall, Layer, Module, Value, require_values
from oarlock.errors import ConfigError
from oarlock.graph.wiring import with_inputs
from oarlock.proto import LayerConfig, ModelConfig, yaml_format
from oarlock.proto.blocks import expand
from oarlock.proto.mappings import fill
from oarlock.proto.ready_blocks import ready_block
from oarlock.proto.schema import suggest_field
from oarlock.proto.source import Source


class Block(Module):
    """A ready block with its fields, to be called on values. A second call shares parameters."""

    def __init__(self, type_name: str, /, **fields: Any) -> None:
        place = f"layer {fields.get('name') or type_name!r}"
        known = ["name", *ready_block(type_name).fields]
        for key in fields:
            if key not in known:
                hint = suggest_field(key, known)
                raise ConfigError(f"{place}: {type_name} takes no {key!r}. {hint}")
        self._use = LayerConfig(type=type_name)
        fill(self._use, fields, place)
        self._layers: dict[str, Layer] = {}

    def __call__(self, *inputs: Value) -> Value:
        """Applies each of its layers in turn, and returns the output of the last."""
        require_values(self._use.type, inputs)
        if not inputs:
            raise ConfigError(f"{self._use.type} needs an input, such as nn.data gives.")
        block = BlockCall(self._use.name, self._use.type)
        values = {f"{block.label} input {i}": value for i, value in enumerate(inputs)}
        model = ModelConfig(layers=[with_inputs(self._use, list(values))])
        model.layers[0].name = block.label
        expand(model, Source(f"nn.{self._use.type}"))
        output = inputs[0]
        for config in model.layers:
            fields = yaml_format.plain(config)
            sources = [values[name] for name in fields.pop("inputs")]
            if config.name not in self._layers:
                self._layers[config.name] = Layer(fields.pop("type"), **fields)
            output = values[config.name] = self._layers[config.name](*sources)
            output._call.block = block
        return output

    def __repr__(self) -> str:
        return f"Block({self._use.type!r})"
