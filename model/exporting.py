"""Exports a model to ONNX, and checks the result before it is written."""

from __future__ import annotations

import importlib.util
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from oarlock.data.forecast.layout import ForecastLayout
from oarlock.errors import Error
from oarlock.graph.graph import Graph
from oarlock.interop.onnx import OnnxOutput
from oarlock.model.heads import Head, heads_of
from oarlock.model.opening import open_any
from oarlock.model.outputs import protect_run
from oarlock.model.preprocessing import open_pipeline
from oarlock.proto.layer_names import Names
from oarlock.system.extras import import_extra
from oarlock.system.writing import claim_output, reporting, write_atomically

_log = logging.getLogger(__name__)


class ExportResult(NamedTuple):
    """An ONNX model that was written."""

    model: Any  # an onnx.ModelProto
    outputs: list[OnnxOutput]
    difference: float | None  # the largest between onnxruntime and Oarlock; None if unchecked


def export_model(model: str, output: Path) -> ExportResult:
    """Writes `model` to `output` as ONNX. It is checked first, if onnxruntime is installed."""
    if output.suffix.lower() != ".onnx":
        raise Error(
            f"{output}: the export is ONNX. End its name in .onnx, or add --quantize int8 for a "
            "smaller model file."
        )
    claim_output(output)
    import_extra("onnx", "onnx", "export")
    # These need that extra.
    from oarlock.interop.onnx.model import to_onnx
    from oarlock.model.export_check import check_export

    opened = open_any(model, models_first=True)
    resolved = opened.resolved
    weights = opened.required_weights(model)
    protect_run(resolved, output)
    graph, heads = heads_of(resolved, at_each_step=True)
    outputs = list(_outputs(graph, heads))
    data = resolved.config.data
    layout = (
        ForecastLayout(open_pipeline(resolved.as_config)) if data.HasField("forecast") else None
    )
    exported = to_onnx(graph, weights, data, outputs, layout)
    content = exported.SerializeToString()
    difference = None
    if importlib.util.find_spec("onnxruntime"):
        runtime = import_extra("onnxruntime", "onnx", "checking the export")
        difference = check_export(runtime, content, resolved, graph, weights, outputs, layout)
    else:
        _log.warning("it is not checked, since onnxruntime is not installed.")
    with reporting(output):
        write_atomically(output, content)
    return ExportResult(exported, outputs, difference)


def _outputs(graph: Graph, heads: Sequence[Head]) -> Iterator[OnnxOutput]:
    names = Names(graph.data)
    for head in heads:
        info = head.target_info
        about: dict[str, Any] = {"kind": head.kind, "layer": head.value}
        if info.columns:
            about["columns"] = list(info.columns)
        if info.classes:
            about["classes"] = list(info.classes)
        if info.decision_weights:
            about["decision_weights"] = list(info.decision_weights)
        yield OnnxOutput(names.fresh("prediction"), head.value, about, info.means, info.spreads)
