"""Where data enters a network."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.errors import suggest
from oarlock.layers.base import Call, Gradients, Input, Layer, LayerError
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.proto.model_config_pb2 import CaffeImageConfig
from oarlock.values.spec import Spec

_OTHER_SIZES = ("resize", "crop", "refuse")


@register
class Data(Layer):
    """An input: numbers, an image, class ids or a mask of them.

    Give a shape, or a size for a flat row. A label or a target takes its size from the cost that
    reads it. With ids, size is the number of classes, and a shape, [height, width], makes a mask.
    """

    type_names = ("data",)
    fields = (
        *("shape", "size", "height", "width", "ids", "sequence", "pixels", "sparse"),
        "caffe_images",
    )
    input_counts = (0, 0)
    example = "{name: image, type: data, shape: [1, 28, 28]}"
    takes_spare_rows = True

    def __init__(
        self, config: LayerConfig, inputs: Sequence[Input], expected: Spec | None = None
    ) -> None:
        ids = config.ids if config.HasField("ids") else bool(expected and expected.ids)
        if min(config.shape, default=1) < 1:
            raise LayerError(
                f"shape is {list(config.shape)}. Every size must be 1 or more.", "shape"
            )
        self.reads = ()
        if ids and (grid := _grid(config, expected)):
            classes = config.size or (expected.size if expected else 0)
            if not classes:
                raise LayerError("a mask needs a size: how many classes there are.")
            self.output = Spec((classes,), True, config.sequence, grid=grid)
            return
        pixels = expected.pixels if expected else None
        if config.HasField("pixels"):
            pixels = config.pixels
        shape = tuple(config.shape) or _shape_from_sizes(config, expected)
        self.output = Spec(
            shape, ids, config.sequence, None if ids else pixels, sparse=config.sparse and not ids
        )
        _check_caffe_images(config.caffe_images, shape[0])

    def forward(self, call: Call) -> None:
        """The network copies the feed in."""

    def backward(self, call: Call, gradients: Gradients) -> None:
        """Nothing comes before it."""


def _check_caffe_images(config: CaffeImageConfig, channels: int) -> None:
    if config.other_sizes not in _OTHER_SIZES:
        hint = suggest(config.other_sizes, _OTHER_SIZES)
        raise LayerError(f"other_sizes is {config.other_sizes!r}. {hint}", "caffe_images")
    if len(config.mean) not in (0, 1, channels):
        raise LayerError(
            f"mean has {len(config.mean)} numbers, and it has {channels} channels. Give one for "
            "each, or one for all.",
            "caffe_images",
        )


def _grid(config: LayerConfig, expected: Spec | None) -> tuple[int, ...]:
    """The height and width of a data layer of ids, if it is a mask."""
    shape = tuple(config.shape)
    if len(shape) > 1:
        if shape[:-2] not in ((), (1,)):
            problem = "it holds ids. Give `size`, the number of classes, and for a mask the shape"
            raise LayerError(f"{problem} [height, width].", "shape")
        return shape[-2:]
    if config.height or config.width:
        return config.height or config.width, config.width or config.height
    if expected and not shape and config.size != expected.size * math.prod(expected.grid):
        return expected.grid
    return ()


def _shape_from_sizes(config: LayerConfig, expected: Spec | None) -> tuple[int, ...]:
    if config.height or config.width:
        height = config.height or config.width
        width = config.width or config.height
        channels, rest = divmod(config.size or height * width, height * width)
        if rest:
            raise LayerError(
                f"size {config.size} is no whole number of {height}x{width} channels. "
                "Give `shape: [channels, height, width]` alone.",
                "size",
            )
        return channels, height, width
    if config.size:
        return (config.size,)
    if expected is None or not expected.size:
        wanted = (
            "a size: how many ids there are"
            if expected or config.ids
            else "a shape, as in `shape: [1, 28, 28]`, or a size"
        )
        raise LayerError(f"it needs {wanted}.")
    return expected.shape
