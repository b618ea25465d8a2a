"""The feed-forward network of a Transformer layer: y = activation(x @ w0 + wbias) @ wo + wobias."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.layers.activation import activation_of
from oarlock.layers.base import Composite, Input, Part, bias_name, require_numbers, weight_name
from oarlock.layers.fc import projection
from oarlock.layers.glu import Glu
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig

_WIDENING = 4


@register
class FeedForward(Composite):
    """A Transformer's feed-forward network: a wider fc, its activation, and a narrowing fc.

    y = activation(x @ w0 + wbias) @ wo + wobias, where active_type is gelu by default. If it is
    gated, w0 is twice as wide, and the activation of its first half multiplies the second, as in
    `glu`. active_type is then silu by default, which gives SwiGLU. size defaults to the input's.
    """

    type_names = ("feed_forward",)
    fields = (
        "feed_forward_size",
        "gated",
        "active_type",
        "size",
        "bias",
        "inputs.input_parameter_name",
    )
    applies_activation = True
    example = "{type: feed_forward, feed_forward_size: 512}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        name, spec = inputs[0]
        hidden = config.feed_forward_size or _WIDENING * spec.size
        bias = bias_name(config, by_default=True)
        wide = projection(spec, 2 * hidden if config.gated else hidden, weight_name(config), bias)
        self.reads = wide.reads
        parts = [Part("wide", wide, (0,))]

        inner = LayerConfig(active_type=config.active_type, negative_slope=config.negative_slope)
        if config.gated:
            parts.append(Part("glu", Glu(inner, [Input(name, wide.output)]), ("wide",)))
        else:
            inner.active_type = config.active_type or "gelu"
            if activation := activation_of(inner, wide.output):
                parts.append(Part("activation", activation, ("wide",)))

        last = parts[-1]
        out_bias = bias and f"_{config.name}.wobias"
        size = config.size or spec.size
        narrow = projection(last.layer.output, size, f"_{config.name}.wo", out_bias)
        self.consist_of(*parts, Part("narrow", narrow, (last.name,)))
