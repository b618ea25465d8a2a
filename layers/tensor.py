"""A bilinear layer: y[k] = a @ w[k] @ b + bias[k].

a: [rows, M]   b: [rows, N]   w: [size, M, N]   bias: [size]   y: [rows, size]
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.kernels.types import Array
from oarlock.layers.base import (
    Input,
    LayerError,
    as_rows,
    require_numbers,
    require_size,
    weights_and_bias,
)
from oarlock.layers.formula import Formula
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


def _products(a: Array, b: Array) -> Array:
    """Each value of a times each of b: [rows, M * N]."""
    return as_rows(a[:, :, None] * b[:, None])


@register
class BilinearForms(Formula):
    """A bilinear form for each output: y[k] = a @ w[k] @ b + bias[k].

    The inputs are a and b. The weights, [size, a's size, b's size], belong to the first.
    """

    type_names = ("tensor",)
    fields = ("size", "active_type", "bias", "bias_parameter_name", "inputs.input_parameter_name")
    input_counts = (2, 2)
    example = "{type: tensor, size: 5, inputs: [x, out]}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        size = require_size(config, "the number of outputs")
        require_numbers(inputs)
        if config.inputs[1].input_parameter_name:
            raise LayerError(
                "its one weight belongs to the first input. Name it there.", "inputs", 1
            )
        self.reads = a, b = [source.spec.flat for source in inputs]
        self.output = Spec((size,))
        fan_in = a.size * b.size
        self.parameters = weights_and_bias(config, [(size, a.size, b.size)], fan_in, (size,))
        self.flops = 2 * fan_in * size

    def _value(self, xp: Any, inputs: list[Array]) -> Any:
        a, b, w, *bias = inputs
        return sum(bias, _products(a, b) @ as_rows(w).T)

    def _gradients(self, xp: Any, inputs: list[Array], dy: Array) -> Sequence[Any]:
        a, b, w, *bias = inputs
        dproducts = (dy @ as_rows(w)).reshape(len(dy), *w.shape[1:])
        da = (dproducts * b[:, None]).sum(2)
        db = (dproducts * a[:, :, None]).sum(1)
        dw = (dy.T @ _products(a, b)).reshape(w.shape)
        return [da, db, dw, *(dy.sum(0) for _ in bias)]
