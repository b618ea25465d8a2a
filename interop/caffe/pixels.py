"""What Caffe did to the pixels of an image before the first layer read them."""

from __future__ import annotations

from pathlib import Path

from oarlock.interop.caffe import schema_pb2 as caffe
from oarlock.interop.caffe.blobs import read_mean
from oarlock.interop.caffe.layer_syntax import find_file, tidy
from oarlock.interop.caffe.net_builder import NetBuilder
from oarlock.kernels.types import Array
from oarlock.proto import LayerConfig


def mean_of(net: NetBuilder, transform: caffe.Transform) -> Array | None:
    """The mean_file, as [channels, height, width]."""
    if not transform.mean_file:
        return None
    if transform.mean_value:
        raise net.error("it has both a mean_file and a mean_value. Remove one.")
    if not (file := find_file(transform.mean_file, Path(net.source.name))):
        raise net.error(
            f"its mean_file, {transform.mean_file!r}, is not there. Put it beside the prototxt, "
            "or give a mean_value for each channel in its place."
        )
    return read_mean(file)


def transformed(
    net: NetBuilder, x: LayerConfig, transform: caffe.Transform, mean: Array | None, is_rgb: bool
) -> LayerConfig:
    """Adds the layers that do what a data layer's transform_param says."""
    if transform.mirror:
        net.config.data.augment.flip = True
    if transform.crop_size:
        x = _cropped(net, x, transform.crop_size)
    if not (is_rgb or transform.mean_file or transform.mean_value or transform.scale != 1):
        return x
    if not transform.scale:
        raise net.error("its scale is 0.")
    return net.add(
        "normalize",
        x,
        mean=map(tidy, transform.mean_value),
        mean_image=_mean_image(net, net.shape(x), mean, transform.crop_size),
        std=[tidy(1 / transform.scale)] if transform.scale != 1 else [],
        reverse_channels=is_rgb or None,
    )


def _cropped(net: NetBuilder, x: LayerConfig, size: int) -> LayerConfig:
    """Adds the layers that crop to the middle, as Caffe does in testing."""
    sides = net.shape(x)[1:]
    for axis, length in enumerate(sides, 2):
        if length < size:
            raise net.error(f"its crop_size is {size}, and a side of its images is only {length}.")
        if length > size:
            start = (length - size) // 2
            x = net.add("slice", x, axis=axis, start=start, stop=start + size)
    # In training Caffe crops at a random place. So does shifting the image within its margin.
    if margin := (min(sides, default=size) - size) // 2:
        net.config.data.augment.crop_padding = margin
    return x


def _mean_image(
    net: NetBuilder, shape: tuple[int, ...], mean: Array | None, crop_size: int
) -> str | None:
    if mean is None or not shape:
        return None
    whole = list(mean.shape)
    if 0 < crop_size <= min(whole[1:]):
        top, left = ((length - crop_size) // 2 for length in whole[1:])
        mean = mean[:, top : top + crop_size, left : left + crop_size]
    if mean.shape != shape:
        raise net.error(
            f"its mean_file is {whole}, and its images are {list(shape)}. Make them the same."
        )
    return " ".join(f"{value:.7g}" for value in mean.ravel().tolist())


def read_as_trained(
    net: NetBuilder, x: LayerConfig, blob: str, trained: caffe.Net, path: Path
) -> None:
    """Has image files prepared for a deploy net as its caffemodel, at `path`, says they were."""
    layers: list[caffe.Layer | caffe.Layer1] = [*trained.layers, *trained.layer]
    readers = [each for each in layers if each.HasField("transform_param")]
    if len(readers) > 1:
        readers = [each for each in readers if blob in each.top[:1]]
    first = net.first_reader(blob)
    # A first layer that training did not have is there to do this itself.
    if not readers or not first or all(each.name != first.name for each in layers):
        return
    transform = readers[0].transform_param
    images = x.caffe_images
    if transform.scale != 1:
        images.scale = tidy(transform.scale)
    images.mean.extend(map(tidy, transform.mean_value))
    if not transform.mean_file:
        return
    name = str(transform.mean_file)
    if file := find_file(name, Path(net.source.name)) or find_file(name, path):
        # The mean of each channel, as Caffe's own classifier takes it.
        images.mean.extend(map(tidy, read_mean(file).mean((1, 2), float).tolist()))
    else:
        images.missing_mean_file = Path(name).name
