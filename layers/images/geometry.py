"""The sizes of images and sliding windows, which the image layers share."""

from __future__ import annotations

import math
from typing import Any

from oarlock.kernels.types import Pair, Window
from oarlock.layers.base import Input, LayerError
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec

IMG_SIZE = ("img_size_y", "img_size")
OUTPUT = ("output_y", "output_x")
MOST_VALUES = 2**31 - 1  # in one row or parameter; kernels keep some positions in 32 bits


def require_axis(config: LayerConfig, source: Input) -> int:
    """The config's axis, as a position in the shape of a row."""
    count = len(source.spec.shape)
    if not 1 <= abs(config.axis) <= count:
        choices = f"1 to {count}" if count > 1 else "1"
        raise LayerError(
            f"axis is {config.axis}, but {source.name!r} is {source.spec}. The batch is axis 0, so "
            f"give {choices}.",
            "axis",
        )
    return config.axis - 1 if config.axis > 0 else count + config.axis


class Conf:
    """A conf of one input, at the field `path`. Pairs of keys and of values are (y, x)."""

    def __init__(self, message: Any, position: int, source: Input, *path: str) -> None:
        self._message = message
        self._source = source
        self._path: tuple[str | int, ...] = ("inputs", position, *path)
        self._name = ".".join(path)

    def error(self, key: str, message: str) -> LayerError:
        return LayerError(message, *self._path, key)

    def given(self, keys: tuple[str, str]) -> Pair:
        """The two values as written, with 0 for one that is not."""
        return getattr(self._message, keys[0]), getattr(self._message, keys[1])

    def pair(self, keys: tuple[str, str], default: Pair) -> Pair:
        y, x = self.given(keys)
        return y or x or default[0], x or default[1]

    def size(self, keys: tuple[str, str]) -> Pair:
        size = self.pair(keys, (0, 0))
        if not size[1]:
            raise self.error(keys[1], f"it needs a window, as in `{self._name}: {{{keys[1]}: 3}}`.")
        return size

    def padding(self, key: str = "padding") -> Pair:
        # Unlike a size, a padding of 0 is a value.
        y, x = self.given(("padding_y", key))
        return y if self._message.HasField("padding_y") else x, x

    def check(self, key: str, actual: int, reason: str) -> None:
        given = getattr(self._message, key)
        if given not in (0, actual):
            raise self.error(
                key, f"{key} is {given}, but {reason}. Set it to {actual} or leave it out."
            )

    def check_pair(self, keys: tuple[str, str], actual: Pair, what: str) -> None:
        for axis in (1, 0):
            self.check(keys[axis], actual[axis], f"{what} is {actual[0]}x{actual[1]}")

    def image(self, keys: tuple[str, str]) -> tuple[int, int, int]:
        """The [C, H, W] of the input. A flat one is shaped by `channels` and by `keys`."""
        name, spec = self._source
        if spec.is_image:
            channels, height, width = spec.shape
            self.check("channels", channels, f"{name!r} has {channels}")
            self.check_pair(keys, (height, width), f"in this layer that is the input, and {name!r}")
            return channels, height, width
        channels = self._message.channels
        (height, width) = self.given(keys)
        if channels and not width:
            width = (
                spec.size // (channels * height) if height else math.isqrt(spec.size // channels)
            )
        if width and not height:
            height = spec.size // (channels * width) if channels else width
        if width and height and not channels:
            channels = spec.size // (height * width)
        if channels * height * width != spec.size:
            said = [key for key in ("channels", *keys[::-1]) if getattr(self._message, key)]
            values = " and ".join(f"{key} {getattr(self._message, key)}" for key in said)
            problem = f"which do not make an image with {values}" if said else "not an image"
            raise self.error(
                said[0] if said else "channels",
                f"its input {name!r} is {spec.size} values, {problem}. Give a data layer "
                f"`shape: [channels, height, width]`, or set channels, {keys[1]} and {keys[0]} "
                f"in {self._name}.",
            )
        return channels, height, width

    def image_or_vector(self) -> Spec:
        """The input of a layer that works on channels. A vector has one for each value."""
        spec = self._source.spec
        (height, width) = self.given(IMG_SIZE)
        if (
            not spec.is_image
            and max(height, width) <= 1
            and self._message.channels in (0, spec.size)
        ):
            return Spec(spec.shape)
        return Spec(self.image(IMG_SIZE))

    def window_counts(
        self, window: Window, image: Pair, round_up: bool, keys: tuple[str, str]
    ) -> Pair:
        """How many windows fit along each axis. `keys` are the fields that size the window."""
        padded = [image[axis] + 2 * window.padding[axis] for axis in (0, 1)]
        slack = [stride - 1 if round_up else 0 for stride in window.stride]
        height, width = (
            (padded[axis] - window.reach(axis) + slack[axis]) // window.stride[axis] + 1
            for axis in (0, 1)
        )
        if min(height, width) < 1:
            axis = 1 if width < 1 else 0
            both = not self.given(keys)[0] and width < 1  # one field sizes them, and it is at fault
            key = keys[axis]
            room = min(padded) if both else padded[axis]
            largest = (room - 1) // window.dilation[axis] + 1
            kind = "filter" if self._name == "conv_conf" else "window"
            if window.dilation != (1, 1):
                kind += f", dilated to {window.reach(0)}x{window.reach(1)},"
            raise self.error(
                key,
                f"a {window.size[0]}x{window.size[1]} {kind} does not fit the "
                f"{image[0]}x{image[1]} output of {self._source.name!r}. "
                f"Lower {key} to {largest} or add padding.",
            )
        return height, width

    def check_extent(self, window: Window, channels: int, image: Pair, counts: Pair) -> None:
        """Refuses a window that would have kernels work on an absurdly large padded image."""
        extent = [
            max(image[axis] + window.padding[axis], window.reach(axis, counts[axis]))
            for axis in (0, 1)
        ]
        if channels * math.prod(extent) > MOST_VALUES:
            raise self.error(
                "padding",
                f"its windows span {extent[0]:,} by {extent[1]:,} cells, which is too large. "
                "Lower the padding, the stride or the size of the window.",
            )
