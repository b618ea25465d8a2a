"""The exporters of ensembles and of embedded numbers."""

from __future__ import annotations

import numpy as np

from oarlock.interop.onnx.writer import Tensor, Use, exports
from oarlock.layers.tables.ensemble import Ensemble, MemberMean, MemberScale
from oarlock.layers.tables.number_embedding import NumberEmbedding


@exports(Ensemble)
def _ensemble(layer: Ensemble, use: Use) -> Tensor:
    g = use.g
    count = g("Shape", use.x[0], end=1)
    steps = g.steps(
        g("Concat", count, [layer.members], axis=0), g("Expand", [layer.members], count)
    )
    scaled = g("Mul", g("Unsqueeze", use.x[0], [1]), use.w[0])
    return Tensor(g.rows(scaled, layer.output.shape), steps)


@exports(MemberScale)
def _member_scale(layer: MemberScale, use: Use) -> str:
    g = use.g
    return g.rows(g("Mul", g.rows(use.x[0], use.w[0].shape), use.w[0]), layer.output.shape)


@exports(MemberMean)
def _member_mean(layer: MemberMean, use: Use) -> Tensor:
    by_sample = use.g.padded(use.x[0], use.steps(), layer.output.shape)
    return Tensor(use.g("ReduceMean", by_sample, axes=[1], keepdims=0))


@exports(NumberEmbedding)
def _number_embedding(layer: NumberEmbedding, use: Use) -> str:
    g = use.g
    slopes, rises = use.w
    bins = rises.shape[1]
    places = g("Unsqueeze", g("Transpose", g("Mul", use.x[0], float(bins))), [2])
    passed = g("Sub", g("Clip", g("Sub", places, np.arange(bins, dtype=np.float32)), 0.0, 1.0), 0.5)
    vectors = g("MatMul", passed, rises + 2 / bins * slopes[:, None])
    return g.rows(g("Transpose", vectors, perm=[1, 0, 2]), layer.output.shape)
