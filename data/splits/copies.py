"""Finds the rows that have the same inputs, by a hash of each.

Python's hashes differ between processes. Only their equality is used, so a split does not.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from oarlock.data.dataset import Column
from oarlock.data.encoders.images import images_in
from oarlock.data.images.pixel_arrays import Source
from oarlock.data.spelling import value_key
from oarlock.data.splits import per_row
from oarlock.data.table import Chunk
from oarlock.errors import DataError
from oarlock.proto import ColumnConfig
from oarlock.values.ragged import Ragged

Integers = npt.NDArray[np.int64]

_MOST_CATEGORIES = 100_000
_MOST_LEVELS = 32  # of a number that counts as discrete, such as an hour or a rating
_WIDEST_DISCRETE = 64  # values in a row of an array
_MOST_BYTES_READ = 1 << 18  # of an image file; its size and its middle tell a larger one
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Feature(NamedTuple):
    """One input of some rows."""

    hashes: Integers
    most_values: int  # with up to so many it is discrete, and rows can agree in it by chance


def hashed(values: Iterable[Hashable]) -> Integers:
    """Python's hash of each value."""
    return np.fromiter(map(hash, values), np.int64)


def first_rows(hashes: Integers) -> Integers:
    """The first row that has each row's hash. It is a hash table with linear probing."""
    count = len(hashes)
    firsts = per_row.filled(count, 0)
    owners = per_row.filled(2 * count, count)
    for block in per_row.blocks(count):
        rows = np.arange(block.start, block.stop)
        slots = hashes[block] % len(owners)
        while len(rows):
            is_free = owners[slots] == count
            np.minimum.at(owners, slots[is_free], rows[is_free])
            firsts[rows] = owners[slots]
            is_taken = hashes[firsts[rows]] != hashes[rows]
            rows = rows[is_taken]
            slots = (slots[is_taken] + 1) % len(owners)
    return firsts


class Copies:
    """Finds the rows with the same inputs. It is given them a chunk at a time."""

    def __init__(self) -> None:
        self._hashes = per_row.Growing()
        self._values: dict[int, set[int]] = {}  # of each feature, while all are discrete
        self._is_discrete = True

    def add(self, features: Iterable[Feature], count: int) -> None:
        mixed = np.zeros(count, np.uint64)
        for position, (hashes, most_values) in enumerate(features):
            mixed ^= hashes.view(np.uint64)
            for _ in range(2):  # so that every bit bears on every other
                mixed ^= mixed >> np.uint64(32)
                mixed *= _GOLDEN
            if self._is_discrete:
                values = self._values.setdefault(position, set())
                values.update(hashes.tolist())
                self._is_discrete = len(values) <= most_values
        self._hashes.append(mixed.view(np.int64))

    def originals(self) -> Integers | None:
        """The first row with each row's inputs. None if no row is a copy, except by chance."""
        firsts = first_rows(self._hashes.array)
        distinct = sum(
            int(np.count_nonzero(firsts[block] == np.arange(block.start, block.stop)))
            for block in per_row.blocks(len(firsts))
        )
        if distinct == len(firsts) or self._agree_by_chance(len(firsts), distinct):
            return None
        return firsts

    def _agree_by_chance(self, rows: int, distinct: int) -> bool:
        """Whether the rows have much of what a few discrete inputs can make.

        New data then has the same inputs too, and a model must not be kept from learning any.
        """
        if not self._is_discrete:
            return False
        possible = math.prod(map(len, self._values.values()))
        # Columns that depend on each other, as one-hot ones do, leave most combinations out.
        return possible <= 3 * distinct or (rows >= 10 * distinct and possible <= 30 * distinct)


def _number_hashes(values: npt.ArrayLike) -> Integers:
    numbers = np.asarray(values, np.float64) + 0.0  # -0 becomes 0
    return np.where(np.isnan(numbers), 0, numbers.view(np.int64) + 1)


def _cell_hashes(chunk: Chunk, name: str, key: Callable[[str], Hashable]) -> Integers:
    """Hashes of the keys of a column's texts. All that are missing have 0."""
    texts = chunk.texts(name)
    missing = chunk.table.missing
    known = {text: 0 if text.casefold() in missing else hash(key(text)) for text in set(texts)}
    return np.fromiter(map(known.__getitem__, texts), np.int64)


def _number_column_hashes(chunk: Chunk, name: str) -> Integers:
    """Hashes by value, since a copy from another export may have 1.0 for 1."""
    try:
        return _number_hashes(chunk.numbers(name))
    except DataError:  # they have a unit; or else encoding them says what is wrong
        return _cell_hashes(chunk, name, str)


def _content(source: Source) -> Hashable:
    if isinstance(source, np.ndarray):
        return source.tobytes()
    if not isinstance(source, Path):
        return source
    try:
        with source.open("rb") as file:
            size = file.seek(0, 2)
            file.seek(max(size - _MOST_BYTES_READ, 0) // 2)
            return size, file.read(_MOST_BYTES_READ)
    except (OSError, ValueError):  # it is reported when the image is read
        return source


def _column_feature(chunk: Chunk, name: str, kind: str) -> Feature:
    if kind in ("image", "mask"):
        found = images_in(chunk, name, are_masks=kind == "mask")
        return Feature(hashed(_content(each.source) for each in found), 0)
    if kind in ("number", "window"):
        return Feature(_number_column_hashes(chunk, name), _MOST_LEVELS)
    cells = chunk.cells(name)
    if all(isinstance(cell, np.ndarray) and cell.dtype.kind in "iuf" for cell in cells):
        return Feature(hashed(cell.tobytes() for cell in cells), 0)
    if kind in ("category", "labels"):
        return Feature(_cell_hashes(chunk, name, value_key), _MOST_CATEGORIES)
    if kind in ("tokens", "subwords") and chunk.table.kind == "conll":
        return Feature(hashed(map(tuple, cells)), 0)
    hashes = _cell_hashes(chunk, name, lambda text: " ".join(text.casefold().split()))
    return Feature(hashes, _MOST_LEVELS if kind == "date" else 0)


def features_of_chunk(chunk: Chunk, entries: Sequence[ColumnConfig]) -> Iterator[Feature]:
    """The inputs that these entries of data.columns read."""
    for entry in entries:
        for name in entry.column:
            yield _column_feature(chunk, name, entry.type)


def _array_features(rows: npt.NDArray[Any], most_values: int) -> Iterator[Feature]:
    flat = rows.reshape(len(rows), -1)
    if flat.shape[1] > _WIDEST_DISCRETE:
        yield Feature(hashed(row.tobytes() for row in flat), 0)
    else:
        yield from (Feature(_number_hashes(own), most_values) for own in flat.T)


def copies_in_arrays(inputs: Mapping[str, Column], ids: Sequence[str], count: int) -> Copies:
    """The copies among samples that are arrays already. `ids` names the inputs that are ids."""
    starts = {
        name: np.append(0, column.lengths.cumsum())
        for name, column in inputs.items()
        if isinstance(column, Ragged)
    }

    def features(block: slice) -> Iterator[Feature]:
        for name, column in inputs.items():
            if isinstance(column, Ragged):
                ends = starts[name][block.start : block.stop + 1]
                steps = (column.values[a:b] for a, b in itertools.pairwise(ends))
                yield Feature(hashed(each.tobytes() for each in steps), 0)
            else:
                most_values = _MOST_CATEGORIES if name in ids else _MOST_LEVELS
                yield from _array_features(np.asarray(column[block]), most_values)

    copies = Copies()
    for block in per_row.blocks(count, 4096):
        copies.add(features(block), block.stop - block.start)
    return copies
