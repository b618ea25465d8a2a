"""Image files as arrays."""

from __future__ import annotations

import contextlib
import io
import re
import struct
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import numpy.typing as npt
from PIL import Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError

from oarlock.data.file_kinds import IMAGE, kind_of

Source: TypeAlias = "Path | bytes | npt.NDArray[Any]"
Codes: TypeAlias = npt.NDArray[np.int64]

TRANSPARENT = -(1 << 24)  # the code of a mask's pixel that has no colour
FILTERS = {
    "nearest": Image.Resampling.NEAREST,
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "lanczos": Image.Resampling.LANCZOS,
}
_ORIENTATION = 0x0112
_TRANSPOSITIONS = {  # that turn an image upright, by its EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_TURNED = (5, 6, 7, 8)  # the orientations that swap height and width
_MOST_RESIZED = 1 << 24  # pixels
_MOST_METADATA = 32 << 20  # bytes
# Some of Pillow's other formats run outside programs. AVIF came with Pillow 11.3.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_NEWER_FORMATS = ("AVIF",)
_PILLOW_ERRORS = (OSError, ValueError, TypeError, SyntaxError, EOFError, struct.error)
_DAMAGED = "it is damaged or cut short. Replace or remove it."
_CONVERT = "Save it as PNG or JPEG."

# Pillow warns at half of its limit, and we say so only at the limit.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# It also warns of each odd EXIF tag, and none of those changes a pixel.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")
# Photoshop's history of edits passes Pillow's own limit of 1 MB.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, _MOST_METADATA)


class ImageError(Exception):
    """What is wrong with an image. The caller knows where it was named."""


@contextlib.contextmanager
def opened(cell: Source) -> Iterator[Image.Image]:
    """The image in a file, in bytes, or in an array that is [H, W], [C, H, W] or [H, W, C]."""
    if isinstance(cell, np.ndarray):
        yield _of_array(cell)
        return
    try:
        # Given a path, Pillow maps the file, and so scrambles a TIFF that is stored on its side.
        with io.BytesIO(cell) if isinstance(cell, bytes) else cell.open("rb") as file:
            yield _of_file(file, "" if isinstance(cell, bytes) else cell.name)
    except FileNotFoundError:
        raise ImageError("there is no such file. Correct its path.") from None
    except Image.DecompressionBombError:
        most = 2 * (Image.MAX_IMAGE_PIXELS or 0)
        raise ImageError(f"it has more than {most:,} pixels. Make it smaller.") from None
    except _PILLOW_ERRORS as error:
        raise ImageError(f"cannot read it: {_cause(error)}") from None


def is_decodable(cell: Path | bytes) -> bool:
    """Whether a file or some bytes are an image, whatever their name."""
    with contextlib.suppress(ImageError), opened(cell):
        return True
    return False


def _cause(error: Exception) -> str:
    if "MAX_TEXT" in str(error):
        return f"it has over {_MOST_METADATA >> 20} MB of metadata. Save it again without that."
    if reason := getattr(error, "strerror", None):
        return f"{reason}. Replace or remove it."
    return _DAMAGED


def _of_file(file: IO[bytes], name: str) -> Image.Image:
    try:
        image = Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        Image.init()
        try:
            image = Image.open(file, formats=[own for own in _NEWER_FORMATS if own in Image.OPEN])
        except UnidentifiedImageError:
            raise ImageError(f"cannot read it: {_why_unidentified(file, name)}") from None
    if _is_stack(image):
        raise ImageError("it is a TIFF of several pages. Save each page as a file of its own.")
    return image


def _why_unidentified(file: IO[bytes], name: str) -> str:
    file.seek(0)
    start = file.read(16)
    if not start:
        return "the file is empty. Replace or remove it."
    if start[4:8] == b"ftyp" and start[8:11] in (b"hei", b"mif"):
        return f"it is a HEIC photo. {_CONVERT}"
    if kind_of(name) not in ("", IMAGE):
        return f"Oarlock reads no {kind_of(name)}. {_CONVERT}"
    if start.startswith(b"\x89PNG"):
        return _DAMAGED
    is_jpeg = start.startswith(b"\xff\xd8")
    if not is_jpeg and start[:4] not in TiffImagePlugin.PREFIXES:
        return "it is not an image in PNG, JPEG, BMP, GIF, TIFF, WebP or PPM. Replace or remove it."
    file.seek(0)
    try:  # Image.open keeps the plugin's reason to itself
        (JpegImagePlugin.JpegImageFile if is_jpeg else TiffImagePlugin.TiffImageFile)(file)
    except _PILLOW_ERRORS as error:
        if re.search("pixel mode|samples per pixel|cannot handle", str(error)):
            return (
                "its pixels are of a kind that Oarlock does not read, such as colours in floats, "
                f"12-bit JPEG, or bands other than grey and RGB. {_CONVERT}"
            )
    return _DAMAGED


def _is_stack(image: Image.Image) -> bool:
    """Whether it is a TIFF whose second page is more than a thumbnail of the first."""
    if not isinstance(image, TiffImagePlugin.TiffImageFile) or not image.is_animated:
        return False
    first = image.size
    try:
        image.seek(1)
        second = image.size
    except _PILLOW_ERRORS:
        second = None
    image.seek(0)
    return first == second


def _of_array(array: npt.NDArray[Any]) -> Image.Image:
    if array.ndim == 3 and array.shape[0] in (1, 3, 4) and array.shape[2] not in (1, 3):
        array = array.transpose(1, 2, 0)
    if array.shape[2:] == (1,):
        array = array[..., 0]
    has_shape = array.ndim >= 2 and array.shape[2:] in ((), (2,), (3,), (4,))
    if not (has_shape and array.size and array.dtype.kind in "biuf"):
        raise ImageError(
            f"an array of {array.dtype.name} with the shape {list(array.shape)} is no image. "
            "An image is numbers, with 1, 3 or 4 channels."
        )
    if array.dtype.kind == "b":
        return Image.fromarray(array * np.uint8(255))
    fits_bytes = 0 <= array.min() <= array.max() <= 255
    if array.ndim == 3:
        if not fits_bytes:
            raise ImageError("its values are not from 0 to 1, nor to 255. Scale them.")
        if array.dtype.kind == "f":
            array = (array * (255 if array.max() <= 1 else 1)).round()
        return Image.fromarray(array.astype(np.uint8))
    if array.dtype.kind == "f":
        return Image.fromarray(array.astype(np.float32))
    image = Image.fromarray(array.astype(np.uint8 if fits_bytes else np.int32))
    image.info["is_wide"] = array.itemsize > 1  # so it may be a dark one among deep images
    return image


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation, in whichever type a camera wrote it; 1 if it has none."""
    try:
        value = image.getexif().get(_ORIENTATION, 1)
        return int(value[0] if isinstance(value, tuple | bytes) else value)
    except (*_PILLOW_ERRORS, IndexError, ZeroDivisionError):
        return 1


def upright(image: Image.Image) -> Image.Image:
    """The image as a viewer shows it.

    ImageOps.exif_transpose also writes the EXIF data anew, which fails on one mistyped tag.
    """
    image.load()
    if image.format == "TIFF":  # Pillow turns it as it loads
        return image
    method = _TRANSPOSITIONS.get(_orientation(image))
    return image if method is None else image.transpose(method)


def upright_size(image: Image.Image) -> tuple[int, int]:
    """The height and the width of the image as a viewer shows it."""
    if image.format == "TIFF":
        return upright(image).size[::-1]
    return image.size if _orientation(image) in _TURNED else image.size[::-1]


def laid_on(mask: Image.Image, source: Source) -> Image.Image:
    """A mask, turned along with its image if it was drawn on that as it is stored, on its side."""
    if mask.width == mask.height or _orientation(mask) != 1:
        return mask
    with contextlib.suppress(ImageError), opened(source) as image:  # its own column reports that
        if image.format == "PNG" and "exif" not in image.info:  # looking further would decode it
            return mask
        if (orientation := _orientation(image)) not in _TURNED:
            return mask
        height, width = upright_size(image)
        if (width - height) * (mask.width - mask.height) < 0:
            return mask.transpose(_TRANSPOSITIONS[orientation])
    return mask


def is_deep(image: Image.Image) -> bool:
    """Whether it has more than 8 bits for a value."""
    return image.mode.startswith(("I", "F"))


def deep_values(image: Image.Image) -> npt.NDArray[np.float32]:
    """The [H, W] values of a grey image of any depth."""
    values = np.asarray(image, np.float32)
    if not np.isfinite(values).all():
        raise ImageError("some of its pixels are NaN or infinite. Give them a value.")
    return values


def _resized(
    image: Image.Image, width: int, height: int, crop: float, interpolation: str
) -> Image.Image:
    """The image at a size.

    With `crop`, it rounds as torchvision does or, with an `interpolation`, as Hugging Face does.
    """
    method = FILTERS[interpolation or ("bicubic" if crop else "bilinear")]
    if not crop:
        return image.resize((width, height), method)
    round_size, round_margin = (round, int) if interpolation else (int, round)
    least = round_size(width / crop), round_size(height / crop)
    axis = 0 if least[0] * image.height >= least[1] * image.width else 1  # the one that just fits
    across, down = (least[axis] * side // image.size[axis] for side in image.size)
    left = round_margin((across - width) / 2)
    top = round_margin((down - height) / 2)
    if across * down <= _MOST_RESIZED:
        whole = image.resize((across, down), method)
        return whole.crop((left, top, left + width, top + height))
    # A long, thin strip would be huge. Resizing only its middle differs by a level or two.
    scales = (image.width / across, image.height / down) * 2
    x0, y0, x1, y1 = (
        s * n for s, n in zip(scales, (left, top, left + width, top + height), strict=True)
    )
    box = x0, y0, min(x1, image.width), min(y1, image.height)
    return image.resize((width, height), method, box)


def pixels(
    image: Image.Image,
    shape: tuple[int, ...],
    white: float = 0,
    crop: float = 0,
    interpolation: str = "",
) -> npt.NDArray[Any]:
    """[C, H, W] of uint8; or float32, if a deep image is to be divided by `white`.

    What is transparent is white.
    """
    channels, height, width = shape
    if not interpolation:  # a large JPEG decodes faster at a smaller size, and a little otherwise
        image.draft(None, (2 * max(shape[1:]),) * 2)
    image = upright(image)
    if is_deep(image) or (white > 255 and image.info.get("is_wide")):
        grey = deep_values(image) / (white or (1 if image.mode == "F" else 65535))
        if not (white or 0 <= grey.min() <= grey.max() <= 1):
            raise ImageError("its values are not from 0 to 1, nor of 16 bits. Scale them.")
        grey = np.asarray(_resized(Image.fromarray(grey), width, height, crop, interpolation))
        planes = np.stack([grey] * channels)
        planes[3:] = 1  # alpha
        return planes if white else (255 * planes.clip(0, 1)).round().astype(np.uint8)
    if image.mode == "LAB":  # Pillow converts it to nothing else
        image = image.convert("RGB")
    if image.has_transparency_data and channels != 4:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert({1: "L", 3: "RGB", 4: "RGBA"}[channels])
    array = np.asarray(_resized(image, width, height, crop, interpolation))
    planes = array.reshape(height, width, channels).transpose(2, 0, 1)
    return planes / np.float32(255) if white else planes


def colour_codes(image: Image.Image, size: tuple[int, ...], by_colour: bool = False) -> Codes:
    """A mask's [H, W] classes: a grey's level, minus the 0xRRGGBB of a colour, or TRANSPARENT.

    An entry of a palette that repeats an earlier one's colour is a class too, with its index for
    a level. With `by_colour`, only red, green and blue count.
    """
    image = upright(image).resize((size[1], size[0]), Image.Resampling.NEAREST)
    if is_deep(image):
        levels = deep_values(image)
        if (levels != levels.round()).any():
            raise ImageError("a mask holds classes, and this has fractions. Round them.")
        if levels.min() < 0:  # such a code would be taken for a colour
            raise ImageError("a mask's classes count from 0, and this has less. Renumber them.")
        return np.asarray(image).astype(np.int64)
    red, green, blue, alpha = np.asarray(image.convert("RGBA"), np.int64).transpose(2, 0, 1)
    codes: Codes = np.where((red == green) & (red == blue), red, -(red << 16 | green << 8 | blue))
    if by_colour:
        return codes
    if image.mode == "P":
        indexes = np.asarray(image)
        codes = np.where(_repeats_in_palette(image)[indexes], indexes, codes)
    return np.asarray(np.where(alpha == 0, TRANSPARENT, codes))


def _repeats_in_palette(image: Image.Image) -> npt.NDArray[np.bool_]:
    """Which of a palette's 256 entries have the colour of an earlier one."""
    colours = np.zeros((256, 3), np.int64)
    given = np.reshape(image.getpalette() or [], (-1, 3))
    colours[: len(given)] = given
    _, firsts = np.unique(colours @ [1 << 16, 1 << 8, 1], return_index=True)
    return ~np.isin(np.arange(256), firsts)


def colour_name(code: int) -> str:
    """A colour code as a config spells it."""
    if code == TRANSPARENT:
        return "transparent"
    return str(code) if code >= 0 else f"#{-code:06x}"


def colour_code(name: str) -> int:
    """The reverse of `colour_name`."""
    if name == "transparent":
        return TRANSPARENT
    return -int(name[1:], 16) if name.startswith("#") else int(name)


def mask_image(ids: npt.NDArray[Any], colours: list[str]) -> Image.Image:
    """The mask of some [H, W] class ids: the reverse of colour_codes."""
    codes = np.array([colour_code(name) for name in colours])
    if codes.min() >= 0:
        return Image.fromarray(codes.astype(np.uint8 if codes.max() < 256 else np.uint16)[ids])
    palette = np.where(codes[:, None] >= 0, codes[:, None], -codes[:, None] >> [16, 8, 0] & 255)
    if TRANSPARENT in codes:
        palette = np.column_stack([palette, np.where(codes == TRANSPARENT, 0, 255)])
    return Image.fromarray(palette.astype(np.uint8)[ids])
