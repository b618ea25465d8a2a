"""Images and masks, from their files."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from PIL import Image

from oarlock.data.dataset import Stored
from oarlock.data.encoders.base import Encoder, EntryError, Role, TargetInfo, Unfitted
from oarlock.data.images import pixel_arrays
from oarlock.data.images.caffe_pixels import caffe_column
from oarlock.data.images.column import ImageColumn
from oarlock.data.images.image_source import ImageSource, read_all
from oarlock.data.images.pixel_arrays import Source
from oarlock.data.table import Chunk
from oarlock.errors import DataError, suggest
from oarlock.proto import ColumnConfig, DataConfig
from oarlock.values.spec import Spec

MOST_COLOURS = 256


def images_in(chunk: Chunk, name: str, are_masks: bool = False) -> list[ImageSource]:
    """The images of a column, whose cells are arrays, the bytes of files, paths or ids.

    A path starts from the table's folder or, if it leads nowhere from there, the current one.
    What is still not found is looked for in the folders beside the table.
    """
    table = chunk.table
    files = table.image_files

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

    column = f": column {name!r}" if table.is_in_memory else ""  # there may be no path to name
    cells = enumerate(chunk.cells(name))
    return [ImageSource(source(row, cell), chunk.place(row) + column) for row, cell in cells]


class Images(Unfitted):
    """Images, resized to the shape of their data layer."""

    fields = ("white", "crop", "interpolation")

    def __init__(self, entry: ColumnConfig, role: Role, data: DataConfig) -> None:
        super().__init__(entry, role, data)
        if len(role.shape) != 3 or role.shape[0] not in (1, 3, 4) or min(role.shape) < 1:
            fix = "Give its layer `shape: [channels, height, width]`, with 1, 3 or 4 channels."
            raise EntryError(f"images are resized to the shape of their data layer. {fix}", "layer")
        if not (entry.crop == 0 or 0.01 <= entry.crop <= 1):
            raise EntryError(f"crop is {entry.crop}. It is a share, up to 1.", "crop")
        if entry.interpolation not in ("", *pixel_arrays.FILTERS):
            hint = suggest(entry.interpolation, pixel_arrays.FILTERS)
            problem = f"unknown interpolation {entry.interpolation!r}. {hint}"
            raise EntryError(problem, "interpolation")
        for key in self.fields:
            if role.caffe_images is not None and getattr(entry, key):
                problem = f"its layer reads images as Caffe does, with no {key}."
                raise EntryError(f"{problem} Remove one of the two.", key)

    def spec(self) -> Spec:
        return Spec(self.role.shape, pixels=True)

    def encode(self, chunk: Chunk) -> Stored:
        if (caffe := self.role.caffe_images) is not None:
            return caffe_column(images_in(chunk, self.columns[0]), self.role.shape, caffe)
        settings = {key: getattr(self.entry, key) for key in self.fields}
        decode = functools.partial(pixel_arrays.pixels, shape=self.role.shape, **settings)
        return ImageColumn(
            images_in(chunk, self.columns[0]),
            decode,
            self.role.shape,
            np.float32 if self.entry.white else np.uint8,
        )

    def blanks(self, chunk: Chunk) -> npt.NDArray[np.bool_]:
        return unnamed(chunk, self.columns[0])


def unnamed(chunk: Chunk, name: str) -> npt.NDArray[np.bool_]:
    """The rows in which a column names no image."""
    return np.array(
        [isinstance(cell, str) and not cell.strip() for cell in chunk.cells(name)], bool
    )


def _in_order(colours: Iterable[str]) -> list[str]:
    """The colours with the background first, since augmentation fills in with class 0."""
    codes = sorted(map(pixel_arrays.colour_code, colours), key=abs)
    codes.sort(key=lambda code: code != pixel_arrays.TRANSPARENT)
    return list(map(pixel_arrays.colour_name, codes))


class Masks(Encoder):
    """Segmentation masks, in which each colour is a class."""

    fields = ("threshold",)

    def __init__(self, entry: ColumnConfig, role: Role, data: DataConfig) -> None:
        super().__init__(entry, role, data)
        self._size = role.shape[-2:]
        self._seen = set[int]()
        if len(self._size) != 2 or min(self._size) < 1:
            raise EntryError(
                "masks are resized to their data layer. Give it `shape: [height, width]`.", "layer"
            )

    def _masks(self, chunk: Chunk) -> list[ImageSource]:
        masks = images_in(chunk, self.columns[0], are_masks=True)
        names = [entry.column[0] for entry in self.data.columns if entry.type == "image"]
        if not names:
            return masks
        pairs = zip(masks, images_in(chunk, names[0]), strict=True)
        return [mask._replace(under=image.source) for mask, image in pairs]

    def _codes(self, image: Image.Image, by_colour: bool = False) -> npt.NDArray[Any]:
        if not self.entry.threshold:
            return pixel_arrays.colour_codes(image, self._size, by_colour)
        grey = pixel_arrays.upright(image).convert("L")
        height, width = self._size
        levels = np.asarray(grey.resize((width, height), Image.Resampling.NEAREST))
        return np.where(levels >= self.entry.threshold, 255, 0)

    def observe(self, chunk: Chunk) -> None:
        masks = self._masks(chunk)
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
        self.entry.fitted.add(values=_in_order(map(pixel_arrays.colour_name, self._seen)))

    def inherit(self, earlier: Sequence[ColumnConfig]) -> Sequence[str]:
        old = {name for fit in self._same_layer(earlier).fitted for name in fit.values}
        own = self.entry.fitted[0].values
        new = [name for name in own if name not in old]
        own[:] = _in_order([*old, *new])
        return [f"colour {name} in {self.columns[0]!r}" for name in new if old]

    def spec(self) -> Spec:
        if len(self.entry.fitted[0].values) < 2:
            raise EntryError(
                "the masks have only one colour. There is nothing to tell apart.", "column"
            )
        return Spec((len(self.entry.fitted[0].values),), ids=True, grid=self._size)

    def _ids(self, image: Image.Image) -> npt.NDArray[Any]:
        known = {
            pixel_arrays.colour_code(name): i for i, name in enumerate(self.entry.fitted[0].values)
        }
        codes, places = np.unique(self._codes(image), return_inverse=True)
        if unseen := [code for code in codes.tolist() if code not in known]:
            # It may be saved in another way than the training masks, and look like them.
            codes, places = np.unique(self._codes(image, by_colour=True), return_inverse=True)
        if not known.keys() >= set(codes.tolist()):
            raise pixel_arrays.ImageError(
                f"its colour {pixel_arrays.colour_name(unseen[0])} is in no training "
                "mask. Correct it, or train on such a mask."
            )
        return np.array([known[code] for code in codes.tolist()])[places].reshape(self._size)

    def encode(self, chunk: Chunk) -> Stored:
        return ImageColumn(self._masks(chunk), self._ids, self._size, np.uint8)

    def blanks(self, chunk: Chunk) -> npt.NDArray[np.bool_]:
        return unnamed(chunk, self.columns[0])

    def target_info(self) -> TargetInfo:
        return TargetInfo(self.columns, self.entry.fitted[0].values)
