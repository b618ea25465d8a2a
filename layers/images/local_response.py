"""Local response normalization: each channel is scaled by the size of its neighbours.

x, y: [rows, H, W, C]
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.errors import out_of_range
from oarlock.kernels.types import Response
from oarlock.layers.base import (
    Call,
    Gradients,
    Input,
    Layer,
    require_numbers,
)
from oarlock.layers.images.geometry import IMG_SIZE, OUTPUT, Conf
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec

_ACROSS_CHANNELS = ("", "cmrnorm-projection")
_WIDEST_WINDOW = 1 << 16


@register
class LocalResponse(Layer):
    """Local response normalization, as in AlexNet: damps a channel whose neighbours are large.

    y = x * (offset + scale * the sum of x^2 over `size` channels) ^ -pow. The window of channel c
    starts at c - (size - 1) / 2, rounded up, and is cut at the ends. For an even size, that is one
    channel later than in PyTorch.
    """

    type_names = ("norm",)
    fields = ("norm_conf", "active_type", "inputs.norm_conf", "size", "height", "width")
    example = "{type: norm, norm_conf: {size: 5, scale: 2e-5, pow: 0.75}}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        message = config.inputs[0].norm_conf
        conf = Conf(message, 0, inputs[0], "norm_conf")
        if message.norm_type not in _ACROSS_CHANNELS:
            problem = f"norm_type is {message.norm_type!r}. Only cmrnorm-projection is supported."
            raise conf.error("norm_type", problem)
        channels, height, width = conf.image(IMG_SIZE)
        conf.check_pair(OUTPUT, (height, width), "the output")
        ranges = {"size": (0, _WIDEST_WINDOW), "scale": (0, math.inf), "pow": (0, math.inf)}
        for key, limits in (ranges | {"offset": (1e-30, math.inf)}).items():
            if fault := out_of_range(key, getattr(message, key), *limits):
                raise conf.error(key, fault)
        size = message.size or 5
        self.response = Response(
            size,
            message.scale if message.HasField("scale") else 1e-4 / size,
            message.pow if message.HasField("pow") else 0.75,
            message.offset,
        )
        self.output = Spec((channels, height, width))
        self.reads = [self.output]
        self.flops = 2 * size * self.output.size

    def forward(self, call: Call) -> None:
        x, y = (a.reshape(-1, self.output.shape[0]) for a in (call.inputs[0], call.output))
        call.kernels.channels.response(x, self.response, y)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            x, dy, dx = (
                a.reshape(-1, self.output.shape[0]) for a in (call.inputs[0], gradients.output, dx)
            )
            call.kernels.channels.response_backward(x, self.response, dy, dx)
