"""Images and masks, from their files."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from PIL import Image

from oarlock.data.cells import pictures
from oarlock.data.cells.pictures import Source
from oarlock.data.dataset import Stored
from oarlock.data.encoders.base import Encoder, EntryError, Meaning, Role
from oarlock.data.image_files import ImageFiles
from oarlock.data.picture import Picture, read_all
from oarlock.data.pictures import Pictures
from oarlock.data.table import Chunk
from oarlock.errors import DataError
from oarlock.proto import ColumnConfig, DataConfig
from oarlock.spec import Spec

MOST_COLOURS = 256


def pictures_in(chunk: Chunk, name: str, are_masks: bool = False) -> list[Picture]:
    """The images of a column, whose cells are arrays, the bytes of files, paths or ids.

    A path starts from the table's folder or, if it leads nowhere from there, the current one.
    What is still not found is looked for in the folders beside the table.
    """
    table = chunk.table
    files = ImageFiles(table.folder, table.name)

    @functools.cache
    def folders() -> list[Path]:
        return files.folders_for(set(table.head.texts(name)), are_masks)

    def source(row: int, cell: Any) -> Source:
        if isinstance(cell, np.ndarray | list):
            return np.asarray(cell)
        if isinstance(cell, bytes):
            return cell
        if not (text := chunk.texts(name)[row].replace("\\", "/")):
            raise DataError(
                f"{chunk.place(row)}: column {name!r} names no image. Fill it in, or remove the "
                "row."
            )
        choices = (folder / own for own in (str(cell), text) for folder in (table.folder, Path()))
        found = next(filter(os.path.isfile, choices), None)
        return found or files.find(text, folders()) or table.folder / text

    cells = enumerate(chunk.cells(name))
    return [Picture(source(row, cell), chunk.place(row)) for row, cell in cells]


class Images(Encoder):
    fields = ("white", "crop")

    def __init__(self, entry: ColumnConfig, role: Role, data: DataConfig) -> None:
        super().__init__(entry, role, data)
        if len(role.shape) != 3 or role.shape[0] not in (1, 3, 4) or min(role.shape) < 1:
            fix = "Give its layer `shape: [channels, height, width]`, with 1, 3 or 4 channels."
            raise EntryError(f"images are resized to the shape of their data layer. {fix}", "layer")
        if not (entry.crop == 0 or 0.01 <= entry.crop <= 1):
            raise EntryError(f"crop is {entry.crop}. It is a share, up to 1.", "crop")

    @property
    def is_fitted(self) -> bool:
        return True

    def observe(self, chunk: Chunk) -> None:
        """Pixels need no fitting."""

    def finish(self) -> None:
        """Pixels need no fitting."""

    def spec(self) -> Spec:
        return Spec(self.role.shape, pixels=True)

    def encode(self, chunk: Chunk) -> Stored:
        decode = functools.partial(
            pictures.pixels, shape=self.role.shape, white=self.entry.white, crop=self.entry.crop
        )
        return Pictures(
            pictures_in(chunk, self.columns[0]),
            decode,
            self.role.shape,
            np.float32 if self.entry.white else np.uint8,
        )

    def blanks(self, chunk: Chunk) -> npt.NDArray[np.bool_]:
        return _unnamed(chunk, self.columns[0])


def _unnamed(chunk: Chunk, name: str) -> npt.NDArray[np.bool_]:
    return np.array(
        [isinstance(cell, str) and not cell.strip() for cell in chunk.cells(name)], bool
    )


class Masks(Encoder):
    """Each colour is a class."""

    fields = ("threshold",)

    def __init__(self, entry: ColumnConfig, role: Role, data: DataConfig) -> None:
        super().__init__(entry, role, data)
        self._size, self._seen = role.shape[-2:], set[int]()
        if len(self._size) != 2 or min(self._size) < 1:
            raise EntryError(
                "masks are resized to their data layer. Give it `shape: [height, width]`.", "layer"
            )

    def _codes(self, image: Image.Image) -> npt.NDArray[Any]:
        if self.entry.threshold:
            return 255 * (
                pictures.colour_codes(image.convert("L"), self._size) >= self.entry.threshold
            )
        return pictures.colour_codes(image, self._size)

    def observe(self, chunk: Chunk) -> None:
        masks = pictures_in(chunk, self.columns[0], are_masks=True)
        for mask, codes in zip(
            masks, read_all(masks, lambda image: np.unique(self._codes(image))), strict=True
        ):
            self._seen.update(codes.tolist())
            if len(self._seen) > MOST_COLOURS:
                raise DataError(
                    f"{mask.place}: the masks have more than {MOST_COLOURS} colours, and each "
                    "would be a class. Save them as PNG with no smoothing; or for two classes, "
                    "set `threshold: 128`."
                )

    def finish(self) -> None:
        if len(self._seen) < 2:
            raise EntryError(
                "the masks have only one colour. There is nothing to tell apart.", "column"
            )
        self.entry.fitted.add(values=map(pictures.colour_name, sorted(self._seen, key=abs)))

    def spec(self) -> Spec:
        return Spec((len(self.entry.fitted[0].values),), ids=True, grid=self._size)

    def _ids(self, image: Image.Image) -> npt.NDArray[Any]:
        known = {
            pictures.colour_code(name): i for i, name in enumerate(self.entry.fitted[0].values)
        }
        codes, places = np.unique(self._codes(image), return_inverse=True)
        if unseen := [code for code in codes.tolist() if code not in known]:
            raise pictures.PictureError(
                f"its colour {pictures.colour_name(unseen[0])} is in no training mask. Correct it, "
                "or train on such a mask."
            )
        return np.array([known[code] for code in codes.tolist()])[places].reshape(self._size)

    def encode(self, chunk: Chunk) -> Stored:
        masks = pictures_in(chunk, self.columns[0], are_masks=True)
        return Pictures(masks, self._ids, self._size, np.uint8)

    def blanks(self, chunk: Chunk) -> npt.NDArray[np.bool_]:
        return _unnamed(chunk, self.columns[0])

    def meaning(self) -> Meaning:
        return Meaning(self.columns, self.entry.fitted[0].values)
