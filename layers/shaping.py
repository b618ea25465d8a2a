"""Layers that move values about, and compute nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Input, Layer, LayerError, require_numbers
from oarlock.layers.images.geometry import IMG_SIZE, Conf, require_axis
from oarlock.layers.join import copy
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


class Identity(Layer):
    """A layer that only says how to read its input. The network does the rearranging."""

    takes_spare_rows = True

    def forward(self, call: Call) -> None:
        copy(call.kernels, call.inputs[0], call.output)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            copy(call.kernels, gradients.output, dx)


@register
class Flatten(Identity):
    """Makes a vector of its input.

    An image is flattened in the order channel, row, column. An fc does that by itself.
    """

    type_names = ("flatten",)
    fields = ("active_type", "size")
    keeps_signs = True
    example = "{type: flatten}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        self.output = Spec((inputs[0].spec.size,))
        self.reads = [self.output]


@register
class Reshape(Identity):
    """The same values, in the same order, in another shape.

    The shape leaves out the batch. Three sizes make an image, [channels, height, width].
    """

    type_names = ("reshape",)
    fields = ("shape", "active_type", "size")
    keeps_signs = True
    example = "{type: reshape, shape: [1, -1, 2]}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        (name, spec) = inputs[0]
        shape = list(config.shape)
        known = [size for size in shape if size != -1]
        if not shape or len(known) < len(shape) - 1 or min(known, default=1) < 1:
            problem = f"shape is {shape}. Give sizes of 1 or more, of which one may be -1."
            raise LayerError(problem, "shape")
        self.output = Spec(tuple(spec.size // math.prod(known) if n == -1 else n for n in shape))
        if self.output.size != spec.size:
            problem = (
                f"{name!r} is {spec}, and its {spec.size} values do not fill the shape {shape}."
            )
            raise LayerError(f"{problem} Change it; one size may be -1.", "shape")
        self.reads = [self.output]


class _Boxed(Layer):
    """A layer whose output is a box within its input, or the other way round."""

    _box: tuple[slice, ...]
    takes_spare_rows = True

    def _set_box(self, box: Sequence[slice]) -> None:
        self.box = box  # in the public order
        self._box = (slice(None), *((*box[1:], box[0]) if len(box) == 3 else box))

    def _cut(self, call: Call, whole: Array, part: Array) -> None:
        call.kernels.compute_on(call.kernels.xp.copyto, part, whole[self._box])

    def _paste(self, call: Call, part: Array, whole: Array) -> None:
        def paste(part: Array, whole: Array) -> None:
            whole.fill(0)
            whole[self._box] = part

        call.kernels.compute_on(paste, part, whole)


@register
class Slice(_Boxed):
    """A stretch of its input along one axis.

    It keeps the positions from start to before stop. The default axis is that of an image's
    channels, or of a vector's values.
    """

    type_names = ("slice",)
    fields = ("axis", "start", "stop", "active_type", "size")
    example = "{type: slice, axis: 1, start: 0, stop: 2}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        (name, spec) = inputs[0]
        axis = require_axis(config, inputs[0])
        length = spec.shape[axis]
        ends = config.start, config.stop if config.HasField("stop") else length
        start, stop = (end + length if end < 0 else end for end in ends)
        if not 0 <= start < stop <= length:
            raise LayerError(
                f"{name!r} is {spec}, so axis {axis + 1} has {length} positions, and {ends[0]} to "
                f"{ends[1]} is no stretch of them. Keep start below stop, within 0 to {length}.",
                "stop" if 0 <= start < length else "start",
            )
        box = [slice(0, size) for size in spec.shape]
        box[axis] = slice(start, stop)
        self._set_box(box)
        self.reads = [Spec(spec.shape)]
        self.output = Spec(tuple(s.stop - s.start for s in box))

    def forward(self, call: Call) -> None:
        self._cut(call, call.inputs[0], call.output)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            self._paste(call, gradients.output, dx)


@register
class Pad(_Boxed):
    """Adds zeros around an image.

    It can add channels, rows and columns, and a different number at each side.
    """

    type_names = ("pad",)
    fields = ("pad_conf", "active_type", "inputs.pad_conf", "size", "height", "width")
    example = "{type: pad, pad_conf: {pad_h: [0, 1], pad_w: 2}}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        message = config.inputs[0].pad_conf
        image = Conf(message.image_conf, 0, inputs[0], "pad_conf", "image_conf").image(IMG_SIZE)
        box = []
        shape = []
        for key, size in zip(("pad_c", "pad_h", "pad_w"), image, strict=True):
            borders = list(getattr(message, key)) or [0]
            if len(borders) > 2:
                problem = f"{key} is {borders}. Give [before, after], or one number for both."
                raise LayerError(problem, "inputs", 0, "pad_conf", key)
            box.append(slice(borders[0], borders[0] + size))
            shape.append(borders[0] + size + borders[-1])
        self._set_box(box)
        self.reads = [Spec(image)]
        self.output = Spec(tuple(shape))

    def forward(self, call: Call) -> None:
        self._paste(call, call.inputs[0], call.output)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            self._cut(call, gradients.output, dx)
