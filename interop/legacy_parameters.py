"""PaddlePaddle v1 parameters: one file for each, in a folder or a tar archive."""

from __future__ import annotations

import struct
import tarfile
from collections.abc import Collection
from pathlib import Path

import numpy as np

from oarlock.errors import DataError
from oarlock.files import read_bytes
from oarlock.kernels.interface import Array

_HEADER = struct.Struct("<iIQ")  # version, bytes in a value, values


def read_folder(folder: Path, wanted: Collection[str]) -> dict[str, Array]:
    """Those of the wanted parameters that are there, as flat arrays."""
    try:
        # Listed, not joined: a name from a config must not lead out of the folder.
        files = [file for file in folder.iterdir() if file.name in wanted]
    except OSError as error:
        raise DataError(f"{folder}: cannot read it: {error.strerror}.") from None
    return {file.name: _values(read_bytes(file, DataError), str(file)) for file in files}


def read_tar(path: Path, wanted: Collection[str]) -> dict[str, Array]:
    arrays = {}
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                name = member.name.removeprefix("./")
                if name in wanted and member.isfile() and (file := archive.extractfile(member)):
                    arrays[name] = _values(file.read(), f"{path}: {name}")
    except (tarfile.TarError, EOFError, OSError):
        raise DataError(f"{path}: the archive is truncated or damaged. Copy it again.") from None
    return arrays


def _values(content: bytes, place: str) -> Array:
    version, width, count = _HEADER.unpack(content[: _HEADER.size].ljust(_HEADER.size, b"\xff"))
    if version != 0 or width not in (4, 8):
        raise DataError(f"{place}: not a PaddlePaddle v1 parameter file.")
    if (found := len(content) - _HEADER.size) != count * width:
        raise DataError(
            f"{place}: its header promises {count * width:,} bytes of values, and {found:,} "
            "follow. Copy the file again."
        )
    return np.frombuffer(content, f"<f{width}", offset=_HEADER.size)
