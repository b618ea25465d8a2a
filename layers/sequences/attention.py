"""Multi-head attention."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.layers.base import (
    Call,
    Composite,
    Gradients,
    Input,
    Layer,
    LayerError,
    Part,
    bias_name,
    require_numbers,
    weight_name,
)
from oarlock.layers.fc import projection
from oarlock.layers.registry import register
from oarlock.layers.rows import Kind
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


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
