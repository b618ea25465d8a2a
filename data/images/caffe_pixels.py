"""Image files as Caffe reads them, for a data layer that has `caffe_images`."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import numpy.typing as npt
from PIL import Image

from oarlock.data.images.column import ImageColumn
from oarlock.data.images.image_source import ImageSource
from oarlock.data.images.pixel_arrays import ImageError, pixels, upright_size
from oarlock.errors import DataError
from oarlock.proto.model_config_pb2 import CaffeImageConfig


def caffe_column(
    sources: list[ImageSource], shape: tuple[int, ...], config: CaffeImageConfig
) -> ImageColumn:
    """The column of these images, with Caffe's resizing, channel order, mean and scale."""
    if config.missing_mean_file:
        raise DataError(
            f"the net was trained with the mean_file {config.missing_mean_file!r}, and image files "
            "need it. Put it beside the prototxt, and import the net again."
        )
    dtype = np.float32 if config.mean or config.scale != 1 else np.uint8
    return ImageColumn(sources, functools.partial(_input, shape=shape, config=config), shape, dtype)


def _input(
    image: Image.Image, shape: tuple[int, ...], config: CaffeImageConfig
) -> npt.NDArray[Any]:
    channels, height, width = shape
    if image.has_transparency_data and channels != 4:  # OpenCV drops the alpha channel
        image = image.convert("RGBA").convert("RGB")
    planes = _fitted(pixels(image, (channels, *upright_size(image))), height, width, config)
    if config.reverse_channels:
        planes = planes[::-1]
    mean = np.reshape(list(config.mean) or 0.0, (-1, 1, 1))
    return np.asarray((planes - mean) * config.scale, np.float32)


def _fitted(
    planes: npt.NDArray[Any], height: int, width: int, config: CaffeImageConfig
) -> npt.NDArray[Any]:
    rows, columns = planes.shape[1:]
    if (rows, columns) == (height, width):
        return planes
    if config.other_sizes == "resize":
        return _resized(_resized(planes, 1, height), 2, width).round()
    if config.other_sizes == "refuse":
        raise ImageError(
            f"it is {rows}x{columns}, and the net crops {height}x{width} from images of a size "
            "that only its database knew. Import it with --input-shape BLOB=C,H,W."
        )
    if rows < height or columns < width:
        raise ImageError(
            f"it is {rows}x{columns}, and the net crops {height}x{width} from it. Enlarge it, or "
            "give the net a new_height and a new_width."
        )
    top = (rows - height) // 2
    left = (columns - width) // 2
    return planes[:, top : top + height, left : left + width]


def _resized(planes: npt.NDArray[Any], axis: int, size: int) -> npt.NDArray[Any]:
    """Blends the two nearest pixels, as OpenCV does. Pillow would also blur what it shrinks."""
    last = planes.shape[axis] - 1
    places = ((np.arange(size) + 0.5) * (last + 1) / size - 0.5).clip(0, last)
    before = places.astype(int)
    shares = (places - before).reshape(-1, *[1] * (2 - axis))
    after = np.minimum(before + 1, last)
    return np.asarray(planes.take(before, axis) * (1 - shares) + planes.take(after, axis) * shares)
