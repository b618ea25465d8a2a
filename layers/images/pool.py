"""Pooling: the maximum or mean of each window, channel by channel.

x: [rows, H, W, C]   y: [rows, OH, OW, C]
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.errors import suggest
from oarlock.kernels.types import Array, Pair, Window
from oarlock.layers.base import Call, Gradients, Input, Layer, require_numbers
from oarlock.layers.images.geometry import IMG_SIZE, OUTPUT, Conf
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig, PoolConfig
from oarlock.values.spec import Spec

_MAXIMUM = ("", "max", "max-projection")
_AVERAGE = ("avg", "average", "avg-projection")
_SIZE = ("size_y", "size_x")


@register
class Pool(Layer):
    """Pooling: the maximum or the average of each window, or of the whole image.

    Along each axis the output has (input + 2 * padding - window) / stride + 1 cells, rounded down
    unless ceil_mode is true. Of tied maxima, the first gets the gradient. An average counts the
    padding, but not what overhangs it.
    """

    type_names = ("pool",)
    fields = ("pool_conf", "active_type", "inputs.pool_conf", "size", "height", "width")
    keeps_signs = True
    example = "{type: pool, pool_conf: {pool_type: max, size_x: 2, stride: 2}}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        message = config.inputs[0].pool_conf
        conf = Conf(message, 0, inputs[0], "pool_conf")
        self.is_maximum = is_maximum(conf, message.pool_type)
        channels, height, width = conf.image(IMG_SIZE)
        image = height, width
        self.window = _whole(conf, image) if message.global_pooling else _window(conf, message)
        output = conf.window_counts(self.window, image, message.ceil_mode, _SIZE)
        self.may_have_empty_windows = message.keep_empty_windows
        if not message.keep_empty_windows:
            output = _without_empty_windows(self.window, image, output)
        conf.check_pair(OUTPUT, output, "the output")
        self.reads = [Spec((channels, *image))]
        self.output = Spec((channels, *output))
        self.flops = self.output.size * math.prod(self.window.size)

    def forward(self, call: Call) -> None:
        if self.is_maximum:
            call.kernels.pool.max(call.inputs[0], call.output, _winners(call), self.window)
        else:
            call.kernels.pool.average(call.inputs[0], call.output, self.window)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is None:
            return
        if self.is_maximum:
            call.kernels.pool.max_backward(gradients.output, _winners(call), dx, self.window)
        else:
            call.kernels.pool.average_backward(gradients.output, dx, self.window)


def is_maximum(conf: Conf, kind: str) -> bool:
    if kind not in _MAXIMUM + _AVERAGE:
        hint = suggest(kind, ("max", "avg"))
        if "global" in kind:
            hint += " Add `global_pooling: true`."
        raise conf.error("pool_type", f"unknown pool_type {kind!r}. {hint}")
    return kind in _MAXIMUM


def _winners(call: Call) -> Array:
    return call.scratch("winners", call.output.shape, "int32")


def _whole(conf: Conf, image: Pair) -> Window:
    conf.check_pair(_SIZE, image, "the image that global_pooling covers")
    if any(conf.padding()):
        raise conf.error("padding", "global_pooling takes no padding. Remove one of them.")
    return Window(image)


def _window(conf: Conf, message: PoolConfig) -> Window:
    size = conf.size(_SIZE)
    padding = conf.padding()
    for axis in (1, 0):
        if padding[axis] >= size[axis] and not message.keep_empty_windows:
            raise conf.error(
                "padding",
                f"with a padding of {padding[axis]}, a window of {size[axis]} can miss the image "
                f"altogether. Lower the padding to {size[axis] - 1} or less.",
            )
    return Window(size, conf.pair(("stride_y", "stride"), size), padding)


def _without_empty_windows(window: Window, image: Pair, counts: Pair) -> Pair:
    """Rounding up can add a last window that starts past the image."""
    height, width = (
        min(counts[axis], (image[axis] + window.padding[axis] - 1) // window.stride[axis] + 1)
        for axis in (0, 1)
    )
    return height, width
