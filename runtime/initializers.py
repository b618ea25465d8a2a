"""The values that a parameter starts from."""

from __future__ import annotations

import math

import numpy as np

from oarlock.graph.parameter_settings import ParameterSettings
from oarlock.kernels.types import Array


def _deviation(settings: ParameterSettings) -> float:
    spec = settings.spec
    config = settings.config
    rule = config.initializer
    if not rule and config.initial_smart:
        rule = "lecun"
    # Whichever of the first two axes is the inputs, the sum is the same.
    both_fans = sum(spec.shape[:2]) * math.prod(spec.shape[2:])
    variances = {"he": 2 / spec.fan_in, "lecun": 1 / spec.fan_in, "xavier": 2 / both_fans}
    return math.sqrt(variances[rule]) if rule in variances else spec.initial_std


def _orthogonal(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """A matrix of shape[0] rows, with orthonormal rows or columns, whichever are fewer."""
    rows = shape[0]
    columns = math.prod(shape[1:])
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    q *= np.sign(r.diagonal())
    return (q if rows >= columns else q.T).reshape(shape)


def _bilinear(shape: tuple[int, ...]) -> Array:
    """Every filter is the tent with which a transposed convolution interpolates, as in Caffe."""

    def tent(size: int) -> Array:
        return np.asarray(1 - abs(np.arange(size) - (size - 1) / 2) / math.ceil(size / 2))

    return np.broadcast_to(np.outer(tent(shape[2]), tent(shape[3])), shape)


def initial_value(settings: ParameterSettings, rng: np.random.Generator) -> Array:
    """A parameter's first value, by its entry in the config or else its layer's rule."""
    spec = settings.spec
    config = settings.config
    mean = config.initial_mean if config.HasField("initial_mean") else spec.initial_mean
    if config.initializer == "constant":
        return np.full(spec.shape, mean)
    if config.initializer == "orthogonal":
        return _orthogonal(spec.shape, rng)
    if config.initializer == "bilinear":
        return _bilinear(spec.shape)
    is_uniform = config.initial_strategy == 1
    std = _deviation(settings)
    if config.HasField("initial_std"):
        std = config.initial_std
    elif is_uniform:
        std *= math.sqrt(3)  # the half range that gives this standard deviation
    if is_uniform:
        return rng.uniform(mean - std, mean + std, spec.shape)
    value: Array = mean + std * rng.standard_normal(spec.shape, np.float32)
    return value
