"""Which columns hold images or other files; and the size, colours and depth of the images."""

from __future__ import annotations

import functools
import math
import os
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from oarlock.data.cells import pictures
from oarlock.data.encoders.images import pictures_in
from oarlock.data.file_kinds import IMAGE, kind_of
from oarlock.data.image_files import ImageFiles
from oarlock.data.picture import read_all
from oarlock.errors import DataError
from oarlock.scaffold.sample import Profile, Sample

if TYPE_CHECKING:
    from oarlock.scaffold.guesses import Guess

_LOOKED_AT = 200
_LONGEST_SIDE = 64
_MOST_MASK_COLOURS = 32
_MOSTLY = 0.8  # a stray cell does not change what a column is
_ID = re.compile(r"(?![-+]?\d*\.\d+$)\S+( \S+)?")  # no fraction, and no sentence
_FILE_NAME = re.compile(r".*\.[A-Za-z]\w{0,6}")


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
    some = [cell for cell in cells[:: len(cells) // _LOOKED_AT + 1] if cell]
    kinds = Counter(_kind_of_cell(cell, profile) for cell in some)
    if kinds.pop("", 0) > (1 - _MOSTLY) * len(some) + 1e-9:
        return ""
    # One that is no image is then refused by name when it is read.
    return IMAGE if IMAGE in kinds else max(kinds, key=kinds.__getitem__, default="")


def _kind_of_cell(cell: object, profile: Profile) -> str:
    if isinstance(cell, bytes):
        return IMAGE if pictures.is_image(cell) else "bytes that are neither text nor images"
    text = str(cell).strip()
    if not _FILE_NAME.fullmatch(text):
        return ""
    if kind := kind_of(text):
        return kind
    is_file = os.path.isfile(profile.rows.table.folder / text)
    return f"named *.{text.rpartition('.')[2]}" if is_file else ""


def _are_image_ids(profile: Profile) -> bool:
    table = profile.rows.table
    cells = profile.rows.cells(profile.name)
    if profile.nested or table.kind != "table" or not _ID.fullmatch(str(cells[0]).strip()):
        return False
    some = list(profile.counts)[:: len(profile.counts) // _LOOKED_AT + 1]
    # Ages and classes are whole numbers too, and there may well be a 3.jpg. But they recur.
    least_distinct = 0.95 if all(map(str.isdecimal, some)) else 0.1
    if len(some) < 2 or len(profile.counts) < least_distinct * len(cells):
        return False
    return ImageFiles(table.folder, table.name).share_found(some) >= _MOSTLY


def _about(image: Image.Image) -> tuple[int, int, bool, float]:
    """Its height and width, whether it has colour, and with more than 8 bits its highest value."""
    size = pictures.upright_size(image)
    if pictures.is_deep(image):
        return *size, False, float(max(abs(np.asarray(image, np.float32)).max(), 1))
    small = pictures.pixels(image, (3, 8, 8)).astype(int)
    return *size, bool(np.ptp(small, axis=0).max() > 8), 0


def measure_images(
    inputs: Sequence[Guess], targets: Sequence[Guess], sample: Sample
) -> dict[str, list[int]]:
    """The shape to read each column of images or masks at. It also fills in their settings."""
    shapes: dict[str, list[int]] = {}
    rows = sample.rows.where(
        np.arange(len(sample.rows)) % (len(sample.rows) // _LOOKED_AT + 1) == 0
    )
    masks = [each for each in targets if each.type == "mask"]
    images = [each for each in inputs if each.type == "image"]
    if masks and not images:
        raise DataError(
            f"{rows.table.name}: the target, {masks[0].name!r}, is masks, but no column has images."
        )
    for guess in images:
        heights, widths, colours, highest = zip(
            *read_all(pictures_in(rows, guess.name), _about), strict=True
        )
        sides = statistics.median(heights), statistics.median(widths)
        shrink, step = (
            min(1, (2 if masks and sample.total < 500 else 1) * _LONGEST_SIDE / max(sides)),
            8 if masks else 1,
        )
        shape = [
            3 if any(colours) else 1,
            *(max(round(side * shrink / step), 1) * step for side in sides),
        ]
        shapes[guess.name] = shape
        if any(highest):  # a camera may use only 10 or 12 of 16 bits
            guess.settings["white"] = 2 ** math.ceil(max(highest)).bit_length() - 1
        guess.about = f"{'colour' if any(colours) else 'grey'}, read at {shape[1]}x{shape[2]}"
    for guess in masks:
        size = shapes[guess.name] = shapes[images[0].name][1:]
        known = rows.where(
            ~np.array([isinstance(c, str) and not c for c in rows.cells(guess.name)])
        )
        codes = read_all(
            pictures_in(known, guess.name, are_masks=True),
            functools.partial(pictures.colour_codes, size=tuple(size)),
        )
        seen = np.unique(codes)
        guess.about = f"{len(seen)} colours, each a class"
        is_lossy = any(
            text.lower().endswith((".jpg", ".jpeg"))
            for text in known.cells(guess.name)
            if isinstance(text, str)
        )
        if (
            len(seen) > (2 if is_lossy else _MOST_MASK_COLOURS)
            and seen.min() >= 0
            and np.isin(np.array(codes) // 32, (0, 7)).mean() > 0.8
        ):
            guess.settings["threshold"], guess.about = 128, "black and white, with blurred edges"
    return shapes
