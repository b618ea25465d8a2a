"""Images of another height and width: y = rows @ x @ columns.T for each channel.

x: [rows, H, W, C]   y: [rows, OH, OW, C]
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from oarlock.errors import out_of_range
from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Input, Layer, LayerError, require_numbers
from oarlock.layers.images.geometry import IMG_SIZE, Conf
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec

_LARGEST_FACTOR = 1 << 16
# Up to this height plus width, PyTorch's nearest ignores the factor of a side that comes out the
# same or doubled.
_SMALL_SIDES = 128


class _Resize(Layer):
    fields: ClassVar[tuple[str, ...]] = ("scale_factor", "height", "width", "active_type", "size")
    keeps_signs = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        old = config.inputs[0].bilinear_interp_conf
        conf = Conf(old.image_conf, 0, inputs[0], "bilinear_interp_conf", "image_conf")
        if not inputs[0].spec.is_image and not old.HasField("image_conf"):
            problem = f"its input {inputs[0].name!r} is not an image. Put a reshape before it."
            raise LayerError(problem, "inputs", 0)
        channels, height, width = conf.image(IMG_SIZE)
        if fault := out_of_range("scale_factor", config.scale_factor, 0, _LARGEST_FACTOR):
            raise LayerError(fault, "scale_factor")
        across = int(width * config.scale_factor) or old.out_size_x or config.width or config.height
        down = int(height * config.scale_factor) or old.out_size_y or config.height or across
        if not across or (config.scale_factor and min(height, width) * config.scale_factor < 1):
            raise LayerError(
                f"it needs a height and a width, or a scale_factor that leaves a pixel of the "
                f"{height}x{width} output of {inputs[0].name!r}.",
                "scale_factor",
            )
        self.reads = [Spec((channels, height, width))]
        self.output = Spec((channels, down, across))
        self._aligned = config.align_corners
        self._factor = config.scale_factor

    @abstractmethod
    def blend(self, host: Any, before: int, after: int) -> Array:
        """[after, before]: what each new cell takes of each old one."""

    def _step(self, before: int, after: int) -> float:
        """How far apart two cells of the output lie in the input."""
        return 1 / self._factor if self._factor else before / after

    def _matrices(self, call: Call) -> list[Array]:
        sizes = zip(self.reads[0].shape[1:], self.output.shape[1:], strict=True)
        return [self.blend(call.kernels.host, *pair) for pair in sizes]

    def forward(self, call: Call) -> None:
        call.kernels.pool.resample(call.inputs[0], call.output, *self._matrices(call))

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            call.kernels.pool.resample(gradients.output, dx, *(m.T for m in self._matrices(call)))


@register
class Nearest(_Resize):
    """Resizes an image by repeating or skipping pixels.

    Give a scale_factor, or a height and a width. Cell i of the output is cell i / factor of the
    input, rounded down.
    """

    type_names = ("nearest_interp",)
    example = "{type: nearest_interp, scale_factor: 2}"

    def blend(self, host: Any, before: int, after: int) -> Array:
        step = self._step(before, after)
        if after in (before, 2 * before) and sum(self.output.shape[1:]) <= _SMALL_SIDES:
            step = before / after
        # PyTorch rounds in float32, which now and then picks the cell before.
        places = host.arange(after, dtype="float32")[:, None] * host.float32(step)
        nearest = host.floor(places).clip(0, before - 1)
        weights: Array = (nearest == host.arange(before)).astype(float)
        return weights


@register
class Bilinear(_Resize):
    """Resizes an image by blending the four nearest pixels.

    Give a scale_factor, or a height and a width. Cell i of the output lies at
    (i + 0.5) / factor - 0.5 in the input or, with align_corners, at
    i * (old size - 1) / (new size - 1). A side that comes out the same is left as it is.
    """

    type_names = ("bilinear_interp",)
    fields = (*_Resize.fields, "align_corners", "inputs.bilinear_interp_conf")
    example = "{type: bilinear_interp, scale_factor: 2}"

    def blend(self, host: Any, before: int, after: int) -> Array:
        cells = host.arange(after)[:, None]
        if self._aligned or after == before:
            places = cells * (before - 1) / max(after - 1, 1)
        else:
            places = ((cells + 0.5) * self._step(before, after) - 0.5).clip(0, before - 1)
        weights: Array = host.maximum(1 - abs(places - host.arange(before)), 0)
        return weights
