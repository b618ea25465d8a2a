"""NumPy's .npz archives, which hold both data and parameters."""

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

ZIP_START = b"PK"
# What zipfile and NumPy's header parser raise on a damaged archive.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    EOFError,
    OSError,
    RuntimeError,
    SyntaxError,
    ValueError,
)


class Archive(NamedTuple):
    names: list[str]
    loaded: dict[str, npt.NDArray[Any]]


def read_npz(path: Path, wanted: Collection[str]) -> Archive:
    """Loads those of the wanted arrays that are there. Nothing is unpickled."""
    loaded, name = {}, None
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            for name in archive.files:
                if name in wanted:
                    loaded[name] = np.asarray(archive[name])
            return Archive(list(archive.files), loaded)
    except _DAMAGE as error:
        if name is not None and "allow_pickle" in str(error):
            problem = f"{name!r} holds Python objects. Save it as a regular array of numbers."
        else:
            problem = "the file is truncated or damaged. Save or copy it again."
        raise DataError(f"{path}: {problem}") from None
