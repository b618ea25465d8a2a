"""Which columns hold images, and which hold files that cannot be read."""

from __future__ import annotations

import os
import re
from collections import Counter
from pathlib import Path, PurePath

import numpy as np

from oarlock.data.file_kinds import IMAGE, is_image, kind_of
from oarlock.data.images import pixel_arrays
from oarlock.data.images.lookup import MASK_WORDS, name_words
from oarlock.scaffold.sample import Profile

_LOOKED_AT = 200
_FILES_LOOKED_AT = 50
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
        return IMAGE  # the reader has known them by their content
    filled = [cell for cell in cells if cell]
    some = filled[:: len(filled) // _FILES_LOOKED_AT + 1]
    kinds = Counter(_kind_of_cell(cell, profile.rows.table.folder) for cell in some)
    if kinds.pop("", 0) > (1 - _MOSTLY) * len(some) + 1e-9:
        return ""
    # A file among images that is none is refused by name, when it is read.
    return IMAGE if IMAGE in kinds else max(kinds, key=kinds.__getitem__, default="")


def _kind_of_cell(cell: object, folder: Path) -> str:
    if isinstance(cell, bytes):
        return (
            IMAGE if pixel_arrays.is_decodable(cell) else "bytes that are neither text nor images"
        )
    text = str(cell).strip().replace("\\", "/")
    if not _PATH.fullmatch(text):
        return ""
    file = next(filter(os.path.isfile, (folder / text, Path(text))), None)
    if kind := kind_of(text):
        # A sentence may end in the name of a file.
        return kind if file or text.count(" ") < 4 or "/" in text.partition(" ")[0] else ""
    if file is None:
        return ""
    return IMAGE if pixel_arrays.is_decodable(file) else f"such as {file.name}"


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
    if profile.nested or table.kind != "table" or table.is_in_memory:
        return False
    if not _ID.fullmatch(str(cells[0]).strip()):
        return False
    some = list(profile.counts)[:: len(profile.counts) // _LOOKED_AT + 1]
    # Ages and classes are whole numbers too, and there may well be a 3.jpg. But they recur.
    least_distinct = 0.95 if all(map(str.isdecimal, some)) else 0.1
    if len(some) < 2 or profile.distinct < least_distinct * profile.total:
        return False
    return table.image_files.share_found(some) >= _MOSTLY
