"""`mixed` and `concat2` as plain layers: one for each projection or operator, and a join."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from oarlock.proto.layer_names import Names
from oarlock.proto.model_config_pb2 import (
    LayerConfig,
    LayerInputConfig,
    ModelConfig,
    OperatorConfig,
)
from oarlock.proto.source import Placed, Source, replace_layers

_CONVOLUTIONS = {"conv": "exconv", "convt": "exconvt"}
_PROJECTIONS = (
    *("fc", "trans_fc", "table", "identity", "identity_offset", "dot_mul", "scaling", "context"),
    *_CONVOLUTIONS,
)
_KEPT = ("active_type", "drop_rate", "scale_at_test", "error_clipping_threshold")
_ALWAYS_FLAT = ("fc", "mixed", "embedding", "lstmemory", "gated_recurrent", "recurrent")


def lower_mixed(model: ModelConfig, source: Source) -> None:
    names = Names(layer.name for layer in model.layers)
    placed = list[Placed]()
    flat = {
        layer.name
        for layer in model.layers
        if (layer.type in _ALWAYS_FLAT and not _has_convolution(layer))
        or (layer.type == "data" and not layer.height)
    }
    for index, layer in enumerate(model.layers):
        origin = ("model", "layers", index)
        parts = [layer]
        if layer.type in ("mixed", "concat2"):
            problems = list(_unsupported(layer))
            for problem in problems:
                source.refuse(problem, repr(layer.name), origin)
            parts = [] if problems else _Lowering(layer, names, flat).layers()
        placed += [Placed(part, origin) for part in parts]
    if any(layer.type in ("mixed", "concat2") for layer in model.layers):
        replace_layers(model, source, placed)


def _has_convolution(layer: LayerConfig) -> bool:
    return any(each.proj_conf.type in _CONVOLUTIONS for each in layer.inputs)


def _unsupported(layer: LayerConfig) -> Iterator[str]:
    operands = {index for each in layer.operator_confs for index in each.input_indices}
    for position, each in enumerate(layer.inputs):
        if each.proj_conf.type not in _PROJECTIONS and position not in operands:
            yield f"the projection {each.proj_conf.type!r}"
    for operator in layer.operator_confs:
        inside = [index for index in operator.input_indices if 0 <= index < len(layer.inputs)]
        if operator.type != "dot_mul" or len(inside) != 2:
            yield f"the operator {operator.type!r}"
    if not layer.inputs:
        yield f"a {layer.type} with no input"


class _Lowering:
    def __init__(self, layer: LayerConfig, names: Names, flat: set[str]) -> None:
        self._layer = layer
        self._names = names
        self._flat = flat
        self._made: list[LayerConfig] = []

    def _add(self, kind: str, *inputs: str, weights: str = "", **fields: Any) -> str:
        layer = LayerConfig(
            name=self._names.fresh(f"{self._layer.name}.{kind}"), type=kind, **fields
        )
        for name in inputs:
            layer.inputs.add(input_layer_name=name, input_parameter_name=weights or None)
        self._made.append(layer)
        return layer.name

    def _row(self, name: str) -> str:
        return name if name in self._flat else self._add("flatten", name)

    def layers(self) -> list[LayerConfig]:
        layer = self._layer
        bias = self._layer.bias_parameter_name
        if layer.type == "mixed" and all(each.proj_conf.type == "fc" for each in layer.inputs):
            self._add("fc", size=layer.size, bias=bool(bias), bias_parameter_name=bias or None)
            for each in layer.inputs:
                self._made[0].inputs.add(
                    input_layer_name=each.input_layer_name,
                    input_parameter_name=each.input_parameter_name,
                )
        else:
            terms = [self._projection(e) for e in layer.inputs if e.HasField("proj_conf")]
            self._join(terms + list(map(self._operator, layer.operator_confs)))
        last = self._made[-1]
        last.name = layer.name
        for field, value in layer.ListFields():
            if field.name in _KEPT and value:
                setattr(last, field.name, value)
        return self._made

    def _join(self, terms: list[str]) -> None:
        layer = self._layer
        bias = self._layer.bias_parameter_name
        if layer.type == "concat2" and len(terms) > 1:
            terms = [self._add("concat", *terms)]
        images = [each.proj_conf for each in layer.inputs if each.proj_conf.type in _CONVOLUTIONS]
        is_shared = images and layer.bias_size not in (0, layer.size)  # one for each filter
        if bias and is_shared:
            shift = self._add("parameter", size=layer.bias_size, parameter_name=bias)
            total = self._add("addto", *terms) if len(terms) > 1 else terms[0]
            self._add("elementwise_add", total, shift)
        elif bias or len(terms) > 1 or not self._made:
            self._add("addto", *terms, bias_parameter_name=bias or None)
        if any(conf.conv_conf.img_size_y not in (0, conf.conv_conf.img_size) for conf in images):
            self._add("flatten", self._made[-1].name)  # what follows took it for a square

    def _projection(self, source: LayerInputConfig) -> str:
        conf = source.proj_conf
        x = source.input_layer_name
        weights = source.input_parameter_name
        size = conf.output_size or self._layer.size
        if conf.type in ("fc", "trans_fc"):
            turned = conf.type == "trans_fc" or None
            return self._add("fc", x, weights=weights, size=size, bias=False, transposed=turned)
        if conf.type == "table":
            return self._add("embedding", x, weights=weights, size=size)
        if conf.type == "context":
            window = {"context_start": conf.context_start, "context_length": conf.context_length}
            return self._add(
                "context", x, weights=weights, trainable_padding=conf.trainable_padding, **window
            )
        if conf.type in _CONVOLUTIONS:
            fields = {"num_filters": max(conf.num_filters, 0), "conv_conf": conf.conv_conf}
            return self._add(_CONVOLUTIONS[conf.type], x, weights=weights, bias=False, **fields)
        if conf.type == "identity":
            return x if _has_convolution(self._layer) else self._row(x)
        if conf.type == "identity_offset":
            start, stop = (min(each, 2**62) for each in (conf.offset, conf.offset + size))
            return self._add("slice", self._row(x), start=start, stop=stop)
        factors = self._add(
            "parameter", size=size if conf.type == "dot_mul" else 1, parameter_name=weights or None
        )
        return self._add("elementwise_mul", self._row(x), factors)

    def _operator(self, conf: OperatorConfig) -> str:
        a, b = (self._row(self._layer.inputs[i].input_layer_name) for i in conf.input_indices)
        product = self._add("elementwise_mul", a, b)
        if conf.dotmul_scale == 1:
            return product
        return self._add("slope_intercept", product, slope=conf.dotmul_scale)
