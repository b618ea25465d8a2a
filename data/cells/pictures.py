"""Image files as arrays."""

from __future__ import annotations

import contextlib
import io
import struct
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
from PIL import Image, ImageOps

Source: TypeAlias = "Path | bytes | npt.NDArray[Any]"

_TURNED = (5, 6, 7, 8)  # the EXIF orientations that swap height and width
_ORIENTATION = 0x0112
_MOST_RESIZED = 1 << 24  # pixels
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")  # some others run outside programs

# Pillow warns at half of its limit, and we say so only at the limit.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class PictureError(Exception):
    """What is wrong with an image. The caller knows where it was named."""


@contextlib.contextmanager
def opened(cell: Source) -> Iterator[Image.Image]:
    """A file, or an array that is [H, W], [C, H, W] or [H, W, C]."""
    try:
        with _open(cell) as image:
            yield image
    except FileNotFoundError:
        raise PictureError("there is no such file. Correct its path.") from None
    except Image.DecompressionBombError:
        most = 2 * (Image.MAX_IMAGE_PIXELS or 0)
        raise PictureError(f"it has more than {most:,} pixels. Make it smaller.") from None
    except (OSError, ValueError, TypeError, SyntaxError, EOFError, struct.error) as error:
        reason = getattr(error, "strerror", None) or "it is damaged, cut short, or not an image"
        raise PictureError(f"cannot read it: {reason}. Replace or remove it.") from None


def _open(cell: Source) -> Image.Image:
    if isinstance(cell, np.ndarray):
        return _of_array(cell)
    return Image.open(io.BytesIO(cell) if isinstance(cell, bytes) else cell, formats=_FORMATS)


def is_image(content: bytes) -> bool:
    """Whether these are the bytes of an image file."""
    with contextlib.suppress(PictureError), opened(content):
        return True
    return False


def _of_array(array: npt.NDArray[Any]) -> Image.Image:
    if array.ndim == 3 and array.shape[0] in (1, 3, 4) and array.shape[2] not in (1, 3):
        array = array.transpose(1, 2, 0)
    if array.dtype.kind == "b":
        array = array * np.uint8(255)
    elif array.dtype.kind == "f" and array.shape[2:] in ((3,), (4,)):
        if not 0 <= array.min() <= array.max() <= 255:
            raise PictureError("its values are not from 0 to 1, nor to 255. Scale them.")
        array = (array * (255 if array.max() <= 1 else 1)).round().astype(np.uint8)
    elif array.dtype.kind in "iu" and 0 <= array.min() <= array.max() <= 255:
        array = array.astype(np.uint8)
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)


def upright_size(image: Image.Image) -> tuple[int, int]:
    """Its height and width."""
    is_turned = image.getexif().get(_ORIENTATION) in _TURNED
    return image.size if is_turned else image.size[::-1]


def is_deep(image: Image.Image) -> bool:
    """Whether it has more than 8 bits for a value."""
    return image.mode.startswith(("I", "F"))


def _resized(image: Image.Image, width: int, height: int, crop: float) -> Image.Image:
    """With `crop`, the rounding is that of torchvision's Resize and CenterCrop."""
    if not crop:
        return image.resize((width, height), Image.Resampling.BILINEAR)
    least = int(width / crop), int(height / crop)
    axis = 0 if least[0] * image.height >= least[1] * image.width else 1  # the one that just fits
    across, down = (least[axis] * side // image.size[axis] for side in image.size)
    left, top = round((across - width) / 2), round((down - height) / 2)
    if across * down <= _MOST_RESIZED:
        whole = image.resize((across, down), Image.Resampling.BICUBIC)
        return whole.crop((left, top, left + width, top + height))
    # A long, thin strip would be huge. Resizing only its middle differs by a level or two.
    scales = (image.width / across, image.height / down) * 2
    x0, y0, x1, y1 = (
        s * n for s, n in zip(scales, (left, top, left + width, top + height), strict=True)
    )
    box = x0, y0, min(x1, image.width), min(y1, image.height)
    return image.resize((width, height), Image.Resampling.BICUBIC, box)


def pixels(
    image: Image.Image, shape: tuple[int, ...], white: float = 0, crop: float = 0
) -> npt.NDArray[Any]:
    """[C, H, W] of uint8; or float32, if a deep image is to be divided by `white`.

    What is transparent is white.
    """
    channels, height, width = shape
    image.draft(None, (2 * max(shape[1:]),) * 2)  # a large JPEG decodes faster at a smaller size
    image = ImageOps.exif_transpose(image)
    if is_deep(image):
        grey = np.asarray(image, np.float32) / (white or (1 if image.mode == "F" else 65535))
        if not (np.isfinite(grey).all() if white else 0 <= grey.min() <= grey.max() <= 1):
            raise PictureError("its values are not from 0 to 1, nor of 16 bits. Scale them.")
        grey = np.asarray(_resized(Image.fromarray(grey), width, height, crop))
        planes = np.stack([grey] * min(channels, 3) + [np.ones_like(grey)] * (channels == 4))
        return planes if white else (255 * planes.clip(0, 1)).round().astype(np.uint8)
    if image.has_transparency_data and channels != 4:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert({1: "L", 3: "RGB", 4: "RGBA"}[channels])
    array = np.asarray(_resized(image, width, height, crop))
    planes = array.reshape(height, width, channels).transpose(2, 0, 1)
    return planes / np.float32(255) if white else planes


def colour_codes(image: Image.Image, size: tuple[int, ...]) -> npt.NDArray[np.int64]:
    """[H, W]: a grey's level, or minus the 0xRRGGBB of any other colour."""
    image = ImageOps.exif_transpose(image).resize((size[1], size[0]), Image.Resampling.NEAREST)
    if is_deep(image):
        return np.asarray(image).astype(np.int64)
    red, green, blue = np.asarray(image.convert("RGB")).astype(np.int64).transpose(2, 0, 1)
    return np.asarray(
        np.where((red == green) & (red == blue), red, -(red << 16 | green << 8 | blue))
    )


def colour_name(code: int) -> str:
    return str(code) if code >= 0 else f"#{-code:06x}"


def colour_code(name: str) -> int:
    return -int(name[1:], 16) if name.startswith("#") else int(name)


def mask_image(ids: npt.NDArray[Any], colours: list[str]) -> Image.Image:
    """The reverse of colour_codes."""
    codes = np.array([colour_code(name) for name in colours])
    if codes.min() >= 0:
        return Image.fromarray(codes.astype(np.uint8 if codes.max() < 256 else np.uint16)[ids])
    palette = np.where(codes[:, None] >= 0, codes[:, None], -codes[:, None] >> [16, 8, 0] & 255)
    return Image.fromarray(palette.astype(np.uint8)[ids])
