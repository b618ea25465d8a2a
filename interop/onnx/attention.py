"""Attention, and its rotary positions."""

from __future__ import annotations

import math

import numpy as np

from oarlock.interop.onnx.writer import DOUBLE, FLOAT, LOWEST, Use, exports
from oarlock.kernels.reference.attention import rotary_angles
from oarlock.layers.sequences.attention import Attend, Rotate


@exports(Rotate)
def _rotate(layer: Rotate, use: Use) -> str:
    g = use.g
    steps = use.steps()
    size = layer.head_size
    width = layer.head_count * size
    # In float32, the angles of late steps would lose their last digits.
    rates = rotary_angles(np, np.ones(1), size, layer.base)
    angles = g("Mul", g("Cast", g("Unsqueeze", steps.times, [2, 3]), to=DOUBLE), rates)
    # onnxruntime has no cosine in float64.
    cos = g("Cast", g("Sin", g("Add", angles, np.float64(math.pi / 2))), to=FLOAT)
    sin = g("Cast", g("Sin", angles), to=FLOAT)
    heads, rest = g.several(2, "Split", use.x[0], [width, layer.output.size - width], axis=1)
    first, second = g.several(2, "Split", g.padded(heads, steps, [layer.head_count, size]), axis=3)
    turned = g(
        "Concat",
        g("Sub", g("Mul", first, cos), g("Mul", second, sin)),
        g("Add", g("Mul", second, cos), g("Mul", first, sin)),
        axis=3,
    )
    return g("Concat", g.rows(turned, [width]), rest, axis=1)


@exports(Attend)
def _attend(layer: Attend, use: Use) -> str:
    g = use.g
    heads = layer.heads
    queries = use.steps(0)
    keys = use.steps(-1)

    def by_head(position: int, columns: slice, count: int, order: list[int]) -> str:
        """From [N, T, key heads, heads that share each, size], with zeros for padding."""
        steps = use.steps(position)
        x = g("Slice", use.x[position], [columns.start], [columns.stop], [1])
        x = g.padded(x, steps, [heads.keys, count // heads.keys, heads.size])
        return g("Transpose", g.masked(x, steps, 3, 0.0), perm=order)

    q = by_head(0, heads.query_columns, heads.queries, [0, 2, 3, 1, 4])
    k = by_head(-1, heads.key_columns, heads.keys, [0, 2, 3, 4, 1])
    v = by_head(-1, heads.value_columns, heads.keys, [0, 2, 3, 1, 4])
    is_seen = g("Unsqueeze", keys.is_real, [1])
    if heads.causal:
        last_seen = g("Add", queries.times, g("Sub", keys.lengths, queries.lengths))
        is_seen = g("And", is_seen, g("LessOrEqual", keys.times, g("Unsqueeze", last_seen, [2])))
    is_seen = g("Unsqueeze", is_seen, [1, 2])
    scores = g("Where", is_seen, g("Div", g("MatMul", q, k), math.sqrt(heads.size)), LOWEST)
    weights = g("Softmax", scores, axis=4)
    if len(use.x) > 1:  # a query may see no key
        weights = g("Where", is_seen, weights, 0.0)
    y = g("Transpose", g("MatMul", weights, v), perm=[0, 3, 1, 2, 4])
    return g.rows(y, layer.output.shape)
