"""Safetensors files, whether Oarlock wrote them or another system did."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import safetensors

from oarlock.errors import DataError, Error
from oarlock.kernels.types import Array
from oarlock.system.files import read_bytes
from oarlock.system.resources import shortage

LARGEST_HEADER = 100_000_000  # safetensors reads no more


def is_safetensors(path: Path, error_type: type[Error] = DataError) -> bool:
    """Whether a file starts with the length of a JSON header, and then its first character."""
    return read_bytes(path, error_type, limit=9)[4:] == b"\0\0\0\0{"


def read_safetensors(path: Path) -> tuple[dict[str, Array], dict[str, str]]:
    """The arrays of a file, and its metadata."""
    with _opened(path) as file:
        names = file.keys()
        return {name: file.get_tensor(name) for name in names}, file.metadata() or {}


def read_metadata(path: Path) -> dict[str, str]:
    """The metadata of a file, without reading its arrays."""
    with _opened(path) as file:
        return file.metadata() or {}


def read_types(path: Path) -> dict[str, str]:
    """The type of each array of a file, such as F32."""
    with _opened(path) as file:
        names = file.keys()
        return {name: file.get_slice(name).get_dtype() for name in names}


def read_tensor(path: Path, name: str) -> Array:
    """One array of a file. The library maps the file, so it is closed again at once."""
    with _opened(path) as file:
        array: Array = file.get_tensor(name)
        return array


def safetensors_pieces(
    arrays: Mapping[str, Array], metadata: Mapping[str, str]
) -> list[bytes | memoryview]:
    """The content of a file, as views of the arrays. The library would copy them all twice."""
    header: dict[str, object] = {"__metadata__": metadata}
    pieces: list[bytes | memoryview] = []
    end = 0
    for name in sorted(arrays, key=lambda name: (-arrays[name].itemsize, name)):  # so all align
        array = arrays[name]
        kind = f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        offsets = [end, end := end + array.nbytes]
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": offsets}
        pieces.append(array.ravel().data.cast("B"))
    text = json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return [len(text).to_bytes(8, "little"), text, *pieces]


def damaged(path: Path) -> DataError:
    return DataError(f"{path}: the file is truncated or damaged. Copy it again.")


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    start = read_bytes(path, DataError, limit=9)
    size = path.stat().st_size
    if start[8:] == b"{" and LARGEST_HEADER < int.from_bytes(start[:8], "little") < size:
        raise DataError(f"{path}: its header is larger than the limit, {LARGEST_HEADER:,} bytes.")
    if problem := shortage(size):
        raise DataError(f"{path}: reading it needs {problem}.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            yield file
    except OSError as error:
        raise DataError(f"{path}: cannot read it: {error.strerror or error}.") from None
    except (TypeError, AttributeError):
        raise DataError(f"{path}: NumPy cannot hold its values. Save them as float32.") from None
    except (safetensors.SafetensorError, ValueError):
        raise damaged(path) from None
