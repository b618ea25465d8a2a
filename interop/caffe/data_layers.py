"""Caffe's inputs and data layers as data layers."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from oarlock.interop.caffe import schema_pb2 as caffe
from oarlock.interop.caffe.blobs import prefix_of, read_caffemodel, read_trained_net
from oarlock.interop.caffe.layer_syntax import NetStep
from oarlock.interop.caffe.losses import LOSSES
from oarlock.interop.caffe.net_builder import NetBuilder, Tops
from oarlock.interop.caffe.pixels import mean_of, read_as_trained, transformed
from oarlock.interop.imported import ImportOptions
from oarlock.kernels.types import Array
from oarlock.proto import LayerConfig

READERS = {
    "Data": "data_param",
    "ImageData": "image_data_param",
    "HDF5Data": "hdf5_data_param",
    "MemoryData": "memory_data_param",
}
_DECODERS = ("Data", "ImageData")  # they held images; the others were given blobs
_SCORERS = (*LOSSES, "Accuracy", "Silence")
_UNSHAPED = "an input of unknown shape (`oarlock import` takes --input-shape BLOB=C,H,W)"


def _data(
    net: NetBuilder, blob: str, batch_size: int, shape: Sequence[int], is_rgb: bool = False
) -> LayerConfig:
    layer = net.add_data(blob, batch_size, shape=shape)
    if len(shape) > 1:
        layer.pixels = False  # Caffe never divided by 255
    if len(shape) == 3:
        layer.caffe_images.other_sizes = "resize"
        if shape[0] == 3 and not is_rgb:
            layer.caffe_images.reverse_channels = True
    return layer


def _caffemodel(options: ImportOptions) -> Path | None:
    path = options.parameters
    return path if path and path.suffix == ".caffemodel" and path.is_file() else None


def declared_inputs(net: NetBuilder, options: ImportOptions) -> Tops:
    """The data layers of an Input layer."""
    shapes = [list(each.dim) for each in net.layer.input_param.shape]
    tops = []
    for position, blob in enumerate(net.layer.top):
        batch_size, *own = (shapes[min(position, len(shapes) - 1)] if shapes else []) or [1]
        shape = options.shapes.get(blob) or ((own or [1]) if shapes else [])
        if not shape:
            net.source.refuse(_UNSHAPED, repr(blob), net.step.path)
        tops.append(_data(net, blob, batch_size, shape))
    if tops and len(tops[0].shape) == 3 and (path := _caffemodel(options)):
        read_as_trained(net, tops[0], net.layer.top[0], read_trained_net(path), path)
    return tops


def _channels(net: NetBuilder, reader: caffe.Reader, options: ImportOptions) -> int:
    """The number of channels of a data layer's images; 0 if nothing shows it."""
    transform = net.layer.transform_param
    if net.layer.type == "ImageData" or transform.force_color or transform.force_gray:
        return 3 if reader.is_color and not transform.force_gray else 1
    if reader.channels or len(transform.mean_value) > 1:
        return reader.channels or len(transform.mean_value)
    first = net.first_reader(net.layer.top[0])
    if first and first.type == "Convolution" and (path := _caffemodel(options)):
        filters = read_caffemodel(path).get(f"_{prefix_of(first.name)}.w0")
        if filters is not None and filters.ndim == 4:
            return int(filters.shape[1] * first.convolution_param.group)
    return 0


def _uncropped_shape(
    net: NetBuilder, reader: caffe.Reader, mean: Array | None, options: ImportOptions
) -> tuple[int, ...]:
    """The shape of the first top before any crop; empty if nothing shows it."""
    if given := options.shapes.get(net.layer.top[0]):
        return given
    if height := reader.new_height or reader.height:
        return _channels(net, reader, options), height, reader.new_width or reader.width
    return () if mean is None else mean.shape


def _first_top(net: NetBuilder, reader: caffe.Reader, options: ImportOptions) -> LayerConfig:
    blob = net.layer.top[0]
    transform = caffe.Transform()
    for key in ("scale", "mirror", "crop_size", "mean_file"):
        if reader.HasField(key):
            setattr(transform, key, getattr(reader, key))
    transform.MergeFrom(net.layer.transform_param)
    mean = mean_of(net, transform)
    uncropped = _uncropped_shape(net, reader, mean, options)
    side = transform.crop_size
    shape = uncropped or (side and _channels(net, reader, options), side, side)
    if 0 in shape:
        net.source.refuse(_UNSHAPED, repr(blob), net.step.path)
    is_rgb = len(shape) == 3 and shape[0] == 3 and net.layer.type in _DECODERS
    x = _data(net, blob, reader.batch_size, shape, is_rgb)
    if not uncropped:
        # An ImageData crops each file as it is. A database may have been made of resized ones.
        x.caffe_images.other_sizes = "crop" if net.layer.type == "ImageData" else "refuse"
    return transformed(net, x, transform, mean, is_rgb)


def read_data(net: NetBuilder, steps: Sequence[NetStep], options: ImportOptions) -> Tops:
    """The data layers of a layer that read a database or files, with its transform."""
    layer = net.layer
    reader: caffe.Reader = getattr(layer, READERS[layer.type])
    if reader.batch_size:
        net.config.training.batch_size = reader.batch_size
    if reader.source:
        net.warn(f"its source, {reader.source}, is not read. Name the data in data.train.")
    labels = {s.layer.bottom[-1] for s in steps if s.layer.bottom and s.layer.type in LOSSES}
    # A label takes its shape from its loss, which is too late for any other layer.
    labels -= {b for s in steps if s.layer.type not in _SCORERS for b in s.layer.bottom}
    read = {blob for s in steps if s.layer.type != "Accuracy" for blob in s.layer.bottom}
    tops = [_first_top(net, reader, options)] if layer.top else []
    for blob in layer.top[1:]:
        shape: Sequence[int] = options.shapes.get(blob, ())
        if not shape and blob not in labels:
            shape = [1] if layer.type != "HDF5Data" or blob not in read else [0]
        if 0 in shape:
            net.source.refuse(_UNSHAPED, repr(blob), net.step.path)
        tops.append(_data(net, blob, reader.batch_size, shape))
    return tops
