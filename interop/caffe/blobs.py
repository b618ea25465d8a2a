"""The weights in a caffemodel, under the names that an imported net gives its parameters."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from oarlock.errors import DataError
from oarlock.graph.graph import Graph
from oarlock.interop.caffe import schema_pb2 as caffe
from oarlock.kernels.types import Array
from oarlock.system.files import read_bytes
from oarlock.system.resources import shortage

_LAYER_FIELDS = {2: 4, 100: 1}  # in a net, each syntax's field, with that of a layer's name


def prefix_of(layer_name: str) -> str:
    """A Caffe layer's name without colons, which mark a layer's extra output in ours."""
    return layer_name.replace(":", "_")


def _array(blob: caffe.Blob, place: str) -> Array:
    old = ("num", "channels", "height", "width")
    is_old = any(blob.HasField(key) for key in old)
    shape = [getattr(blob, key) for key in old] if is_old else list(blob.shape.dim)
    values = np.array(blob.double_data or blob.data, np.float32)
    if min(shape, default=0) < 0 or len(shape) > 32 or math.prod(shape) != values.size:
        raise DataError(
            f"{place}: its shape is {shape}, but it has {values.size:,} values. Copy it again."
        )
    return values.reshape(shape)


def _varint(content: bytes, at: int) -> tuple[int, int]:
    """The protobuf varint at a position, and where it ends. Raises IndexError if it is cut."""
    value = 0
    for shift in range(0, 70, 7):
        value |= (content[at] & 127) << shift
        at += 1
        if content[at - 1] < 128:
            break
    return value, at


def _damage(content: bytes) -> str:
    """What is wrong with a caffemodel that does not parse.

    The library says only that it failed, so this follows the lengths to where they overrun.
    """
    at = 0
    name_field = 0
    name = ""
    problem = "it is damaged, or not a caffemodel"
    try:
        while at < len(content):
            tag, at = _varint(content, at)
            length, at = _varint(content, at) if tag & 7 in (0, 2) else (0, len(content))
            if tag & 7 != 2:
                continue
            if at + length <= len(content):
                if tag >> 3 == name_field:
                    name = content[at : at + length].decode(errors="replace")[:100]
                at += length
            elif name_field or tag >> 3 not in _LAYER_FIELDS:
                break
            else:  # go into the layer, for its name
                name_field = _LAYER_FIELDS[tag >> 3]
                problem = f"promises {length:,} bytes, and {len(content) - at:,} follow"
    except IndexError:
        pass
    return f"it is cut short: layer {name!r} {problem}" if name_field else problem


def read_mean(path: Path) -> Array:
    """A mean_file, as [channels, height, width]."""
    try:
        mean = _array(caffe.Blob.FromString(read_bytes(path, DataError)), str(path))
    except DecodeError:
        raise DataError(f"{path}: this mean_file is damaged. Copy it again.") from None
    shape = mean.shape[-3:]
    if len(shape) < 3 or not 0 < math.prod(shape) == mean.size or not np.isfinite(mean).all():
        raise DataError(f"{path}: a mean_file holds one image of numbers, and this does not.")
    return mean.reshape(shape)


def read_trained_net(path: Path) -> caffe.Net:
    """The net in a caffemodel, which has every layer that was trained."""
    if problem := shortage(3 * path.stat().st_size):
        raise DataError(f"{path}: reading it needs {problem}.")
    content = read_bytes(path, DataError)
    try:
        return caffe.Net.FromString(content)
    except DecodeError:
        raise DataError(f"{path}: {_damage(content)}. Copy the file again.") from None


def read_caffemodel(path: Path) -> dict[str, Array]:
    """Every blob of a caffemodel, by the name of its parameter."""
    net = read_trained_net(path)
    arrays: dict[str, Array] = {}
    layers: list[caffe.Layer | caffe.Layer1] = [*net.layers, *net.layer]
    for layer in (each for each in layers if each.blobs and isinstance(each.name, str)):
        blobs = [
            _array(blob, f"{path}: blob {n} of layer {layer.name!r}")
            for n, blob in enumerate(layer.blobs)
        ]
        own = dict(zip(("w0", "wbias", "w3"), blobs, strict=False))
        if layer.type == "BatchNorm" and len(blobs) == 3 and blobs[2].size == 1:
            count = blobs[2].item()  # the other two are sums
            mean, variance = (each / count if count else 0 * each for each in blobs[:2])
            own = {"w0": np.ones_like(mean), "w1": mean, "w2": variance}
        arrays |= {f"_{prefix_of(layer.name)}.{key}": value for key, value in own.items()}
    if not layers or any(layer.HasField("layer") for layer in net.layers):
        raise DataError(f"{path}: it holds no layers, or is of Caffe's oldest format, V0.")
    return arrays


def read_weights(path: Path, graph: Graph) -> dict[str, Array]:
    """The weights in a caffemodel, which must have no blob that its layer in `graph` lacks."""
    arrays = read_caffemodel(path)
    for name in arrays.keys() - graph.parameters.keys():
        layer, _, key = name[1:].rpartition(".")
        weights = graph.parameters.get(f"_{layer}.w0")
        if weights and key != "w0" and not graph.get_node(weights.layer).parameter("bias"):
            raise DataError(
                f"{path}: layer {layer!r} has more blobs there than in the net, as for a bias."
            )
    return arrays
