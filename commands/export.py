"""`oarlock export`."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from oarlock.commands.inputs import open_kernels
from oarlock.commands.result_text import table
from oarlock.errors import Error
from oarlock.model.exporting import export_model
from oarlock.report.score_text import score
from oarlock.trainer.int8_export import Int8Export, export_int8


def export(
    model: str,
    data: Path | None,
    output: Path,
    quantize: str | None,
    read_overrides: Mapping[str, Any],
    device: str,
    threads: int | None,
) -> None:
    if quantize:
        kernels = functools.partial(open_kernels, device, threads)
        _print_int8(export_int8(model, output, data, read_overrides, kernels), output)
    elif data:
        raise Error("DATA is for scoring an int8 model. Remove it, or add --quantize int8.")
    else:
        _export_onnx(model, output)


def _print_int8(result: Int8Export, output: Path) -> None:
    rows: list[tuple[str, ...]] = [("", "float32", "int8")]
    rows.append(("weights", *(f"{each / 1e6:,.2f} MB" for each in result.weight_bytes)))
    for key, (before, after) in result.scores.items():
        if key != "samples":
            rows.append((key, score(key, before), score(key, after)))
    print(table(rows, "<>>"))
    advice = "" if result.scores else " To see what it does to the score, add a file of data."
    print(f"\nWrote {output}.{advice}")


def _export_onnx(model: str, output: Path) -> None:
    exported, outputs, difference = export_model(model, output)
    rows = [_row("input", each) for each in exported.graph.input]
    rows += [_row("output", each) for each in exported.graph.output]
    print(table(rows, "<<<<"))
    if len(outputs) > 1:
        print()
        for each in outputs:
            print(f"{each.name} is from the layer {each.value}.")
    verdict = ""
    if difference is not None:
        verdict = f" On made-up data, onnxruntime is within {difference:.1g} of Oarlock."
    print(f"\nWrote {output}.{verdict}")


def _row(role: str, value: Any) -> tuple[str, str, str, str]:
    """The role, name, type and shape of an input or an output of an ONNX graph."""
    from onnx.helper import tensor_dtype_to_np_dtype  # an extra

    tensor = value.type.tensor_type
    dtype = tensor_dtype_to_np_dtype(tensor.elem_type)
    sizes = (str(each.dim_value or each.dim_param or "steps") for each in tensor.shape.dim)
    return role, value.name, str(dtype), f"[{', '.join(sizes)}]"
