"""The size, the colours and the depth to read images and masks at."""

from __future__ import annotations

import functools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from oarlock.data.encoders.images import images_in, unnamed
from oarlock.data.images import pixel_arrays
from oarlock.data.images.image_source import read_all
from oarlock.data.table import Chunk
from oarlock.errors import DataError
from oarlock.scaffold.column_types import Guess
from oarlock.scaffold.sample import Sample

_LOOKED_AT = 200
_LONGEST_SIDE = 64
_MOST_MASK_COLOURS = 32
_JPEG_NOISE = 8  # levels between the channels of a grey
_JPEG_RINGING = 32  # levels, beside an edge


class _Measures(NamedTuple):
    height: int
    width: int
    has_colour: bool
    highest: float  # value, if it has more than 8 bits; or else 0


def _measure(image: Image.Image) -> _Measures:
    height, width = pixel_arrays.upright_size(image)
    if pixel_arrays.is_deep(image):
        highest = float(abs(pixel_arrays.deep_values(image)).max())
        return _Measures(height, width, False, max(highest, 1))
    small = pixel_arrays.pixels(image, (3, _LONGEST_SIDE, _LONGEST_SIDE))
    return _Measures(height, width, bool(np.ptp(small, axis=0).max() > _JPEG_NOISE), 0)


def measure_images(
    inputs: Sequence[Guess], targets: Sequence[Guess], sample: Sample
) -> dict[str, list[int]]:
    """The shape to read each column of images or masks at. It also fills in their settings."""
    masks = [each for each in targets if each.type == "mask"]
    images = [each for each in inputs if each.type == "image"]
    if masks and not images:
        raise DataError(
            f"{sample.rows.table.name}: the target, {masks[0].name!r}, is masks, but no column "
            "has images."
        )
    rows = sample.rows
    for guess in masks:
        rows = rows.where(~unnamed(rows, guess.name))
    rows = rows.where(np.arange(len(rows)) % (len(rows) // _LOOKED_AT + 1) == 0)
    longest = 2 * _LONGEST_SIDE if masks and sample.total < 500 else _LONGEST_SIDE
    step = 8 if masks else 1  # a U-Net halves its images three times
    shapes = {guess.name: _describe_images(guess, rows, longest, step) for guess in images}
    for guess in masks:
        shapes[guess.name] = shapes[images[0].name][1:]
        _describe_masks(guess, rows, tuple(shapes[guess.name]))
    return shapes


def _describe_images(guess: Guess, rows: Chunk, longest: int, step: int) -> list[int]:
    """Returns the shape to read them at, whose sides are multiples of `step`."""
    measures = read_all(images_in(rows, guess.name), _measure)
    height = statistics.median(each.height for each in measures)
    width = statistics.median(each.width for each in measures)
    shrink = min(1, longest / max(height, width))
    sides = [max(round(side * shrink / step), 1) * step for side in (height, width)]
    has_colour = any(each.has_colour for each in measures)
    if highest := max(each.highest for each in measures):
        # A camera may use only 10 or 12 of 16 bits.
        guess.settings["white"] = 2 ** math.ceil(highest).bit_length() - 1
    guess.about = f"{'colour' if has_colour else 'grey'}, read at {sides[0]}x{sides[1]}"
    return [3 if has_colour else 1, *sides]


def _describe_masks(guess: Guess, rows: Chunk, size: tuple[int, ...]) -> None:
    masks = images_in(rows, guess.name, are_masks=True)
    codes = np.array(read_all(masks, functools.partial(pixel_arrays.colour_codes, size=size)))
    count = len(np.unique(codes))
    guess.about = f"{count} colours, each a class"
    formats = read_all(masks, lambda image: image.format)
    is_lossy = "JPEG" in formats
    if count <= (2 if is_lossy else _MOST_MASK_COLOURS):
        return
    if _are_blurred_black_and_white(codes, _JPEG_RINGING if is_lossy else 0):
        guess.settings["threshold"] = 128
        guess.about = "black and white, with blurred edges"
    elif is_lossy:
        raise DataError(
            f"{masks[formats.index('JPEG')].place}: the masks are JPEG files, which blurs their "
            f"classes into {count:,} colours. Save them as PNG."
        )


def _are_blurred_black_and_white(codes: pixel_arrays.Codes, noise: int) -> bool:
    """Whether the masks' greys lie only along edges. The grey of a class fills whole areas."""
    if codes.min() < 0 or not 255 - _JPEG_RINGING <= codes.max() <= 255:
        return False
    corner = codes[:, :-1, :-1]
    is_grey = (noise < corner) & (corner < 255 - noise)
    change = np.maximum(abs(corner - codes[:, 1:, :-1]), abs(corner - codes[:, :-1, 1:]))
    is_flat = change <= noise // 8
    return bool(is_grey.mean() < 0.5 and (is_grey & is_flat).sum() <= 0.2 * is_grey.sum())
