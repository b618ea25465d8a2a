"""Which columns hold images or other files; and the size, colours and depth of the images."""

from __future__ import annotations

import functools
import math
import os
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from oarlock.data.encoders.images import images_in, unnamed
from oarlock.data.file_kinds import IMAGE, is_image, kind_of
from oarlock.data.images import decoding
from oarlock.data.images.lookup import MASK_WORDS, name_words
from oarlock.data.images.source import read_all
from oarlock.data.table import Chunk
from oarlock.errors import DataError
from oarlock.scaffold.sample import Profile, Sample

if TYPE_CHECKING:
    from oarlock.scaffold.column_types import Guess

_LOOKED_AT = 200
_FILES_LOOKED_AT = 50
_LONGEST_SIDE = 64
_MOST_MASK_COLOURS = 32
_JPEG_NOISE = 8  # levels between the channels of a grey
_JPEG_RINGING = 32  # levels, beside an edge
_MOSTLY = 0.8  # a stray cell does not change what a column is
_ID = re.compile(r"(?![-+]?\d*\.\d+$)\S+( \S+)?")  # no fraction, and no sentence
_PATH = re.compile(r".*\.\d?[A-Za-z]\w{0,9}|\S*[A-Za-z]/\S+")


def holds_images(profile: Profile) -> bool:
    """Whether a column's cells are images: arrays, bytes, paths, or ids that name image files."""
    return _kind_of_files(profile) == IMAGE or _are_image_ids(profile)


def unreadable_files(profile: Profile) -> str:
    """Why a column of files other than images is of no use; or else the empty string."""
    kind = _kind_of_files(profile)
    return "" if kind in ("", IMAGE) else f"files that Oarlock cannot read: {kind}"


def _kind_of_files(profile: Profile) -> str:
    cells = profile.rows.cells(profile.name)
    if profile.nested:
        first = next((cell for cell in profile.nested if len(cell)), profile.nested[0])
        if isinstance(first, np.ndarray):
            is_grey = first.ndim == 2 and first.dtype in (np.uint8, bool)
            return IMAGE if is_grey or first.ndim == 3 else ""
        return "lists of them" if first and isinstance(first[0], bytes) else ""
    if isinstance(cells, np.ndarray):
        return ""
    if profile.rows.table.kind in ("folder", "masks") and profile.name in ("image", "mask"):
        return IMAGE  # the reader has told them by their content
    filled = [cell for cell in cells if cell]
    some = filled[:: len(filled) // _FILES_LOOKED_AT + 1]
    kinds = Counter(_kind_of_cell(cell, profile.rows.table.folder) for cell in some)
    if kinds.pop("", 0) > (1 - _MOSTLY) * len(some) + 1e-9:
        return ""
    # A file among images that is none is refused by name, when it is read.
    return IMAGE if IMAGE in kinds else max(kinds, key=kinds.__getitem__, default="")


def _kind_of_cell(cell: object, folder: Path) -> str:
    if isinstance(cell, bytes):
        return IMAGE if decoding.is_decodable(cell) else "bytes that are neither text nor images"
    text = str(cell).strip().replace("\\", "/")
    if not _PATH.fullmatch(text):
        return ""
    file = next(filter(os.path.isfile, (folder / text, Path(text))), None)
    if kind := kind_of(text):
        # A sentence may end in the name of a file.
        return kind if file or text.count(" ") < 4 or "/" in text.partition(" ")[0] else ""
    if file is None:
        return ""
    return IMAGE if decoding.is_decodable(file) else f"such as {file.name}"


def _are_image_ids(profile: Profile) -> bool:
    """Whether its cells name the images beside the table, and no other column does so better."""
    if not _names_images(profile):
        return False
    sample = profile.sample
    others = [Profile(sample, name) for name in profile.rows.table.names if name != profile.name]
    if _counts_rows(profile) and any(_names_images(p) and not _counts_rows(p) for p in others):
        return False
    first = profile.rows.texts(profile.name)[0]
    for other in others:
        path = PurePath(str(other.rows.cells(other.name)[0]))
        is_mask = not MASK_WORDS.isdisjoint(name_words(f"{other.name} {path}"))
        if path.stem == first and is_image(path) and not is_mask:
            return False
    return True


def _counts_rows(profile: Profile) -> bool:
    """Whether it only rises, as the row numbers that pandas saves do."""
    texts = profile.rows.texts(profile.name)
    return all(map(str.isdecimal, texts)) and texts == sorted(texts, key=int)


def _names_images(profile: Profile) -> bool:
    table = profile.rows.table
    cells = profile.rows.cells(profile.name)
    if profile.nested or table.kind != "table" or not _ID.fullmatch(str(cells[0]).strip()):
        return False
    some = list(profile.counts)[:: len(profile.counts) // _LOOKED_AT + 1]
    # Ages and classes are whole numbers too, and there may well be a 3.jpg. But they recur.
    least_distinct = 0.95 if all(map(str.isdecimal, some)) else 0.1
    if len(some) < 2 or profile.distinct < least_distinct * profile.total:
        return False
    return table.image_files.share_found(some) >= _MOSTLY


class _Measures(NamedTuple):
    height: int
    width: int
    has_colour: bool
    highest: float  # value, if it has more than 8 bits; or else 0


def _measure(image: Image.Image) -> _Measures:
    height, width = decoding.upright_size(image)
    if decoding.is_deep(image):
        highest = float(abs(decoding.deep_values(image)).max())
        return _Measures(height, width, False, max(highest, 1))
    small = decoding.pixels(image, (3, _LONGEST_SIDE, _LONGEST_SIDE))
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
    codes = np.array(read_all(masks, functools.partial(decoding.colour_codes, size=size)))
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


def _are_blurred_black_and_white(codes: decoding.Codes, noise: int) -> bool:
    """Whether the masks' greys lie only along edges. The grey of a class fills whole areas."""
    if codes.min() < 0 or not 255 - _JPEG_RINGING <= codes.max() <= 255:
        return False
    corner = codes[:, :-1, :-1]
    is_grey = (noise < corner) & (corner < 255 - noise)
    change = np.maximum(abs(corner - codes[:, 1:, :-1]), abs(corner - codes[:, :-1, 1:]))
    is_flat = change <= noise // 8
    return bool(is_grey.mean() < 0.5 and (is_grey & is_flat).sum() <= 0.2 * is_grey.sum())
