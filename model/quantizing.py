"""Turns a model's large weights into int8."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from oarlock.errors import Error
from oarlock.graph.parameter_settings import ParameterSettings
from oarlock.kernels.types import Array
from oarlock.kernels.weights import BLOCK, Quantized, Weight, WeightUse
from oarlock.model.heads import heads_of
from oarlock.model.massive_inputs import input_peaks
from oarlock.model.resolved import ResolvedConfig
from oarlock.runtime.fixed_weights import FixedWeights, is_quantized

_SMALLEST = 4096  # values; rounding fewer would save next to nothing
_HIGHEST_PEAK = 20  # ordinary inputs stay under 10, and massive ones reach hundreds


def quantized(resolved: ResolvedConfig, weights: Mapping[str, Array]) -> FixedWeights:
    """The same weights, with the large matrices, tables and filters in int8."""
    if is_quantized(weights):
        raise Error("this model is quantized to int8 already.")
    graph, heads = heads_of(resolved, at_each_step=True)
    peaks = input_peaks(graph, weights, [head.value for head in heads])
    found: dict[str, Weight] = {}
    for name, settings in resolved.graph.parameters.items():
        weight = np.asarray(weights[name], np.float32).reshape(settings.spec.shape)
        axis = None if peaks.get(name, 1) > _HIGHEST_PEAK else _channel_axis(settings)
        if axis is not None and not np.isfinite(weight).all():
            raise Error(f"parameter {name!r} has a NaN or an infinity, which int8 cannot hold.")
        found[name] = weight if axis is None else Quantized.of(weight, axis)
    return FixedWeights(found)


def _channel_axis(settings: ParameterSettings) -> int | None:
    """The axis along which a parameter gets its scales; None if it stays in float32."""
    if WeightUse.ANY in settings.uses or settings.size < _SMALLEST:
        return None
    axis = int(settings.uses == {WeightUse.MATRIX})
    depth = settings.size // settings.spec.shape[axis]
    return axis if depth >= BLOCK // 2 else None
