"""PaddlePaddle v1 parameters: one file for each, in a folder or a tar archive."""

from __future__ import annotations

import struct
import tarfile
from pathlib import Path
from typing import IO

import numpy as np

from oarlock.errors import DataError
from oarlock.graph.graph import Graph
from oarlock.kernels.types import Array
from oarlock.system.decompression import DECOMPRESSION_ERRORS
from oarlock.system.files import open_bytes
from oarlock.system.resources import shortage

_HEADER = struct.Struct("<iIQ")  # version, bytes in a value, values
_DAMAGE: tuple[type[Exception], ...] = (
    tarfile.TarError,
    EOFError,
    OSError,
    ValueError,
    *DECOMPRESSION_ERRORS,
)


def read_folder(folder: Path, graph: Graph) -> dict[str, Array]:
    """Those of the graph's parameters that a folder has, as flat arrays."""
    try:
        # Listed, not joined: a name from a config must not lead out of the folder.
        files = [file for file in folder.iterdir() if file.name in graph.parameters]
    except OSError as error:
        raise DataError(f"{folder}: cannot read it: {error.strerror}.") from None
    if not files and (passes := sorted(folder.glob("pass-[0-9]*/"))):
        raise DataError(f"{folder}: it has a folder for each pass. Name one, such as {passes[-1]}.")
    arrays = {}
    for file in files:
        with open_bytes(file, DataError) as stream:
            arrays[file.name] = read_values(stream, file.stat().st_size, str(file), is_all=True)
    return arrays


def read_tar(path: Path, graph: Graph) -> dict[str, Array]:
    """Those of the graph's parameters that an archive has. Nothing is extracted."""
    arrays = {}
    name = ""
    try:
        with tarfile.open(path) as archive:
            is_plain = hasattr(archive.fileobj, "raw")
            for member in archive:
                name = member.name.removeprefix("./")
                size = member.size
                if (
                    name in graph.parameters
                    and member.isfile()
                    and (file := archive.extractfile(member))
                ):
                    if is_plain and (left := path.stat().st_size - member.offset_data) < size:
                        raise _cut_short(f"{path}: {name}", size, left)
                    arrays[name] = read_values(file, size, f"{path}: {name}", is_all=True)
    except _DAMAGE:
        place = f", at {name}" if name else ""
        raise DataError(
            f"{path}: the archive is truncated or damaged{place}. Copy it again."
        ) from None
    return arrays


def _cut_short(place: str, promised: int, found: int) -> DataError:
    return DataError(
        f"{place}: its header promises {promised:,} bytes of values, and {found:,} follow. "
        "Copy the file again."
    )


def read_values(file: IO[bytes], size: int, place: str, is_all: bool = False) -> Array:
    """The next parameter in a file, of which `size` bytes are left: with `is_all`, all its own."""
    version, width, count = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size, b"\xff"))
    if version != 0 or width not in (4, 8) or size < _HEADER.size:
        raise DataError(f"{place}: not a PaddlePaddle v1 parameter file, or one that is cut short.")
    promised = count * width
    found = size - _HEADER.size
    if promised > found or (is_all and promised < found):
        raise _cut_short(place, promised, found)
    if problem := shortage(promised):
        raise DataError(f"{place}: it needs {problem}.")
    if len(content := file.read(promised)) < promised:
        raise _cut_short(place, promised, len(content))
    return np.frombuffer(content, f"<f{width}")
