"""The layers that give positions."""

from __future__ import annotations

import numpy as np

from oarlock.interop.onnx.writer import (
    FLOAT,
    Use,
    exports,
)
from oarlock.layers.sequences.positions import PositionEmbedding, PositionEncoding


@exports(PositionEncoding)
def _position_encoding(layer: PositionEncoding, use: Use) -> str:
    g = use.g
    shape = layer.output.shape
    half = shape[-1] // 2
    is_in_rows = len(shape) == 2
    times = g.constant([list(range(shape[0]))]) if is_in_rows else use.steps().times
    exponents = np.arange(half) / (half - 1) if half > 1 else np.ones(1)
    angles = g(
        "Div",
        g("Unsqueeze", g("Cast", times, to=FLOAT), [2]),
        (10000**exponents).astype(np.float32),
    )
    encoding = g("Mul", g("Concat", g("Sin", angles), g("Cos", angles), axis=2), float(layer.beta))
    x = use.x[0] if is_in_rows else g.padded(use.x[0], use.steps(), shape)
    return g.rows(g("Add", g("Mul", x, float(layer.alpha)), encoding), shape)


@exports(PositionEmbedding)
def _position_embedding(layer: PositionEmbedding, use: Use) -> str:
    g = use.g
    if layer.steps_in_row:
        return g("Add", use.x[0], use.w[0][: layer.steps_in_row])
    steps = use.steps()
    # The padding may go past max_length. A real step there is out of Gather's range.
    times = g.rows(g("Where", steps.is_real, steps.times, 0), [])
    return g("Add", use.x[0], g("Gather", use.w[0], times))
