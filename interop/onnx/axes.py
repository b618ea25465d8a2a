"""The layers that work along any axis of a row."""

from __future__ import annotations

from oarlock.interop.onnx.writer import FLOAT, Use, exports
from oarlock.layers.permute import Permute
from oarlock.layers.top_k import TopK


@exports(Permute)
def _permute(layer: Permute, use: Use) -> str:
    return use.g("Transpose", use.x[0], perm=layer.order)


@exports(TopK)
def _top_k(layer: TopK, use: Use) -> str:
    g = use.g
    last = layer.reads[0].shape[layer.axis - 1] - 1
    # ONNX takes the first of a tie, and the layer the last.
    backwards = g("Slice", use.x[0], [last], [-last - 2], [layer.axis], [-1])
    values, places = g.several(2, "TopK", backwards, [layer.k], axis=layer.axis)
    return values if layer.gives_values else g("Cast", g("Sub", last, places), to=FLOAT)
