"""Where data enters a network."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.layers.base import Call, Gradients, Input, Layer, LayerError
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.spec import Spec


@register
class Data(Layer):
    """An input: numbers, an image or class ids.

    Give a shape, or a size for a flat row. A label or a target takes its size from the cost that
    reads it.
    """

    type_names = ("data",)
    fields = ("shape", "size", "height", "width", "ids", "sequence", "pixels")
    input_counts = (0, 0)
    example = "{name: image, type: data, shape: [1, 28, 28]}"

    def __init__(
        self, config: LayerConfig, inputs: Sequence[Input], expected: Spec | None = None
    ) -> None:
        ids = config.ids if config.HasField("ids") else bool(expected and expected.ids)
        shape = tuple(config.shape) or _shape_from_sizes(config, expected)
        if 0 in shape:
            raise LayerError(f"shape is {list(shape)}. Every size must be 1 or more.", "shape")
        if ids and len(shape) > 1:
            raise LayerError(
                "it holds ids. Give `size`, the number of classes, not a shape.", "shape"
            )
        pixels = config.pixels if config.HasField("pixels") and not ids else None
        self.reads, self.output = (), Spec(shape, ids, config.sequence, pixels)

    def forward(self, call: Call) -> None:
        """The network copies the feed in."""

    def backward(self, call: Call, gradients: Gradients) -> None:
        """Nothing comes before it."""


def _shape_from_sizes(config: LayerConfig, expected: Spec | None) -> tuple[int, ...]:
    if config.height or config.width:
        height, width = config.height or config.width, config.width or config.height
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
