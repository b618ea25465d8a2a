"""Attention."""

from __future__ import annotations

import math

from oarlock.interop.onnx.writer import (
    LOWEST,
    Use,
    exports,
)
from oarlock.layers.sequences.attention import Attend


@exports(Attend)
def _attend(layer: Attend, use: Use) -> str:
    g = use.g
    steps = use.steps()
    depth = layer.output.size // layer.heads
    x = g.masked(g.padded(use.x[0], steps, [layer.reads[0].size]), steps, 1, 0.0)
    thirds = g.several(3, "Split", x, axis=2)
    q, k, v = (
        g("Transpose", g.padded(each, steps, [layer.heads, depth]), perm=order)
        for each, order in zip(thirds, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), strict=True)
    )
    is_seen = g("Unsqueeze", steps.is_real, [1, 2])
    if layer.causal:
        is_seen = g("And", is_seen, g("LessOrEqual", steps.times, g("Transpose", steps.times)))
    scores = g("Where", is_seen, g("Div", g("MatMul", q, k), math.sqrt(depth)), LOWEST)
    y = g("MatMul", g("Softmax", scores, axis=3), v)
    return g.rows(g("Transpose", y, perm=[0, 2, 1, 3]), layer.output.shape)
