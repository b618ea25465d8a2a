"""Layer norm and RMS norm: y = w0 * (x - mean) / sqrt(variance + epsilon) + bias, over each row.

x, y: [rows, size] or [rows, T, size]   w0, bias: [size]
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

from oarlock.errors import out_of_range
from oarlock.kernels.reference.norm import NO_RESIDUAL, Residual, RowNorm
from oarlock.kernels.types import Array
from oarlock.layers.base import (
    Call,
    Gradients,
    Input,
    Layer,
    LayerError,
    ParameterSpec,
    as_matrix,
    bias_name,
    require_numbers,
    weight_name,
)
from oarlock.layers.dropout import Dropout
from oarlock.layers.registry import register
from oarlock.layers.sequences.positions import steps_or_flat
from oarlock.proto import LayerConfig


class Norm(Layer):
    """The base of the layers that normalise each row, or each step of a row of shape [T, D]."""

    fields = (
        "epsilon",
        "active_type",
        "bias",
        "bias_parameter_name",
        "inputs.input_parameter_name",
        "size",
    )
    takes_spare_rows = True
    can_accumulate = True
    centres: ClassVar[bool]  # whether it takes off the mean, and by default has a bias

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        if problem := out_of_range("epsilon", config.epsilon, 1e-30, math.inf):
            raise LayerError(problem, "epsilon")
        self.output = steps_or_flat(inputs[0].spec)
        self.epsilon = config.epsilon
        self.reads = [self.output]
        shape = self.output.shape[-1:]
        self.parameters = [ParameterSpec(weight_name(config), shape, 1, 0, initial_mean=1)]
        if name := bias_name(config, by_default=self.centres):
            self.parameters.append(ParameterSpec(name, shape, 1, 0))

    def forward(self, call: Call) -> None:
        self.normalise(call, NO_RESIDUAL)

    def backward(self, call: Call, gradients: Gradients) -> None:
        dx = gradients.inputs[0]
        so_far = as_matrix(dx) if dx is not None and gradients.accumulating else None
        self.differentiate(call, gradients, as_matrix(call.inputs[0]), Residual(None, so_far, None))

    def normalise(self, call: Call, residual: Residual) -> None:
        x = as_matrix(call.inputs[0])
        y = as_matrix(call.output)
        call.kernels.norm.forward(self._settings(call), x, _statistics(call, x), y, residual)

    def differentiate(
        self, call: Call, gradients: Gradients, x: Array, dresidual: Residual
    ) -> None:
        """The backward pass, given the matrix x that was normalised."""
        dx = gradients.inputs[0]
        if dx is None:
            dx = call.scratch("unwanted dx", x.shape, rows_of=x)
        dscale, dshift = (
            call.kernels.zeros(x.shape[1]) if gradient is None else gradient
            for gradient in (*gradients.parameters, None)[:2]
        )
        dy = as_matrix(gradients.output)
        statistics = _statistics(call, x)
        call.kernels.norm.backward(
            self._settings(call), x, statistics, dy, as_matrix(dx), dscale, dshift, dresidual
        )

    def _settings(self, call: Call) -> RowNorm:
        shift = call.parameters[1] if len(call.parameters) > 1 else None
        return RowNorm(call.parameters[0], shift, self.epsilon, self.centres)


def _statistics(call: Call, x: Array) -> Array:
    return call.scratch("statistics", (len(x), 2), rows_of=x)


@register
class LayerNorm(Norm):
    """Gives each row mean 0 and variance 1, then scales it by w0 and adds the bias.

    An input of shape [T, D] is normalised step by step. The variance is the biased one.
    """

    type_names = ("layer_norm",)
    example = "{type: layer_norm}"
    centres = True


@register
class RmsNorm(Norm):
    """Divides each row by its root mean square, then scales it: w0 * x / sqrt(mean(x^2) + epsilon).

    An input of shape [T, D] is normalised step by step. It has a bias only with `bias: true`.
    """

    type_names = ("rms_norm",)
    example = "{type: rms_norm}"
    centres = False


class ResidualNorm(Layer):
    """The norm of x + dropout(branch), which lowering makes of those layers.

    With `gives_total`, the sum is an extra output.
    """

    takes_spare_rows = True

    def __init__(self, norm: Norm, dropout: Dropout | None, gives_total: bool) -> None:
        self._norm = norm
        self._dropout = dropout
        self.output = norm.output
        self.reads = [norm.output] * 2
        self.parameters = norm.parameters
        self.extras = {"total": norm.output} if gives_total else {}
        self.has_one_gradient = dropout is None

    def _total(self, call: Call) -> Array:
        if self.extras:
            return as_matrix(call.extras["total"])
        if call.train:
            return as_matrix(call.scratch("total", call.output.shape, rows_of=call.output))
        return as_matrix(call.output)

    def forward(self, call: Call) -> None:
        dropout = self._dropout.settings(call) if self._dropout else None
        self._norm.normalise(call, Residual(as_matrix(call.inputs[1]), self._total(call), dropout))

    def backward(self, call: Call, gradients: Gradients) -> None:
        dx, dbranch = gradients.inputs
        dtotal = gradients.extras.get("total")
        dresidual = Residual(
            None if dbranch is None or dbranch is dx else as_matrix(dbranch),
            None if dtotal is None else as_matrix(dtotal),
            self._dropout.settings(call) if self._dropout else None,
        )
        self._norm.differentiate(call, gradients, self._total(call), dresidual)
