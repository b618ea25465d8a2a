"""Convolution and its transpose, which are each other's gradient.

exconv:   x: [rows, H, W, C]   w: [F, C / groups, fh, fw]   y: [rows, OH, OW, F]
exconvt:  x: [rows, H, W, C]   w: [C, F / groups, fh, fw]   y: [rows, OH, OW, F]
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array, Pair, Window
from oarlock.kernels.weights import WeightUse
from oarlock.layers.base import (
    Call,
    Gradients,
    Input,
    Layer,
    LayerError,
    require_numbers,
    sum_over_inputs,
    weights_and_bias,
)
from oarlock.layers.images.geometry import IMG_SIZE, OUTPUT, Conf
from oarlock.layers.registry import register
from oarlock.proto import ConvConfig, LayerConfig
from oarlock.values.spec import Spec

_FILTER = ("filter_size_y", "filter_size")


class _Branch(NamedTuple):
    """The convolution of one input."""

    window: Window
    image: tuple[int, int, int]
    weights: tuple[int, ...]
    output: Pair
    fan_in: float
    products: int  # multiply-adds for one row


class _Convolution(Layer):
    """What a convolution and its transpose share: everything but the direction."""

    fields = (
        "num_filters",
        "active_type",
        "conv_conf",
        "bias",
        "shared_biases",
        "bias_parameter_name",
        "inputs.input_parameter_name",
        "inputs.conv_conf",
        "size",
        "height",
        "width",
        "partial_sum",
    )
    input_counts = (1, math.inf)

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        if not config.num_filters:
            raise LayerError("it needs num_filters: its output channels, 1 or more.", "num_filters")
        require_numbers(inputs)
        branches = []
        for position, source in enumerate(inputs):
            message = config.inputs[position].conv_conf
            conf = Conf(message, position, source, "conv_conf")
            window = Window(
                conf.size(_FILTER),
                conf.pair(("stride_y", "stride"), (1, 1)),
                conf.padding(),
                conf.pair(("dilation_y", "dilation"), (1, 1)),
            )
            branches.append(self._branch(config, message, conf, window))
            (height, width) = branches[-1].output
            first = branches[0].output
            if (height, width) != first:
                raise conf.error(
                    "filter_size",
                    f"{inputs[0].name!r} gives a {first[0]}x{first[1]} output and {source.name!r} "
                    f"a {height}x{width} one. They are summed: change a filter, stride or "
                    "padding so that they agree.",
                )
        self.reads = [Spec(branch.image) for branch in branches]
        self.output = Spec((config.num_filters, *branches[0].output))
        self.parameters = weights_and_bias(
            config,
            [branch.weights for branch in branches],
            max(1, sum(branch.fan_in for branch in branches)),
            (config.num_filters,) if config.shared_biases else self.output.shape,
            WeightUse.FILTERS if all(map(self._is_dense, branches)) else WeightUse.CHANNELS,
        )
        self.flops = 2 * sum(branch.products for branch in branches)
        self.windows = [branch.window for branch in branches]
        biased = len(self.parameters) > len(inputs)
        self.has_channel_bias = biased and config.shared_biases
        self._unshared_bias = biased and not config.shared_biases
        self.is_plain = len(inputs) == 1 and not self._unshared_bias  # one call of a kernel

    def _is_dense(self, branch: _Branch) -> bool:
        """Whether each filter is convolved with all the channels."""
        return False

    @abstractmethod
    def _branch(
        self, config: LayerConfig, message: ConvConfig, conf: Conf, window: Window
    ) -> _Branch: ...

    @abstractmethod
    def _convolve(
        self, kernels: Kernels, x: Array, w: Array, b: Array | None, y: Array, window: Window
    ) -> None: ...

    @abstractmethod
    def _input_gradient(
        self, kernels: Kernels, dy: Array, w: Array, dx: Array, window: Window
    ) -> None: ...

    @abstractmethod
    def _weight_gradient(
        self, kernels: Kernels, x: Array, dy: Array, dw: Array, window: Window
    ) -> None: ...

    def forward(self, call: Call) -> None:
        def convolve(i: int, y: Array) -> None:
            x = call.inputs[i]
            w = call.parameters[i]
            bias = call.parameters[-1] if self.has_channel_bias and i == 0 else None
            self._convolve(call.kernels, x, w, bias, y, self.windows[i])

        sum_over_inputs(call, convolve)
        if self._unshared_bias:
            stored = self._channels_last(call, "bias")
            call.kernels.matrix.transpose(
                call.parameters[-1].reshape(1, stored.shape[2], -1), stored
            )
            call.kernels.matrix.add(stored, call.output)

    def backward(self, call: Call, gradients: Gradients) -> None:
        kernels = call.kernels
        dy = gradients.output
        db = gradients.parameters[-1]
        if self.has_channel_bias and db is not None:
            kernels.matrix.sum_rows(dy, db)
        elif self._unshared_bias and db is not None:
            stored = self._channels_last(call, "bias gradient")
            kernels.matrix.sum_rows(dy, stored)
            kernels.matrix.transpose(stored, db.reshape(1, stored.shape[2], -1))
        for i, window in enumerate(self.windows):
            if (dw := gradients.parameters[i]) is not None:
                self._weight_gradient(kernels, call.inputs[i], dy, dw, window)
            if (dx := gradients.inputs[i]) is not None:
                self._input_gradient(kernels, dy, call.parameters[i], dx, window)

    def _channels_last(self, call: Call, name: str) -> Array:
        filters, height, width = self.output.shape
        return call.scratch(name, (1, height * width, filters))


def _groups(conf: Conf, message: ConvConfig, channels: int, filters: int) -> int:
    groups = message.groups or 1
    common = math.gcd(channels, filters)
    for count, what in ((channels, "input channels"), (filters, "filters")):
        if count % groups:
            raise conf.error(
                "groups",
                f"groups is {groups}, which does not divide the {count} {what}. It must divide "
                f"both the {channels} channels and the {filters} filters, as {common} does.",
            )
    return groups


@register
class Conv(_Convolution):
    """Convolution: slides filters over an image.

    It is a cross-correlation with zero padding. Along each axis the output has
    (input + 2 * padding - dilation * (filter - 1) - 1) / stride + 1 cells, rounded down unless
    caffe_mode is false. The weights are [num_filters, channels / groups, height, width]. Each input
    has its own weights and conv_conf, and the results are summed. With groups and num_filters both
    equal to the channels, it is a depthwise convolution.
    """

    type_names = ("exconv",)
    example = "{type: exconv, num_filters: 16, conv_conf: {filter_size: 3, padding: 1}}"

    def _branch(
        self, config: LayerConfig, message: ConvConfig, conf: Conf, window: Window
    ) -> _Branch:
        channels, height, width = image = conf.image(IMG_SIZE)
        own = channels // _groups(conf, message, channels, config.num_filters)
        conf.check("filter_channels", own, f"channels / groups is {own}")
        output = conf.window_counts(window, (height, width), not message.caffe_mode, _FILTER)
        conf.check_pair(OUTPUT, output, "the output")
        conf.check_extent(window, channels, (height, width), output)
        weights = (config.num_filters, own, *window.size)
        fan_in = math.prod(weights[1:])
        return _Branch(window, image, weights, output, fan_in, math.prod((*weights, *output)))

    def _is_dense(self, branch: _Branch) -> bool:
        return branch.weights[1] == branch.image[0]

    def _convolve(
        self, kernels: Kernels, x: Array, w: Array, b: Array | None, y: Array, window: Window
    ) -> None:
        kernels.conv.forward(x, w, b, y, window)

    def _input_gradient(
        self, kernels: Kernels, dy: Array, w: Array, dx: Array, window: Window
    ) -> None:
        kernels.conv.transposed(dy, w, None, dx, window)

    def _weight_gradient(
        self, kernels: Kernels, x: Array, dy: Array, dw: Array, window: Window
    ) -> None:
        kernels.conv.weight_gradient(x, dy, dw, window)


@register
class TransposedConv(_Convolution):
    """Transposed convolution: enlarges an image, undoing the shape of an exconv.

    Along each axis the output has (input - 1) * stride + dilation * (filter - 1) + 1 - 2 * padding
    cells, or stride - 1 fewer if caffe_mode is false. The matching exconv maps `stride` sizes in a
    row to the same input, and img_size picks a larger one of them: with filter 3, stride 2 and
    padding 1, 16 becomes 31, or 32 with `img_size: 32`. The weights are
    [channels, num_filters / groups, height, width]. Each input has its own weights and conv_conf,
    and the results are summed.
    """

    type_names = ("exconvt",)
    example = "{type: exconvt, num_filters: 8, conv_conf: {filter_size: 4, stride: 2, padding: 1}}"

    def _branch(
        self, config: LayerConfig, message: ConvConfig, conf: Conf, window: Window
    ) -> _Branch:
        channels, height, width = image = conf.image(OUTPUT)
        groups = _groups(conf, message, channels, config.num_filters)
        own = config.num_filters // groups
        conf.check("filter_channels", own, f"num_filters / groups is {own}")
        output = _transposed_size(config, message, conf, window, (height, width))
        conf.check_extent(window, config.num_filters, output, (height, width))
        weights = (channels, own, *window.size)
        fan_in = channels // groups * math.prod(window.size) / math.prod(window.stride)
        return _Branch(window, image, weights, output, fan_in, math.prod(weights) * height * width)

    def _convolve(
        self, kernels: Kernels, x: Array, w: Array, b: Array | None, y: Array, window: Window
    ) -> None:
        kernels.conv.transposed(x, w, b, y, window)

    def _input_gradient(
        self, kernels: Kernels, dy: Array, w: Array, dx: Array, window: Window
    ) -> None:
        kernels.conv.forward(dy, w, None, dx, window)

    def _weight_gradient(
        self, kernels: Kernels, x: Array, dy: Array, dw: Array, window: Window
    ) -> None:
        kernels.conv.weight_gradient(dy, x, dw, window)


def _transposed_size(
    config: LayerConfig, message: ConvConfig, conf: Conf, window: Window, image: Pair
) -> Pair:
    """The output size that the config asks for or, failing that, the smallest there can be."""
    choices = []
    for axis, stride in enumerate(window.stride):
        first = window.reach(axis, image[axis]) - 2 * window.padding[axis]
        first -= 0 if message.caffe_mode else stride - 1
        choices.append(range(max(first, 1), first + stride))
        if not choices[axis]:
            raise conf.error(
                "padding",
                f"a padding of {window.padding[axis]} leaves nothing of the output. Lower it.",
            )
    given_y, given_x = conf.given(IMG_SIZE)
    given = [given_y or config.height, given_x or config.width]
    if not given[0] and given[1] in choices[0]:
        given[0] = given[1]
    if not any(given) and config.size:
        # A size settles it if both axes grow by the same number of cells.
        gap = choices[1][0] - choices[0][0]
        area = config.size // config.num_filters
        height = (math.isqrt(gap * gap + 4 * area) - gap) // 2
        if height in choices[0] and height + gap in choices[1]:
            given = [height, height + gap]
    for axis, side in ((1, "width"), (0, "height")):
        if given[axis] and given[axis] not in choices[axis]:
            lowest = choices[axis][0]
            highest = choices[axis][-1]
            possible = f"{lowest} to {highest}" if highest > lowest else f"only {lowest}"
            key = IMG_SIZE[axis] if conf.given(IMG_SIZE)[axis] else side
            raise conf.error(
                key,
                f"{key} is {given[axis]}, but this filter, stride and padding turn a {side} of "
                f"{image[axis]} into {possible}. Choose from that, or leave it out.",
            )
    return given[0] or choices[0][0], given[1] or choices[1][0]
