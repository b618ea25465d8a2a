"""Whether images may be shifted: only if that cannot change what is to be predicted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image

from oarlock.data.cells import Floats
from oarlock.data.encoders.images import images_in
from oarlock.data.images import pixel_arrays
from oarlock.data.images.image_source import read_all
from oarlock.scaffold.column_names import word_set, words_of
from oarlock.scaffold.column_types import Guess
from oarlock.scaffold.likeness import Pairs, Trait, likeness, pairs_within
from oarlock.scaffold.sample import Profile

_POSITIONS = word_set(
    "left right top bottom upper lower up down above below north south east west centre center "
    "centred centered middle corner edge quadrant position location side offset aligned row "
    "column lane"
)
_LOOKED_AT = 300
_SIDE = 32
_BY_CLASS = 0.4  # the likeness of the images of one class, in something that tells it


def _subject(image: Image.Image) -> list[float]:
    """The middle of what stands out from the background, and then its extent: down and across.

    The image runs from -1 to 1.
    """
    pixels = pixel_arrays.pixels(image, (3, _SIDE, _SIDE)).astype(float)
    rim = np.concatenate([pixels[:, (0, -1)], pixels[:, :, (0, -1)].swapaxes(1, 2)], 1)
    contrast = np.square(pixels - np.median(rim, (1, 2), keepdims=True)).sum(0)
    weights = np.square(contrast) + 1e-9  # so that noise counts for little
    places = np.linspace(-1, 1, _SIDE)
    profiles = weights.sum(1), weights.sum(0)
    middles = [float(np.average(places, weights=each)) for each in profiles]
    extents = [float(np.cov(places, aweights=each, ddof=0)) ** 0.5 for each in profiles]
    return [*middles, *extents]


def _differ_by_place(subjects: Floats, pairs: Pairs) -> bool:
    """Whether the classes have their subjects in different places, or too few images tell."""
    down, across, height, width = subjects.T

    def follows_class(values: Floats) -> bool:
        return not likeness(pairs, Trait(values, False)) < _BY_CLASS

    if not any(map(follows_class, (down, across, np.hypot(down, across)))):
        return False
    # A shoe's middle is a little lower than a shirt's, but that is for its shape.
    is_slight = max(down.std(), across.std()) < np.mean([height, width]) / 2
    have_shapes = any(likeness(pairs, Trait(each, False)) >= _BY_CLASS for each in (height, width))
    return not (is_slight and have_shapes)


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
    subjects = (np.array(read_all(images_in(chosen, each.name), _subject)) for each in images)
    return any(_differ_by_place(each, np.searchsorted(rows, pairs)) for each in subjects)


def crop_padding(
    inputs: Sequence[Guess],
    targets: Sequence[Guess],
    shapes: Mapping[str, Sequence[int]],
    profiles: Mapping[str, Profile],
) -> int:
    """How far images may be shifted. A mask moves with its image, and a number may be a place."""
    sides = {tuple(shape[-2:]) for shape in shapes.values()}
    padding = min(next(iter(sides))) // 14 if len(sides) == 1 else 0
    images = [each for each in inputs if each.type == "image"]
    if padding and all(
        each.type == "mask"
        or (each.type == "category" and not _may_be_position(profiles[each.name], images))
        for each in targets
    ):
        return padding
    return 0
