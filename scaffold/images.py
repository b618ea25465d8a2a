"""The size, the colours and the depth of a sample of images and masks."""

from __future__ import annotations

import functools
import math
import statistics
from collections.abc import Sequence

import numpy as np
from PIL import Image

from oarlock.data.cells import pictures
from oarlock.data.encoders.images import pictures_in
from oarlock.data.picture import read_all
from oarlock.errors import DataError
from oarlock.scaffold.guesses import Guess
from oarlock.scaffold.sample import Sample

_LOOKED_AT, _LONGEST_SIDE, _MOST_MASK_COLOURS = 200, 64, 32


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
            pictures_in(known, guess.name),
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
