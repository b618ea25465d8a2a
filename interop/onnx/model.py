"""A whole ONNX model: its inputs, its operations, its outputs and its metadata."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, helper

from oarlock.data.encoders.quantiles import described_entries
from oarlock.data.forecast.history import MEMORY
from oarlock.data.forecast.layout import ForecastLayout
from oarlock.errors import Error
from oarlock.graph.graph import Graph
from oarlock.graph.lowering import lower_plainly
from oarlock.graph.operation import Key, Operation, key_of
from oarlock.interop.onnx import (  # noqa: F401
    OnnxOutput,
    attention,
    axes,
    columns,
    dense,
    formulas,
    images,
    positions,
    recurrent_cells,
    sequences,
    tables,
)
from oarlock.interop.onnx.forecast import RawWindows
from oarlock.interop.onnx.writer import (
    DOUBLE,
    EXPORTERS,
    FLOAT,
    INT64,
    Tensor,
    UnableError,
    Use,
    Writer,
)
from oarlock.kernels.types import Array
from oarlock.proto import ColumnConfig, DataConfig
from oarlock.proto.yaml_format import plain
from oarlock.system.version import __version__

OPSET = 17
_IR_VERSION = 8
_LARGEST = 2**31 - 1  # bytes in one protobuf message


def numeric_entries(data: DataConfig, layer: str) -> list[ColumnConfig]:
    return [e for e in data.columns if e.layer == layer and e.type in columns.NUMERIC]


class _Export:
    """One export, as its operations are added."""

    def __init__(
        self,
        graph: Graph,
        weights: Mapping[str, Array],
        data: DataConfig,
        outputs: Sequence[OnnxOutput],
        layout: ForecastLayout | None,
    ) -> None:
        self._graph = graph
        self._weights = weights
        self._data = data
        self.g = Writer([*graph.data, *(each.name for each in outputs)])
        self.inputs: list[Any] = []
        self._layout = layout
        self._windows = RawWindows(self.g, layout, self.inputs) if layout else None
        self._fed: dict[str, Tensor] = {}
        self._tensors: dict[Key, Tensor] = {}
        self._shapes: dict[Key, tuple[int, ...]] = {}

    def _input(self, name: str) -> Tensor:
        """What a data layer is fed, from the raw inputs."""
        if self._windows:
            return Tensor(self._windows.fed(name))
        if name not in self._fed:
            self._fed[name] = self._quantiles(name) or self._own_input(name)
        return self._fed[name]

    def _quantiles(self, name: str) -> Tensor | None:
        """A layer of quantiles has no input of its own: it reads that of their numbers."""
        own = [each for each in self._data.columns if each.layer == name]
        if not any(each.type == "quantiles" for each in own):
            return None
        if len(own) > 1:
            raise UnableError("its quantiles need a data layer of their own")
        source = described_entries(own[0], self._data)[0].layer
        self._input(source)
        entries = numeric_entries(self._data, source)
        return Tensor(columns.quantile_places(self.g, source, own[0], entries))

    def _own_input(self, name: str) -> Tensor:
        g = self.g
        spec = self._graph.data[name]
        entries = numeric_entries(self._data, name)
        shape = list(spec.grid if spec.ids else spec.shape)
        kind = INT64 if spec.ids else FLOAT
        x = name
        steps = None
        if entries and not spec.ids:
            shape = [sum(columns.raw_width(entry, spec.sequence) for entry in entries)]
            kind = helper.np_dtype_to_tensor_dtype(np.dtype(columns.raw_type(entries)))
        free = ["batch", f"{name}.steps"] if spec.sequence else ["batch"]
        self.inputs.append(helper.make_tensor_value_info(name, kind, [*free, *shape]))
        if spec.sequence:
            self.inputs.append(helper.make_tensor_value_info(f"{name}.lengths", INT64, ["batch"]))
            steps = g.steps(g("Shape", name, end=2), f"{name}.lengths")
            x = g.rows(g.masked(name, steps, len(shape), 0) if spec.ids else name, shape)
        if entries and spec.ids:
            return Tensor(g("Add", x, 1), steps)  # an unknown category is -1 there, and 0 here
        if entries:
            x = g.rows(columns.preprocessed(g, x, entries, spec.sequence), spec.shape)
        return Tensor(x, steps)

    def _read(self, key: Key, shape: tuple[int, ...]) -> str:
        if key not in self._tensors:
            raise UnableError(f"ONNX does not give the {key.stage.rpartition(':')[2]} of each step")
        tensor = self._tensors[key]
        is_as_wanted = self._shapes[key] == shape or tensor.projection is not None
        return tensor.name if is_as_wanted else self.g.rows(tensor.name, shape)

    def add(self, op: Operation) -> None:
        self.g.owner = op.owner
        spec = self._graph.data[op.owner] if op.is_data else op.layer.output
        self._shapes[op.output] = spec.grid if spec.ids else spec.shape
        self._tensors[op.output] = Tensor("")  # so that a fault here is the only one reported
        if op.is_data:
            self._tensors[op.output] = self._input(op.owner)
            return
        if type(op.layer) not in EXPORTERS:
            raise UnableError("it has no counterpart in ONNX")
        if op.layer.reads_nested:
            raise UnableError("it works on sub-sequences")
        reads = zip(op.inputs, op.layer.reads, strict=True)
        x = [self._read(key, each.grid if each.ids else each.shape) for key, each in reads]
        tensors = [self._tensors[key] for key in op.inputs]
        if not all(each.name for each in tensors):
            return
        use = Use(self.g, x, tensors, [self._weights[each.name] for each in op.layer.parameters])
        steps = next((each.steps for each in tensors if each.steps), None)
        if op.output.stage.startswith("part gates"):  # ONNX's recurrences do this themselves
            self._tensors[op.output] = Tensor(x[0], steps, use.w[0])
        else:
            y = EXPORTERS[type(op.layer)](op.layer, use)
            self._tensors[op.output] = y if isinstance(y, Tensor) else Tensor(y, steps)

    def output(self, output: OnnxOutput) -> Any:
        g = self.g
        key = key_of(output.value)
        spec = self._graph.values[output.value]
        shape = spec.grid if spec.ids else spec.shape
        y = self._read(key, shape)
        steps = self._tensors[key].steps
        if self._windows and self._layout:
            g.nodes.append(helper.make_node("Identity", [self._windows.restored(y)], [output.name]))
            sizes: list[str | int] = ["batch", self._layout.horizon, self._layout.targets]
            return helper.make_tensor_value_info(output.name, DOUBLE, sizes)
        if output.means:
            y = g("Mul", y, np.reshape(output.spreads, shape).astype(np.float32))
            y = g("Add", y, np.reshape(output.means, shape).astype(np.float32))
        if steps:
            y = g.masked(g.padded(y, steps, shape), steps, len(shape), -1 if spec.ids else 0.0)
        g.nodes.append(helper.make_node("Identity", [y], [output.name]))
        free = ["batch", None] if steps else ["batch"]
        return helper.make_tensor_value_info(
            output.name, INT64 if spec.ids else FLOAT, [*free, *shape]
        )


def _metadata(graph: Graph, data: DataConfig, outputs: Sequence[OnnxOutput]) -> dict[str, str]:
    inputs = {
        name: [columns.described(entry) for entry in data.columns if entry.layer == name]
        for name in graph.data_for(each.value for each in outputs)
    }
    for entry in (each for each in data.columns if each.type == "quantiles"):
        inputs.pop(entry.layer, None)
    for name, described in inputs.items():
        if (config := graph.get_node(name).config).HasField("caffe_images"):
            described.append({"type": "image", "caffe_images": plain(config.caffe_images)})
    if data.text.layer in inputs:
        inputs[data.text.layer] = [
            {"type": "text", "characters": True, "vocabulary": [None, *data.text.vocabulary]}
        ]
    about = {"inputs": inputs, "outputs": {each.name: each.about for each in outputs}}
    if data.HasField("forecast"):
        about["forecast"] = plain(data.forecast)
    texts = {key: json.dumps(value, ensure_ascii=False) for key, value in about.items()}
    texts |= {each.name: each.text for each in data.assets if each.name != MEMORY}
    return {f"oarlock.{key}": text for key, text in texts.items()}


def to_onnx(
    graph: Graph,
    weights: Mapping[str, Array],
    data: DataConfig,
    outputs: Sequence[OnnxOutput],
    layout: ForecastLayout | None = None,
) -> ModelProto:
    """The ONNX model that computes `outputs` from raw inputs. `layout` is that of a forecast.

    An error lists every layer that cannot be exported.
    """
    if 4 * sum(each.size for each in graph.parameters.values()) > _LARGEST:
        raise Error(f"{graph.source.name}: an ONNX file holds at most 2 GB, and it is larger.")
    weights = {name: np.ascontiguousarray(each, np.float32) for name, each in weights.items()}
    export = _Export(graph, weights, data, outputs, layout)
    problems: dict[str, str] = {}
    ends = []
    for op in lower_plainly(graph, [each.value for each in outputs]):
        try:
            export.add(op)
        except UnableError as error:
            problems.setdefault(op.owner, str(error))
    for each in () if problems else outputs:
        try:
            ends.append(export.output(each))
        except UnableError as error:
            problems[key_of(each.value).layer] = str(error)
    if problems:
        lines = (
            f"\n  layer {n!r} ({graph.get_node(n).config.type}): {why}"
            for n, why in problems.items()
        )
        raise Error(f"{graph.source.name}: it cannot be exported:{''.join(lines)}")
    whole = helper.make_graph(export.g.nodes, "oarlock", export.inputs, ends, export.g.constants)
    model = helper.make_model(
        whole,
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=_IR_VERSION,
        producer_name="oarlock",
        producer_version=__version__,
    )
    helper.set_model_props(model, _metadata(graph, data, outputs))
    return model
