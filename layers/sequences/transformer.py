"""The parts of a Transformer encoder: positions, layer normalisation and self-attention."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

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
from oarlock.layers.device_copies import uploaded
from oarlock.layers.fc import projection
from oarlock.layers.registry import register
from oarlock.layers.rows import Kind, filled_spans, places
from oarlock.layers.sequences.padding import Block, blocks_of
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec

_MOST_PAIRS = 1 << 24  # of steps, in all the heads, whose scores a device holds at once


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
        self.reads, self._width = [self.output], self.output.shape[-1]
        if self._width % 2:
            problem = f"a step of {inputs[0].name!r} has {self._width} values. Make that even."
            raise LayerError(problem, "inputs")
        for key in ("alpha", "beta"):
            if fault := out_of_range(key, getattr(config, key), 0, math.inf):
                raise LayerError(fault, key)
        self.alpha, self.beta = config.alpha, config.beta

    def kind_of(self, position: int) -> Kind:
        return Kind.ROWS if len(self.output.shape) == 2 else Kind.STEPS

    def forward(self, call: Call) -> None:
        host, half, shape = call.kernels.host, self._width // 2, self.output.shape
        steps = host.arange(shape[0]) if len(shape) == 2 else places(host, call.lengths)[1]
        exponents = host.arange(half) / (half - 1) if half > 1 else host.ones(1)
        angles = host.arange(steps.max() + 1)[:, None] / 10000**exponents
        table = self.beta * host.hstack([host.sin(angles), host.cos(angles)])
        xp = call.kernels.xp
        encoding = uploaded(call.kernels, table)[uploaded(call.kernels, steps, "int64")]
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
        self.output, self.epsilon = _steps_or_flat(inputs[0].spec), config.epsilon
        self.reads, shape = [self.output], self.output.shape[-1:]
        self.parameters = [ParameterSpec(weight_name(config), shape, 1, 0, initial_mean=1)]
        if name := bias_name(config, by_default=True):
            self.parameters.append(ParameterSpec(name, shape, 1, 0))

    def _saved(self, call: Call) -> tuple[Array, Array]:
        shape = call.output.shape
        return call.scratch("normal", shape), call.scratch("1 / deviation", (*shape[:-1], 1))

    def forward(self, call: Call) -> None:
        xp, x, (normal, inverse) = call.kernels.xp, call.inputs[0], self._saved(call)

        def normalise() -> None:
            centred = x - x.mean(-1, keepdims=True)
            inverse[...] = 1 / xp.sqrt((centred * centred).mean(-1, keepdims=True) + self.epsilon)
            xp.multiply(centred, inverse, out=normal)
            call.output[...] = normal * call.parameters[0] + sum(call.parameters[1:])

        call.kernels.compute(normalise)

    def backward(self, call: Call, gradients: Gradients) -> None:
        (normal, inverse), dy, dx = self._saved(call), gradients.output, gradients.inputs[0]

        def pass_back() -> None:
            for target, terms in zip(gradients.parameters, (dy * normal, dy), strict=False):
                if target is not None:
                    target[...] = terms.reshape(-1, len(target)).sum(0)
            if dx is not None:
                scaled = dy * call.parameters[0]
                along = normal * (scaled * normal).mean(-1, keepdims=True)
                dx[...] = (scaled - scaled.mean(-1, keepdims=True) - along) * inverse

        call.kernels.compute(pass_back)


class Attend(Layer):
    """y = softmax(q @ k.T / sqrt(d)) @ v, for each sequence and head. A row of x is q, k, v."""

    input_kinds = (Kind.STEPS,)

    def __init__(self, width: int, heads: int, causal: bool) -> None:
        self.reads, self.output = [Spec((3 * width,))], Spec((width,))
        self.heads, self._depth, self.causal = heads, width // heads, causal

    def _by_sequence(self, call: Call, *arrays: Array) -> Iterator[list[Array]]:
        """Views of each sequence of the arrays, as [q, k, v or just one, heads, steps, depth]."""
        for span in filled_spans(call.lengths).values():
            shape = span.stop - span.start, -1, self.heads, self._depth
            yield [array[span].reshape(shape).transpose(1, 2, 0, 3) for array in arrays]

    def _blocks(self, call: Call) -> list[Block]:
        return blocks_of(call, _MOST_PAIRS / self.heads)

    def _by_head(self, block: Array) -> Array:
        """A view of a padded block, as [q, k, v or just one, sequences, heads, steps, depth]."""
        return block.reshape(*block.shape[:2], -1, self.heads, self._depth).transpose(2, 0, 3, 1, 4)

    def _weights(self, xp: Any, q: Array, k: Array, block: Block | None = None) -> Array:
        # The backward pass computes them again: kept, they would take memory by the length squared.
        scores = q @ k.swapaxes(-1, -2) / math.sqrt(self._depth)
        if self.causal:  # which hides any padding too
            scores = xp.where(xp.tri(q.shape[-2], dtype=bool), scores, -math.inf)
        elif block:
            scores = xp.where(block.is_real[:, None, None], scores, -math.inf)
        powers: Array = xp.exp(scores - scores.max(-1, keepdims=True))
        powers /= powers.sum(-1, keepdims=True)
        return powers

    def _pass_back(self, weights: Array, qkv: Array, dy: Array, into: Array) -> None:
        q, k, v = qkv
        dweights = dy @ v.swapaxes(-1, -2)
        dscores = weights * (dweights - (dweights * weights).sum(-1, keepdims=True))
        dscores /= math.sqrt(self._depth)
        into[0], into[1] = dscores @ k, dscores.swapaxes(-1, -2) @ q
        into[2] = weights.swapaxes(-1, -2) @ dy

    def forward(self, call: Call) -> None:
        xp, x = call.kernels.xp, call.inputs[0]
        blocks = self._blocks(call) if call.kernels.is_remote else []

        def one_by_one() -> None:
            for (q, k, v), y in self._by_sequence(call, x, call.output):
                y[0] = self._weights(xp, q, k) @ v

        def in_blocks() -> None:
            for block in blocks:
                q, k, v = self._by_head(block.gather(x))
                block.scatter((self._weights(xp, q, k, block) @ v).swapaxes(1, 2), call.output)

        call.kernels.compute(in_blocks if blocks else one_by_one)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is None:
            return
        xp, x = call.kernels.xp, call.inputs[0]
        blocks = self._blocks(call) if call.kernels.is_remote else []

        def one_by_one() -> None:
            for qkv, (dy,), into in self._by_sequence(call, x, gradients.output, dx):
                self._pass_back(self._weights(xp, qkv[0], qkv[1]), qkv, dy, into)

        def in_blocks() -> None:
            for block in blocks:
                padded = block.gather(x)
                qkv, dpadded = self._by_head(padded), xp.empty(padded.shape, padded.dtype)
                dy = xp.where(block.is_real[..., None], block.gather(gradients.output), 0)
                weights = self._weights(xp, qkv[0], qkv[1], block)
                self._pass_back(weights, qkv, self._by_head(dy)[0], self._by_head(dpadded))
                block.scatter(dpadded, dx)

        call.kernels.compute(in_blocks if blocks else one_by_one)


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
        (name, spec), heads = inputs[0], config.num_heads or 1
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
        bias, attend = bias_name(config, by_default=True), Attend(spec.size, heads, config.causal)
        before = projection(spec, 3 * spec.size, weight_name(config), bias)
        names = f"_{config.name}.wo", bias and f"_{config.name}.wobias"
        after = projection(attend.output, config.size or spec.size, *names)
        self.reads = before.reads
        self.consist_of(
            Part("qkv", before, (0,)),
            Part("heads", attend, ("qkv",)),
            Part("out", after, ("heads",)),
        )
