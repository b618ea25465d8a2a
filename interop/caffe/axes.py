"""Brings a blob of any number of axes into the shape that a native layer works on.

Native layers know channels only in a vector and in an image. Each function here returns its input
if that suits as it is, or if its shape is not known.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.interop.caffe.net_builder import NetBuilder
from oarlock.proto import LayerConfig


def reshaped(net: NetBuilder, x: LayerConfig, shape: Sequence[int]) -> LayerConfig:
    if not shape or net.shape(x) in ((), tuple(shape)):
        return x
    return net.add("reshape", x, shape=shape)


def swapped(net: NetBuilder, x: LayerConfig, axis: int) -> LayerConfig:
    """`x` with this axis and its channels, axis 1, in each other's places."""
    if axis == 1 or not net.shape(x):
        return x
    order = list(range(1, len(net.shape(x)) + 1))
    order[0], order[axis - 1] = axis, 1
    return net.add("permute", x, order=order)


def has_channels(net: NetBuilder, x: LayerConfig) -> bool:
    """Whether native layers take axis 1 of `x` for its channels."""
    return len(net.shape(x)) in (0, 1, 3)


def with_channels(net: NetBuilder, x: LayerConfig) -> LayerConfig:
    """`x` as a vector or an image, with the same axis 1."""
    if has_channels(net, x):
        return x
    channels, *sides = net.shape(x)
    return reshaped(net, x, (channels, sides[0], math.prod(sides[1:])))
