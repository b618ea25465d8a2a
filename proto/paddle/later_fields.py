"""The fields that PaddlePaddle's later parsers, 0.10 and 0.11, write."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import Message

from oarlock.proto.model_config_pb2 import LayerConfig, ModelConfig, PoolConfig
from oarlock.proto.source import Source

# The schema has these under two numbers: ours, and theirs, which a binary file uses.
_RENUMBERED = ("paddle_dilation", "paddle_dilation_y", "paddle_epsilon")
_DEPTHS = ("filter_size_z", "size_z", "padding_z", "stride_z", "output_z", "img_size_z")
_WITH_SIDES = (
    *("data", "exconv", "exconvt", "cudnn_conv", "cudnn_convt", "pool", "norm", "maxout", "pad"),
    *("bilinear_interp", "batch_norm", "cudnn_batch_norm", "mixed", "concat2"),
)
_log = logging.getLogger(__name__)


def translate_later_fields(model: ModelConfig, source: Source) -> None:
    """Moves those that we have too, drops those that say nothing, and refuses the rest."""
    is_later = any(layer.HasField("depth") for layer in model.layers)
    for index, layer in enumerate(model.layers):
        path = ("model", "layers", index)
        for message in _messages_in(layer):
            for field, value in message.ListFields():
                if field.name in _RENUMBERED:
                    setattr(message, field.name.removeprefix("paddle_"), value)
                    message.ClearField(field.name)
                elif field.name in _DEPTHS and not layer.type.endswith("3d"):
                    if value > 1:
                        source.refuse("images with a depth", repr(layer.name), path)
                    message.ClearField(field.name)
        for each in layer.inputs:
            if each.pool_conf.HasField("exclude_mode"):
                if not _averages_alike(each.pool_conf):
                    source.refuse("the exclude_mode of a pool", repr(layer.name), path)
                each.pool_conf.ClearField("exclude_mode")
            elif is_later and _averages_padding(each.pool_conf):
                _log.warning(
                    "%s: the average of %r counts its padding, as in PaddlePaddle 0.10. Later "
                    "versions leave that out, so its borders may differ.",
                    source.where(path),
                    layer.name,
                )


def drop_copied_shape(layer: LayerConfig) -> None:
    """Drops the sides that the parser handed on from an input. An image layer's conf has them."""
    if layer.type not in _WITH_SIDES or layer.depth > 1:
        layer.ClearField("height")
        layer.ClearField("width")
    layer.ClearField("depth")


def _messages_in(message: Any) -> Iterator[Any]:
    """The message, and all those within it."""
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if isinstance(value, Message) else value:
                yield from _messages_in(inner)


def _averages_padding(conf: PoolConfig) -> bool:
    return "avg" in conf.pool_type and bool(conf.padding or conf.padding_y)


def _averages_alike(conf: PoolConfig) -> bool:
    """Whether exclude_mode comes to our average, which counts padding but no overhang."""
    if conf.exclude_mode or "avg" not in conf.pool_type:
        return not _averages_padding(conf)
    return not any((output - 1) * stride > room for room, stride, output in pool_axes(conf))


def pool_axes(conf: PoolConfig) -> list[tuple[int, int, int]]:
    """For each axis: how far a window can move within the padded image, its step, and the count."""
    padding_y = conf.padding_y if conf.HasField("padding_y") else conf.padding
    stride = conf.stride or 1
    return [
        (conf.img_size + 2 * conf.padding - conf.size_x, stride, conf.output_x),
        (
            (conf.img_size_y or conf.img_size) + 2 * padding_y - (conf.size_y or conf.size_x),
            conf.stride_y or stride,
            conf.output_y or conf.output_x,
        ),
    ]
