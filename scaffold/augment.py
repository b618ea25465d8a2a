"""Whether images may be shifted: only if that cannot change what is to be predicted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image

from oarlock.data.cells import pictures
from oarlock.data.encoders.images import pictures_in
from oarlock.data.picture import read_all
from oarlock.scaffold.column_names import words_of
from oarlock.scaffold.guesses import Guess
from oarlock.scaffold.likeness import Trait, likeness, pairs_within
from oarlock.scaffold.sample import Profile

_POSITIONS = frozenset(
    [
        "left",
        "right",
        "top",
        "bottom",
        "upper",
        "lower",
        "up",
        "down",
        "above",
        "below",
        "north",
        "south",
        "east",
        "west",
        "centre",
        "center",
        "centred",
        "centered",
        "middle",
        "corner",
        "edge",
        "quadrant",
        "position",
        "location",
        "side",
        "offset",
        "aligned",
        "row",
        "column",
        "lane",
    ]
)
_LOOKED_AT = 300
_SIDE = 32
_PLACED = 0.4  # the likeness of where the images of one class have their subject


def _centre(image: Image.Image) -> tuple[float, float]:
    """The middle of what stands out from the background, down and across, from -1 to 1."""
    pixels = pictures.pixels(image, (3, _SIDE, _SIDE)).astype(float)
    background = np.median(pixels, (1, 2), keepdims=True)
    weights = np.square(np.square(pixels - background).sum(0)) + 1e-9
    places = np.linspace(-1, 1, _SIDE)
    return np.average(places, weights=weights.sum(1)), np.average(places, weights=weights.sum(0))


def _may_be_position(target: Profile, images: Sequence[Guess]) -> bool:
    """Whether classes are named as places, or differ in where their images have their subject."""
    names = [target.name, *list(target.counts)[:_LOOKED_AT]]
    if any(_POSITIONS.intersection(words_of(name)) for name in names):
        return True
    pairs = pairs_within(target.codes)
    pairs = pairs[:, :: 2 * pairs.shape[1] // _LOOKED_AT + 1]
    if not pairs.size:
        return True
    rows = np.unique(pairs)
    chosen = target.rows.where(np.isin(np.arange(len(target.rows)), rows))
    for guess in images:
        down, across = np.transpose(read_all(pictures_in(chosen, guess.name), _centre))
        for place in (down, across, np.hypot(down, across)):
            # With too few images to tell, it is NaN.
            if not likeness(np.searchsorted(rows, pairs), Trait(place, False)) < _PLACED:
                return True
    return False


def augmentation(
    inputs: Sequence[Guess],
    targets: Sequence[Guess],
    shapes: Mapping[str, Sequence[int]],
    profiles: Mapping[str, Profile],
) -> dict[str, int]:
    """The data section's `augment`. A mask moves with its image, and a number may be a place."""
    sides = {tuple(shape[-2:]) for shape in shapes.values()}
    padding = min(next(iter(sides))) // 14 if len(sides) == 1 else 0
    images = [each for each in inputs if each.type == "image"]
    if padding and all(
        each.type == "mask"
        or (each.type == "category" and not _may_be_position(profiles[each.name], images))
        for each in targets
    ):
        return {"crop_padding": padding}
    return {}
