"""NumPy and IDX files as tables. The columns of a matrix x are x[1], x[2] and so on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from oarlock.data.hints import Hints
from oarlock.data.idx import labels_path, read_idx
from oarlock.data.notes import Notes
from oarlock.data.sources.header import numbered
from oarlock.data.table import CHUNK_ROWS, Cells, Part, Table
from oarlock.errors import DataError
from oarlock.npz import read_npy, read_npz

TARGET_NAMES = ("label", "mask", "y", "target", "labels", "masks", "targets")


def _is_one_hot_target(name: str, array: npt.NDArray[Any], hints: Hints) -> bool:
    is_target = name.casefold() in TARGET_NAMES or name in hints.targets
    if not is_target or array.ndim != 2 or f"{name}[1]" in hints.column_names:
        return False
    return array.shape[1] > 1 and bool(np.isin(array, (0, 1)).all() and (array.sum(1) == 1).all())


def _is_one_image(array: npt.NDArray[Any], channels: int) -> bool:
    if array.ndim == 3 and channels:
        return array.shape[2] in (1, 3, 4) or array.shape[0] == channels
    return array.ndim == 2 and bool(channels)


def _table(path: Path, arrays: Mapping[str, npt.NDArray[Any]], hints: Hints, notes: Notes) -> Table:
    columns: dict[str, Cells] = {}
    for name, array in arrays.items():
        if (lengths := arrays.get(f"{name}.lengths")) is not None:
            columns[name] = np.split(array, lengths.cumsum()[:-1])
        elif _is_one_hot_target(name, array, hints):
            columns[name] = array.argmax(1)
        elif array.ndim == 2 and array.shape[1] > 1:
            columns |= {f"{name}[{number}]": own for number, own in enumerate(array.T, 1)}
        elif array.ndim and not name.endswith(".lengths"):
            columns[name] = array.ravel() if array.ndim == 2 else array
    counts = {name: len(column) for name, column in columns.items()}
    if len(set(counts.values())) != 1:
        sizes = ", ".join(
            f"{name!r} has {len(array)}" for name, array in arrays.items() if array.ndim
        )
        raise DataError(
            f"{path}: each array needs a row for each sample: {sizes or 'it has none'}."
        )

    def cells(column: Cells) -> Cells:
        is_text = (
            isinstance(column, np.ndarray) and column.dtype.kind not in "iuf" and column.ndim == 1
        )
        return np.asarray(column).astype(str).tolist() if is_text else column

    def parts() -> Iterator[Part]:
        for start in range(0, total := max(counts.values()), CHUNK_ROWS):
            stop = min(start + CHUNK_ROWS, total)
            yield (
                [cells(column[start:stop]) for column in columns.values()],
                range(start + 1, stop + 1),
            )

    return Table(str(path), list(columns), parts(), hints, notes, has_lines=False, files=[path])


def read_matrix(path: Path, hints: Hints, notes: Notes) -> Table:
    """One .npy file: a matrix with numbered columns, records, or a stack of images or series."""
    array = read_npy(path)
    if array.dtype.names:
        return _table(path, {name: array[name] for name in array.dtype.names}, hints, notes)
    if _is_one_image(array, hints.channels):
        array = array[None]
    if array.ndim not in (1, 2):
        return _table(path, {hints.named("x", "")[0]: array}, hints, notes)
    choices = hints.column_names, [name for name in hints.column_names if name not in hints.targets]
    matrix = array
    if array.ndim == 1:
        matrix = array[None] if len(array) == len(choices[1]) else array[:, None]
    names = next((each for each in choices if len(each) == matrix.shape[1]), None)
    if hints.column_names and not names:
        raise DataError(
            f"{path}: it has {matrix.shape[1]} columns, and the training file had "
            f"{len(choices[0])}."
        )
    return _table(
        path, dict(zip(names or numbered(matrix.shape[1]), matrix.T, strict=True)), hints, notes
    )


def read_archive(path: Path, hints: Hints, notes: Notes) -> Table:
    return _table(path, read_npz(path, None).loaded, hints, notes)


def read_npy_folder(path: Path, files: list[Path], hints: Hints, notes: Notes) -> Table:
    table = _table(path, {file.stem: read_npy(file) for file in files}, hints, notes)
    table.files = files
    return table


def read_idx_pair(path: Path, hints: Hints, notes: Notes) -> Table:
    (image, label), arrays, files = hints.named("image", "label"), {}, [path]
    arrays[image] = read_idx(path)
    if not hints.is_unlabelled:
        files.append(labels_path(path))
        arrays[label] = read_idx(files[1])
    table = _table(path, arrays, hints, notes)
    table.files = files
    return table
