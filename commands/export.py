"""`oarlock export`."""

from __future__ import annotations

import importlib.util
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oarlock.commands.inputs import open_model
from oarlock.commands.text import table
from oarlock.errors import Error
from oarlock.graph.graph import Graph
from oarlock.model.heads import Head, heads_of
from oarlock.model.outputs import protect_run
from oarlock.proto.layer_names import Names
from oarlock.system.extras import import_extra
from oarlock.system.writing import claim_output, reporting, write_atomically

if TYPE_CHECKING:
    from oarlock.interop.onnx.model import Output

_log = logging.getLogger(__name__)


def _outputs(graph: Graph, heads: Sequence[Head]) -> Iterator[Output]:
    from oarlock.interop.onnx.model import Output

    names = Names(graph.data)
    for head in heads:
        meaning, about = head.target_info, dict[str, Any](kind=head.kind, layer=head.value)
        about |= {
            key: list(each)
            for key, each in (("columns", meaning.columns), ("classes", meaning.classes))
            if each
        }
        yield Output(names.fresh("prediction"), head.value, about, meaning.means, meaning.spreads)


def _listing(model: Any, outputs: Sequence[Output]) -> str:
    from onnx.helper import tensor_dtype_to_np_dtype

    def row(role: str, value: Any) -> tuple[str, str, str, str]:
        kind = value.type.tensor_type
        sizes = (str(each.dim_value or each.dim_param or "steps") for each in kind.shape.dim)
        return (
            role,
            value.name,
            str(tensor_dtype_to_np_dtype(kind.elem_type)),
            f"[{', '.join(sizes)}]",
        )

    rows = [row("input", each) for each in model.graph.input]
    rows += [row("output", each) for each in model.graph.output]
    origins = "".join(f"\n{each.name} is from the layer {each.value}." for each in outputs)
    return table(rows, "<<<<") + (f"\n{origins}" if len(outputs) > 1 else "")


def export_model(model: str, output: Path) -> None:
    if output.suffix.lower() != ".onnx":
        raise Error(f"{output}: the export is ONNX. End its name in .onnx.")
    claim_output(output)
    import_extra("onnx", "onnx", "export")
    from oarlock.interop.onnx.model import to_onnx
    from oarlock.model.export_check import check_export

    resolved, weights = open_model(model, ())
    protect_run(resolved, output)
    graph, heads = heads_of(resolved, None, at_each_step=True)
    outputs = list(_outputs(graph, heads))
    exported = to_onnx(graph, weights, resolved.config.data, outputs)
    content, verdict = exported.SerializeToString(), ""
    if importlib.util.find_spec("onnxruntime"):
        runtime = import_extra("onnxruntime", "onnx", "checking the export")
        difference = check_export(runtime, content, resolved, graph, weights, outputs)
        verdict = f" On made-up data, onnxruntime is within {difference:.1g} of Oarlock."
    else:
        _log.warning("it is not checked, since onnxruntime is not installed.")
    with reporting(output):
        write_atomically(output, content)
    print(f"{_listing(exported, outputs)}\n\nWrote {output}.{verdict}")
