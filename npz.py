"""NumPy's files, which hold both data and parameters."""

from __future__ import annotations

import tokenize
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from oarlock.errors import DataError
from oarlock.machine import shortage

ZIP_START, NPY_START = b"PK", b"\x93NUMPY"
# What zipfile and NumPy's header parser raise on a damaged archive.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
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
    names: list[str]
    loaded: dict[str, npt.NDArray[Any]]


def read_npz(path: Path, wanted: Collection[str] | None) -> Archive:
    """Loads those of the wanted arrays that are there, or all. Nothing is unpickled."""
    loaded, name = {}, None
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
    """It is mapped, not loaded."""
    try:
        array: npt.NDArray[Any] = np.load(path, mmap_mode="r", allow_pickle=False)
    except _DAMAGE as error:
        is_pickled = "Python objects" in str(error)
        problem = (
            "it holds Python objects" if is_pickled else "the file is empty, truncated or damaged"
        )
        raise DataError(f"{path}: {problem}. Save it again, as a regular array.") from None
    return array
