"""Finds the image files that the cells of a table name, with or without their folder and ending."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from oarlock.data.file_kinds import is_image, is_litter
from oarlock.errors import DataError

MASK_WORDS = frozenset(
    re.split(
        " ",
        "mask masks label labels annotation annotations ann anns seg segs segmentation "
        "segmentations target targets gt truth truths groundtruth groundtruths trimap trimaps "
        "manual",
    )
)
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_DEEPEST = 2  # folders below the table's, as in jpeg/train

Listing = dict[str, list[str]]  # a folder's images, under their names with and without the ending


def name_words(name: str) -> list[str]:
    """The words and numbers of a file's name, in lower case: gtFine_01 has gt, fine and 01."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"\d+|[^\W\d_]+", spaced.casefold())


def splits_in(name: str) -> set[str]:
    """Which of train, validation and test a name speaks of."""
    return {SPLIT_WORDS[word] for word in name_words(name) if word in SPLIT_WORDS}


def _listings(folder: Path, depth: int) -> Iterator[tuple[Path, Listing]]:
    listing: Listing = {}
    inner = []
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if is_litter(entry.name):
                continue
            if is_image(entry.name):
                listing.setdefault(entry.name, []).append(entry.name)
                listing.setdefault(entry.name.rpartition(".")[0], []).append(entry.name)
            elif depth and entry.is_dir():
                inner.append(entry.name)
    if listing:
        yield folder, listing
    for name in sorted(inner):
        yield from _listings(folder / name, depth - 1)


class ImageFiles:
    """The images in a table's folder and in the folders below it, which are listed at first need.

    Kaggle's tables are like this: the id 3f2a in train.csv stands for train_images/3f2a.jpg.
    """

    def __init__(self, folder: Path, table_name: str) -> None:
        self._folder = folder
        self._table_name = table_name

    @functools.cached_property
    def _by_folder(self) -> dict[Path, Listing]:
        """The folders that hold images. Those of test/ are not for train.csv."""
        own = splits_in(Path(self._table_name).name)
        found = dict(_listings(self._folder, _DEEPEST))
        if any(own & splits_in(self._below(folder)) for folder in found):
            for folder in list(found):
                if (splits := splits_in(self._below(folder))) and not own & splits:
                    del found[folder]
        return found

    def _below(self, folder: Path) -> str:
        return folder.relative_to(self._folder).as_posix()

    def share_found(self, names: Collection[str]) -> float:
        """How many of the names are those of images, from 0 to 1."""
        lasts = [name.rpartition("/")[2] for name in names]
        listings = self._by_folder.values()
        return sum(any(last in each for each in listings) for last in lasts) / len(names)

    def folders_for(self, names: Collection[str], are_masks: bool) -> list[Path]:
        """The folders of a column's images. One that repeats a better one's names is left out."""

        def rank(folder: Path) -> tuple[bool, int]:
            holds_masks = not MASK_WORDS.isdisjoint(name_words(self._below(folder)))
            return holds_masks == are_masks, sum(name in self._by_folder[folder] for name in names)

        ranks = {folder: rank(folder) for folder in self._by_folder}
        holding = [folder for folder, (_, count) in ranks.items() if count]
        owners: dict[str, Path] = {}
        chosen = []
        for folder in sorted(holding or ranks, key=ranks.__getitem__, reverse=True):
            shared = sorted(self._by_folder[folder].keys() & owners.keys())
            if not shared:
                chosen.append(folder)
                owners |= dict.fromkeys(self._by_folder[folder], folder)
            elif holding and ranks[owners[shared[0]]] == ranks[folder]:
                raise DataError(
                    f"{self._table_name}: both {owners[shared[0]]} and {folder} have an image "
                    f"{shared[0]!r}. Write each image's path in the table, with its folder."
                )
        return chosen

    def find(self, name: str, folders: Collection[Path]) -> Path | None:
        """The image of this name, which may start with folders of its own."""
        parent, _, last = name.rpartition("/")
        for folder in [self._folder / parent] if parent else folders:
            files = self._by_folder.get(folder, {}).get(last, [])
            if len(files) > 1:
                raise DataError(
                    f"{self._table_name}: {name!r} may be {folder / min(files)} or "
                    f"{max(files)}. Write the ending in the table, or remove one."
                )
            if files:
                return folder / files[0]
        return None
