"""Layer normalisation."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.errors import out_of_range
from oarlock.kernels.types import Array
from oarlock.layers.base import (
    Call,
    Gradients,
    Input,
    Layer,
    LayerError,
    ParameterSpec,
    bias_name,
    require_numbers,
    weight_name,
)
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


def steps_or_flat(spec: Spec) -> Spec:
    """A [T, D] value keeps its shape, and anything else is flattened."""
    return Spec(spec.shape if len(spec.shape) == 2 else (spec.size,))


@register
class LayerNorm(Layer):
    """Gives each row mean 0 and variance 1, then scales it by w0 and adds the bias.

    An input of shape [T, D] is normalised step by step. The variance is the biased one.
    """

    type_names = ("layer_norm",)
    fields = (
        "epsilon",
        "active_type",
        "bias",
        "bias_parameter_name",
        "inputs.input_parameter_name",
        "size",
    )
    example = "{type: layer_norm}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        if problem := out_of_range("epsilon", config.epsilon, 1e-30, math.inf):
            raise LayerError(problem, "epsilon")
        self.output = steps_or_flat(inputs[0].spec)
        self.epsilon = config.epsilon
        self.reads = [self.output]
        shape = self.output.shape[-1:]
        self.parameters = [ParameterSpec(weight_name(config), shape, 1, 0, initial_mean=1)]
        if name := bias_name(config, by_default=True):
            self.parameters.append(ParameterSpec(name, shape, 1, 0))

    def _saved(self, call: Call) -> tuple[Array, Array]:
        """The normalised input, and one over each row's standard deviation."""
        shape = call.output.shape
        return call.scratch("xhat", shape), call.scratch("rstd", (*shape[:-1], 1))

    def forward(self, call: Call) -> None:
        xp = call.kernels.xp
        x = call.inputs[0]
        xhat, rstd = self._saved(call)

        def step() -> None:
            centred = x - x.mean(-1, keepdims=True)
            rstd[...] = 1 / xp.sqrt((centred * centred).mean(-1, keepdims=True) + self.epsilon)
            xp.multiply(centred, rstd, out=xhat)
            call.output[...] = xhat * call.parameters[0] + sum(call.parameters[1:])

        call.kernels.compute(step)

    def backward(self, call: Call, gradients: Gradients) -> None:
        xhat, rstd = self._saved(call)
        dy = gradients.output
        dx = gradients.inputs[0]

        def step() -> None:
            for target, terms in zip(gradients.parameters, (dy * xhat, dy), strict=False):
                if target is not None:
                    target[...] = terms.reshape(-1, len(target)).sum(0)
            if dx is not None:
                scaled = dy * call.parameters[0]
                along = xhat * (scaled * xhat).mean(-1, keepdims=True)
                dx[...] = (scaled - scaled.mean(-1, keepdims=True) - along) * rstd

        call.kernels.compute(step)
