"""NumPy and IDX files as tables. The columns of a matrix x are x[1], x[2] and so on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from oarlock.data.cells import Cells, array_cells
from oarlock.data.column_index import numbered
from oarlock.data.read_options import ReadOptions
from oarlock.data.sniff.parser import SniffingParser
from oarlock.data.sources.idx import labels_path, read_idx
from oarlock.data.table import CHUNK_ROWS, Part, Table, Warnings
from oarlock.errors import DataError
from oarlock.system.npz import read_npy, read_npz

TARGET_NAMES = ("label", "mask", "y", "target", "labels", "masks", "targets")


def _is_one_hot_target(name: str, array: npt.NDArray[Any], options: ReadOptions) -> bool:
    is_target = name.casefold() in TARGET_NAMES or name in options.targets
    if not is_target or array.ndim != 2 or f"{name}[1]" in options.column_names:
        return False
    return array.shape[1] > 1 and bool(np.isin(array, (0, 1)).all() and (array.sum(1) == 1).all())


def _is_one_image(array: npt.NDArray[Any], channels: int) -> bool:
    if array.ndim == 3 and channels:
        return array.shape[2] in (1, 3, 4) or array.shape[0] == channels
    return array.ndim == 2 and bool(channels)


def _columns(
    path: Path, name: str, array: npt.NDArray[Any], options: ReadOptions
) -> Iterator[tuple[str, Cells]]:
    """The columns that an array becomes. The fields of a record are `outer.inner`."""
    if array.dtype.names:
        for field in array.dtype.names:
            yield from _columns(path, f"{name}.{field}", array[field], options)
    elif array.dtype.kind == "c":
        raise DataError(
            f"{path}: {name!r} holds complex numbers. Save their real and imaginary parts apart."
        )
    elif _is_one_hot_target(name, array, options):
        yield name, array.argmax(1)
    elif array.ndim == 2 and array.shape[1] > 1:
        yield from ((f"{name}[{number}]", own) for number, own in enumerate(array.T, 1))
    elif array.ndim:
        yield name, array.ravel() if array.ndim == 2 else array


def _sequences(path: Path, name: str, rows: npt.NDArray[Any], lengths: npt.NDArray[Any]) -> Cells:
    are_counts = lengths.ndim == 1 and lengths.dtype.kind in "iu" and (lengths >= 0).all()
    if not (are_counts and rows.ndim and lengths.sum() == len(rows)):
        raise DataError(
            f"{path}: {name}.lengths must be whole numbers that add up to the rows of {name!r}, "
            f"whose shape is {list(rows.shape)}."
        )
    return np.split(rows, lengths.cumsum()[:-1])


def _cells(column: Cells, is_numeric: bool) -> Cells:
    """A piece of a column as a table holds it: numbers as an array, and the rest as text."""
    if not isinstance(column, np.ndarray) or column.ndim > 1:
        return column
    return array_cells(column, is_numeric)


def _table(
    path: Path, arrays: Mapping[str, npt.NDArray[Any]], options: ReadOptions, warnings: Warnings
) -> Table:
    columns: dict[str, Cells] = {}
    for name, array in arrays.items():
        if (lengths := arrays.get(f"{name}.lengths")) is not None:
            columns[name] = _sequences(path, name, array, lengths)
        elif not name.endswith(".lengths"):
            columns.update(_columns(path, name, np.asarray(array), options))
    counts = {name: len(column) for name, column in columns.items()}
    if len(set(counts.values())) != 1:
        sizes = ", ".join(
            f"{name!r} has {len(array)}" for name, array in arrays.items() if array.ndim
        )
        raise DataError(
            f"{path}: each array needs a row for each sample: {sizes or 'it has none'}."
        )

    numeric = set(options.numeric)

    def parts() -> Iterator[Part]:
        for start in range(0, total := max(counts.values()), CHUNK_ROWS):
            stop = min(start + CHUNK_ROWS, total)
            yield (
                [_cells(own[start:stop], name in numeric) for name, own in columns.items()],
                range(start + 1, stop + 1),
            )

    return Table(
        str(path),
        list(columns),
        parts(),
        options,
        warnings,
        has_lines=False,
        files=[path],
        parser_type=SniffingParser,
    )


def read_matrix(path: Path, options: ReadOptions, warnings: Warnings) -> Table:
    """One .npy file: a matrix with numbered columns, records, or a stack of images or series."""
    array = read_npy(path)
    if array.dtype.names:
        return _table(path, {name: array[name] for name in array.dtype.names}, options, warnings)
    if _is_one_image(array, options.channels):
        array = array[None]
    if array.ndim not in (1, 2):
        return _table(path, {options.named("x", "")[0]: array}, options, warnings)
    targets = set(options.targets)
    choices = options.column_names, [name for name in options.column_names if name not in targets]
    matrix = array
    if array.ndim == 1:
        matrix = array[None] if len(array) == len(choices[1]) else array[:, None]
    names = next((each for each in choices if len(each) == matrix.shape[1]), None)
    if options.column_names and not names:
        raise DataError(
            f"{path}: it has {matrix.shape[1]} columns, and the training file had "
            f"{len(choices[0])}."
        )
    return _table(
        path,
        dict(zip(names or numbered(matrix.shape[1]), matrix.T, strict=True)),
        options,
        warnings,
    )


def read_archive(path: Path, options: ReadOptions, warnings: Warnings) -> Table:
    """The table of an .npz file's arrays."""
    return _table(path, read_npz(path, None).loaded, options, warnings)


def read_npy_folder(
    path: Path, files: list[Path], options: ReadOptions, warnings: Warnings
) -> Table:
    """Reads the arrays of one folder, each under its file's name."""
    files = [file for file in files if file.parent == path] or files
    if len({file.parent for file in files}) > 1:
        raise DataError(
            f"{path}: its .npy files lie in several folders. Stack the samples into one array, "
            "and save that beside an array of their labels."
        )
    table = _table(path, {file.stem: read_npy(file) for file in files}, options, warnings)
    table.files = files
    return table


def read_idx_pair(path: Path, options: ReadOptions, warnings: Warnings) -> Table:
    """The table of an IDX file of images, with the labels in the file beside it."""
    (image, label) = options.named("image", "label")
    arrays = {}
    files = [path]
    arrays[image] = read_idx(path)
    if not options.is_unlabelled:
        files.append(labels_path(path))
        arrays[label] = read_idx(files[1])
    table = _table(path, arrays, options, warnings)
    table.files = files
    return table
