"""Reads arrays that need no preprocessing into a Dataset, and checks them."""

from __future__ import annotations

import logging
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from oarlock.data.dataset import Column, Dataset
from oarlock.data.file_kinds import GZIP_START
from oarlock.data.sources.idx import is_idx, labels_path, read_idx
from oarlock.errors import DataError, listed
from oarlock.system import read_files
from oarlock.system.files import read_bytes
from oarlock.system.npz import NPY_START, ZIP_START, Archive, read_npy, read_npz
from oarlock.values.feed import Feed, checked, holds_pixels, require_names
from oarlock.values.ragged import Ragged
from oarlock.values.spec import Spec

_log = logging.getLogger(__name__)
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
_FAR_ABOVE_ONE = 16

Located = dict[str, tuple[Path | str, Column]]  # each column with the file that it came from


def is_arrays(path: Path) -> bool:
    """Whether a file or a folder starts like NumPy or IDX data."""
    if path.is_dir():
        return any(path.glob("*.npy"))
    start = read_bytes(path, DataError, limit=6) if path.is_file() else b""
    return start.startswith((ZIP_START, NPY_START, GZIP_START)) or is_idx(start)


def read_dataset(path: Path, layers: Mapping[str, Spec]) -> Dataset:
    """The arrays of a file or a folder. The content tells the format, not the name."""
    with read_files.reading_data(sorted(path.glob("*.npy")) if path.is_dir() else [path]):
        return _checked(_columns(path, layers), layers)


def _columns(path: Path, layers: Mapping[str, Spec]) -> Located:
    start = b"" if path.is_dir() and is_arrays(path) else read_bytes(path, DataError, limit=6)
    names = [name + ending for name in layers for ending in ("", ".lengths", ".sublengths")]
    if path.is_dir():
        files = {file.stem: file for file in sorted(path.glob("*.npy"))}
        loaded = {name: read_npy(file) for name, file in files.items() if name in names}
        found = _named_columns(path, Archive(list(files), loaded), layers)
    elif start.startswith(ZIP_START):
        found = _named_columns(path, read_npz(path, names), layers)
    elif start.startswith(NPY_START) and len(layers) == 1:
        found = {next(iter(layers)): (path, read_npy(path))}
    elif start.startswith(GZIP_START) or is_idx(start):
        found = _idx_columns(path, layers)
    elif len(start) < 4:
        raise DataError(f"{path}: the file is empty or truncated. Copy or download it again.")
    else:
        raise DataError(
            f"{path}: not an .npz or IDX file. For any other, the config needs data.columns: "
            "`oarlock init` writes one."
        )
    return found


def checked_dataset(feed: Feed, layers: Mapping[str, Spec], known: Collection[str]) -> Dataset:
    """A Dataset of arrays in memory, of which only `layers` are needed."""
    require_names(feed, layers, known)
    if not layers:
        raise DataError("that depends on no data. Use network.forward({}).")
    columns = {
        name: fed if isinstance(fed := feed[name], Ragged) else checked(name, spec, fed).array
        for name, spec in layers.items()
    }
    return _checked({name: ("the data", column) for name, column in columns.items()}, layers)


def _checked(found: Located, layers: Mapping[str, Spec]) -> Dataset:
    first = next(iter(found))
    for name, (file, column) in found.items():
        try:
            _check(name, layers[name], column, file)
        except DataError as error:
            raise DataError(f"{file}: {error}") from None
        if len(column) != len(found[first][1]):
            raise DataError(
                f"{file}: {name!r} has {len(column)} samples, but {first!r} has "
                f"{len(found[first][1])}. Each sample needs one of each."
            )
    return Dataset({name: column for name, (_, column) in found.items()})


def _named_columns(path: Path, arrays: Archive, layers: Mapping[str, Spec]) -> Located:
    found: Located = {}
    for name in layers:
        if name not in arrays.loaded:
            raise DataError(
                f"{path}: it has no array for the data layer {name!r}; it holds "
                f"{listed(map(repr, arrays.names)) or 'nothing'}. Give the array and the layer the "
                "same name."
            )
        rows = arrays.loaded[name]
        lengths = arrays.loaded.get(f"{name}.lengths")
        sublengths = arrays.loaded.get(f"{name}.sublengths")
        try:
            found[name] = path, rows if lengths is None else Ragged(rows, lengths, sublengths)
        except DataError as error:
            raise DataError(f"{path}: {name}.lengths: {error}") from None
    return found


def _idx_columns(path: Path, layers: Mapping[str, Spec]) -> Located:
    images = read_idx(path)
    if images.ndim == 1:
        raise DataError(
            f"{path}: this is a file of labels. Name the images; their labels are found."
        )
    labels = [name for name, spec in layers.items() if spec.ids]
    inputs = [name for name, spec in layers.items() if not spec.ids]
    if len(labels) > 1 or len(inputs) != 1:
        raise DataError(
            f"{path}: IDX files fill one data layer with images and one with ids, but the model "
            f"reads {listed(map(repr, layers))}. Use an .npz file with an array for each."
        )
    if images.ndim == 2:  # flat rows are pixels too
        images = images[:, None]
    found: Located = {inputs[0]: (path, images)}
    for name in labels:
        file = labels_path(path)
        found[name] = file, read_idx(file)
    return found


def _check(name: str, spec: Spec, column: Column, file: Path | str) -> None:
    rows = checked(name, spec, column).array
    # A NaN makes both extremes NaN.
    lowest = float(rows.min(initial=0))
    highest = float(rows.max(initial=0))
    if not -_LARGEST_FLOAT32 <= lowest <= highest <= _LARGEST_FLOAT32:
        with np.errstate(invalid="ignore"):
            place = np.argwhere(~(np.abs(rows.astype(np.float64)) <= _LARGEST_FLOAT32))[0]
        raise DataError(
            f"data layer {name!r}: row {place[0]} has the value {rows[tuple(place)]}. "
            "Replace it with a number that float32 can hold, or remove the row."
        )
    if holds_pixels(spec, rows) and highest == 1:
        problem = "is read as pixels and divided by 255, but holds only 0 and 1"
        _log.warning(
            "%s: %r %s. To keep those values, set `pixels: false` on it.", file, name, problem
        )
    elif spec.pixels and rows.dtype.kind == "f" and highest > _FAR_ABOVE_ONE:
        raise DataError(
            f"data layer {name!r} takes floats from 0 to 1, but these reach {highest:g}. Divide "
            "them by 255, or save them as uint8."
        )
