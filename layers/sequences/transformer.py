"""The parts of a Transformer encoder: positions, layer normalisation and self-attention."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.errors import out_of_range
from oarlock.kernels.types import Array
from oarlock.layers.base import (
    Call,
    Composite,
    Gradients,
    Input,
    Layer,
    LayerError,
    ParameterSpec,
    Part,
    bias_name,
    require_numbers,
    weight_name,
)
from oarlock.layers.fc import projection
from oarlock.layers.registry import register
from oarlock.layers.rows import Kind, places
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


def _steps_or_flat(spec: Spec) -> Spec:
    """A [T, D] value keeps its shape, and anything else is flattened."""
    return Spec(spec.shape if len(spec.shape) == 2 else (spec.size,))


@register
class PositionEncoding(Layer):
    """Adds the position of each step, as sines and cosines: alpha * x + beta * encoding.

    With n = size / 2, column k is sin(t / 10000^(k / (n - 1))) and column n + k is its cosine; t
    counts from 0 in each sequence. An input of shape [T, D] is one sequence in each row.
    """

    type_names = ("add_position_encoding",)
    fields = ("alpha", "beta", "size")
    example = "{type: add_position_encoding}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        self.output = _steps_or_flat(inputs[0].spec)
        self.reads = [self.output]
        self._width = self.output.shape[-1]
        if self._width % 2:
            problem = f"a step of {inputs[0].name!r} has {self._width} values. Make that even."
            raise LayerError(problem, "inputs")
        for key in ("alpha", "beta"):
            if fault := out_of_range(key, getattr(config, key), 0, math.inf):
                raise LayerError(fault, key)
        self.alpha = config.alpha
        self.beta = config.beta

    def kind_of(self, position: int) -> Kind:
        return Kind.ROWS if len(self.output.shape) == 2 else Kind.STEPS

    def forward(self, call: Call) -> None:
        host = call.kernels.host
        half = self._width // 2
        shape = self.output.shape
        steps = host.arange(shape[0]) if len(shape) == 2 else places(host, call.lengths)[1]
        exponents = host.arange(half) / (half - 1) if half > 1 else host.ones(1)
        angles = host.arange(steps.max() + 1)[:, None] / 10000**exponents
        table = self.beta * host.hstack([host.sin(angles), host.cos(angles)])
        xp = call.kernels.xp
        encoding = call.kernels.upload(table)[call.kernels.upload(steps, "int64")]
        call.kernels.compute(lambda: xp.add(self.alpha * call.inputs[0], encoding, out=call.output))

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            xp = call.kernels.xp
            call.kernels.compute(lambda: xp.multiply(gradients.output, self.alpha, out=dx))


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
        self.output = _steps_or_flat(inputs[0].spec)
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


class Attend(Layer):
    """y = softmax(q @ k.T / sqrt(d)) @ v, for each sequence and head. A row of x is q, k, v."""

    input_kinds = (Kind.STEPS,)

    def __init__(self, width: int, heads: int, causal: bool) -> None:
        self.reads = [Spec((3 * width,))]
        self.output = Spec((width,))
        self.heads = heads
        self.causal = causal

    def forward(self, call: Call) -> None:
        x = call.inputs[0]
        call.kernels.sequences.attention(call.lengths, self.heads, self.causal, x, call.output)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            call.kernels.sequences.attention_backward(
                call.lengths, self.heads, self.causal, call.inputs[0], gradients.output, dx
            )


@register
class Attention(Composite):
    """Multi-head self-attention within each sequence.

    x @ w0 + wbias gives the queries, keys and values side by side, each of the input's size. The
    heads' results, side by side, go through wo and wobias. These are the transposes of PyTorch's
    in_proj_weight and out_proj.weight. size defaults to the input's.
    """

    type_names = ("attention",)
    fields = ("num_heads", "causal", "size", "active_type", "bias", "inputs.input_parameter_name")
    input_kinds = (Kind.STEPS,)
    example = "{type: attention, num_heads: 4, causal: true}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        name, spec = inputs[0]
        heads = config.num_heads or 1
        if len(spec.shape) == 2:
            problem = (
                f"{name!r} has all its steps in one row. Give its data layer `size: "
                f"{spec.shape[1]}` in place of the shape; the same array then feeds sequences."
            )
            raise LayerError(problem, "inputs")
        if spec.size % heads:
            problem = (
                f"{heads} heads do not divide the {spec.size} values of {name!r}. Change either."
            )
            raise LayerError(problem, "num_heads")
        bias = bias_name(config, by_default=True)
        attend = Attend(spec.size, heads, config.causal)
        before = projection(spec, 3 * spec.size, weight_name(config), bias)
        names = f"_{config.name}.wo", bias and f"_{config.name}.wobias"
        after = projection(attend.output, config.size or spec.size, *names)
        self.reads = before.reads
        self.consist_of(
            Part("qkv", before, (0,)),
            Part("heads", attend, ("qkv",)),
            Part("out", after, ("heads",)),
        )
