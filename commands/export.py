"""`oarlock export`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from oarlock.commands.result_text import table
from oarlock.model.exporting import export_model


def export(model: str, output: Path) -> None:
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
