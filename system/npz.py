"""NumPy's files, which hold both data and parameters."""

from __future__ import annotations

import tokenize
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import numpy.typing as npt

from oarlock.errors import DataError
from oarlock.system import memory_maps, read_files
from oarlock.system.decompression import DECOMPRESSION_ERRORS
from oarlock.system.resources import shortage

ZIP_START, NPY_START = b"PK", b"\x93NUMPY"
# What zipfile and NumPy's header parser raise on a damaged archive.
_DAMAGE: tuple[type[Exception], ...] = (
    zipfile.BadZipFile,
    *DECOMPRESSION_ERRORS,
    tokenize.TokenError,
    EOFError,
    MemoryError,  # for a shape that is far beyond what the file holds
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    ValueError,
)


class Archive(NamedTuple):
    """The names of all the arrays in an .npz file, and those that were loaded."""

    names: list[str]
    loaded: dict[str, npt.NDArray[Any]]


def read_npz(path: Path, wanted: Collection[str] | None) -> Archive:
    """Loads those of the wanted arrays that are there, or all. Nothing is unpickled."""
    with read_files.reading_data([path]):
        return _read_archive(path, wanted)


def _read_archive(path: Path, wanted: Collection[str] | None) -> Archive:
    loaded = {}
    name = None
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            members = {each.filename.removesuffix(".npy"): each for each in archive.zip.infolist()}
            size = sum(
                each.file_size for n, each in members.items() if wanted is None or n in wanted
            )
            if shortfall := shortage(size):
                raise DataError(
                    f"{path}: its arrays need {shortfall}. Save them as .npy files in a folder, "
                    "which are read as they are needed."
                )
            for name in archive.files:
                if wanted is None or name in wanted:
                    loaded[name] = np.asarray(archive[name])
            return Archive(list(archive.files), loaded)
    except _DAMAGE as error:
        if name is not None and "allow_pickle" in str(error):
            problem = f"{name!r} holds Python objects. Save it as a regular array of numbers."
        else:
            problem = "the file is truncated or damaged. Save or copy it again."
        raise DataError(f"{path}: {problem}") from None


def read_npy(path: Path) -> npt.NDArray[Any]:
    """The array of an .npy file, mapped and watched for changes.

    Unless it is too large, a copy is mapped: a cut between two checks would kill the process.
    """
    with read_files.reading_data([path]):
        return _map_npy(path)


def _map_npy(path: Path) -> npt.NDArray[Any]:
    try:
        array: np.memmap[Any, Any] = np.lib.format.open_memmap(path, mode="r")
        if (copy := memory_maps.private_copy(path)) is None:
            return memory_maps.watched(array, path)
        with copy:
            is_fortran = array.flags.f_contiguous and not array.flags.c_contiguous
            order: Literal["C", "F"] = "F" if is_fortran else "C"
            array = np.memmap(copy, array.dtype, "r", array.offset, array.shape, order)
        return memory_maps.watched(array, path)
    except _DAMAGE as error:
        is_pickled = "Python objects" in str(error)
        problem = (
            "it holds Python objects" if is_pickled else "the file is empty, truncated or damaged"
        )
        raise DataError(f"{path}: {problem}. Save it again, as a regular array.") from None
