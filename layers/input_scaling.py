"""What a pretrained model expects of its input: y = (x - mean) / std, channel by channel."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Input, Layer, LayerError, require_numbers
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


@functools.lru_cache(maxsize=2)  # a command builds its graph several times
def _numbers(text: str) -> tuple[float, ...]:
    """The numbers in a text; none if any is not a finite number."""
    try:
        numbers = tuple(map(float, text.split()))
    except ValueError:
        return ()
    return numbers if all(map(math.isfinite, numbers)) else ()


@register
class Normalize(Layer):
    """Takes a fixed mean off each channel, and divides it by a fixed std.

    With reverse_channels it first turns RGB into BGR, which Caffe's models read; mean and std are
    then in that order. In a vector, each value is a channel. A mean_image, such as a Caffe net's
    mean_file, has a mean for each pixel.
    """

    type_names = ("normalize",)
    fields = ("mean", "mean_image", "std", "reverse_channels", "size")
    example = "{type: normalize, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}"
    takes_spare_rows = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        self.output = Spec(inputs[0].spec.shape)
        self.reads = [self.output]
        self.flops = 2 * self.output.size
        self.mean = list(config.mean) or [0.0]
        self.std = list(config.std) or [1.0]
        self.step = -1 if config.reverse_channels else 1
        channels = self.output.stored_shape[-1]
        for key, values in (("mean", self.mean), ("std", self.std)):
            if len(values) not in (1, channels):
                problem = f"{key} has {len(values)} numbers, and {inputs[0].name!r} has {channels}"
                raise LayerError(f"{problem} channels. Give one for each, or one for all.", key)
            if not all(map(math.isfinite, values)) or (key == "std" and 0 in values):
                raise LayerError(f"{key} is {values}. Give numbers, and for std no 0.", key)
        self._mean_image = _numbers(config.mean_image)
        if config.mean_image and len(self._mean_image) != self.output.size:
            raise LayerError(
                f"mean_image needs {self.output.size:,} numbers, one for each value of "
                f"{inputs[0].name!r}, between spaces.",
                "mean_image",
            )

    def whole_mean(self, host: Any) -> Array:
        """What it takes off each value of a row, in the public order."""
        shape = self.output.shape
        mean: Array = host.reshape(self.mean, (-1, 1, 1) if self.output.is_image else -1)
        return mean + host.reshape(self._mean_image, shape) if self._mean_image else mean

    def forward(self, call: Call) -> None:
        xp = call.kernels.xp
        x = call.inputs[0][..., :: self.step]
        y = call.output
        lines = call.kernels.host.empty((2, *y.shape[1:][-2:]), y.dtype)  # for long inner loops
        lines[0] = self.mean
        lines[1] = self.std
        mean, std = call.kernels.upload(lines)
        if self._mean_image:
            whole = self.whole_mean(call.kernels.host)
            stored = whole.transpose(1, 2, 0) if self.output.is_image else whole
            mean = call.kernels.upload(stored.astype(y.dtype, order="C"))
        call.kernels.compute_on(xp.subtract, x, mean, y)
        call.kernels.compute_on(xp.divide, y, std, y)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            xp = call.kernels.xp
            reordered = dx[..., :: self.step]
            std = call.kernels.upload(self.std)
            call.kernels.compute_on(xp.divide, gradients.output, std, reordered)
