"""Caffe's inputs and data layers as data layers, with what they did to their pixels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.interop.caffe import schema_pb2 as caffe
from oarlock.interop.caffe.blobs import prefix_of, read_caffemodel
from oarlock.interop.caffe.draft import Draft
from oarlock.interop.caffe.layers import LOSSES, Tops
from oarlock.interop.caffe.steps import Step, tidy
from oarlock.interop.foreign import Known

READERS = {
    "Data": "data_param",
    "ImageData": "image_data_param",
    "HDF5Data": "hdf5_data_param",
    "MemoryData": "memory_data_param",
}
_UNSHAPED = "an input of unknown shape (`oarlock import` takes --input-shape BLOB=C,H,W)"


def _data(net: Draft, blob: str, shape: Sequence[int]) -> Any:
    if len(shape) not in (0, 1, 3):
        net.refuse(f"an input with {len(shape) + 1} axes")
    # Caffe never divided by 255.
    return net.add_data(blob, shape=shape, pixels=False if len(shape) == 3 else None)


def declared_inputs(net: Draft, known: Known) -> Tops:
    shapes, tops = [list(each.dim) for each in net.layer.input_param.shape], []
    for position, blob in enumerate(net.layer.top):
        own = shapes[min(position, len(shapes) - 1)] if shapes else None
        if own is None and blob not in known.shapes:
            net.source.refuse(_UNSHAPED, repr(blob), net.step.path)
        tops.append(_data(net, blob, known.shapes.get(blob) or (own or [])[1:] or [1]))
    return tops


def _channels(net: Draft, reader: caffe.Reader, steps: Sequence[Step], known: Known) -> int:
    """0 if nothing shows it."""
    transform, blob = net.layer.transform_param, net.layer.top[0]
    if net.layer.type == "ImageData" or transform.force_color or transform.force_gray:
        return 3 if reader.is_color and not transform.force_gray else 1
    if reader.channels or len(transform.mean_value) > 1:
        return reader.channels or len(transform.mean_value)
    first = next((each.layer for each in steps if blob in each.layer.bottom), None)
    if (
        first
        and first.type == "Convolution"
        and known.parameters
        and known.parameters.suffix == ".caffemodel"
        and known.parameters.is_file()
    ):
        filters = read_caffemodel(known.parameters).get(f"_{prefix_of(first.name)}.w0")
        return (
            filters.shape[1] * first.convolution_param.group
            if filters is not None and filters.ndim == 4
            else 0
        )
    return 0


def _cropped(net: Draft, x: Any, size: int) -> Any:
    """The middle, as Caffe takes it in testing."""
    for axis, length in enumerate(net.shape(x)[1:], 2):
        if length < size:
            raise net.error(f"its crop_size is {size}, and a side of its images is only {length}.")
        if length > size:
            start = (length - size) // 2
            x = net.add("slice", x, axis=axis, start=start, stop=start + size)
    return x


def _transformed(net: Draft, x: Any, transform: caffe.Transform) -> Any:
    if transform.mirror:
        net.config.data.augment.flip = True
    if transform.crop_size:
        whole, x = x, _cropped(net, x, transform.crop_size)
        how = "read at its crop_size" if x is whole else "cropped in the middle"
        net.note(f"images are {how}. For random crops, set data.augment.crop_padding.")
    if transform.mean_file:
        net.note("its mean_file is not read. Feed it BGR images with that mean already taken off.")
    is_colour = (
        net.shape(x)[:1] == (3,)
        and not transform.mean_file
        and net.layer.type in ("Data", "ImageData")
    )
    if not (is_colour or transform.mean_value or transform.scale != 1):
        return x
    if not transform.scale:
        raise net.error("its scale is 0.")
    return net.add(
        "normalize",
        x,
        mean=map(tidy, transform.mean_value),
        std=[tidy(1 / transform.scale)] if transform.scale != 1 else [],
        reverse_channels=is_colour or None,
    )


def read_data(net: Draft, steps: Sequence[Step], known: Known) -> Tops:
    layer, transform = net.layer, caffe.Transform()
    reader: caffe.Reader = getattr(layer, READERS[layer.type])
    for key in ("scale", "mirror", "crop_size", "mean_file"):
        if reader.HasField(key):
            setattr(transform, key, getattr(reader, key))
    transform.MergeFrom(layer.transform_param)
    if reader.batch_size:
        net.config.training.batch_size = reader.batch_size
    if reader.source:
        net.note(f"its source, {reader.source}, is not read. Name the data in data.train.")
    labels = {s.layer.bottom[-1] for s in steps if s.layer.bottom and s.layer.type in LOSSES}
    read = {blob for s in steps if s.layer.type != "Accuracy" for blob in s.layer.bottom}
    tops = []
    for position, blob in enumerate(layer.top):
        shape: Sequence[int] = known.shapes.get(blob, ())
        if position == 0 and not shape:
            height = transform.crop_size or reader.new_height or reader.height
            width = transform.crop_size or reader.new_width or reader.width
            shape = (height and _channels(net, reader, steps, known), height, width)
        elif not shape and blob not in labels:
            shape = [1] if layer.type != "HDF5Data" or blob not in read else [0]
        if 0 in shape:
            net.source.refuse(_UNSHAPED, repr(blob), net.step.path)
        x = _data(net, blob, shape)
        tops.append(_transformed(net, x, transform) if position == 0 else x)
    return tops
