"""IDX, the format of MNIST: a file of images, and beside it a file of their labels."""

from __future__ import annotations

import gzip
import math
import re
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from oarlock.data.file_kinds import GZIP_START
from oarlock.errors import DataError
from oarlock.system.files import open_bytes
from oarlock.system.resources import shortage

_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(start: bytes) -> bool:
    """Whether these are the first bytes of an IDX file."""
    return len(start) >= 4 and start[:2] == b"\0\0" and start[2] in _DTYPES and 1 <= start[3] <= 8


def read_idx(path: Path) -> npt.NDArray[Any]:
    """The array in an IDX file, which may be compressed."""
    with open_bytes(path, DataError) as file:
        is_packed = file.read(2) == GZIP_START
        file.seek(0)
        try:
            return _read(gzip.GzipFile(fileobj=file) if is_packed else file, path)
        except EOFError:
            raise DataError(f"{path}: the file is truncated. Copy or download it again.") from None
        except (OSError, zlib.error):
            raise DataError(f"{path}: the file is damaged. Copy or download it again.") from None


def _read(file: Any, path: Path) -> npt.NDArray[Any]:
    if not is_idx(start := file.read(4)):
        raise DataError(f"{path}: not an IDX file. Data is an .npz file, or IDX (plain or gzip).")
    if len(sizes := file.read(4 * start[3])) < 4 * start[3]:
        raise DataError(f"{path}: the file is truncated in its header. Copy or download it again.")
    shape = struct.unpack(f">{start[3]}I", sizes)
    dtype = np.dtype(_DTYPES[start[2]])
    if not (promised := math.prod(shape) * dtype.itemsize):
        raise DataError(f"{path}: the file holds no values: its shape is {list(shape)}.")
    if problem := shortage(promised):
        raise DataError(f"{path}: its header promises {list(shape)}, which needs {problem}.")
    content = file.read(promised)
    if (found := len(content)) < promised or file.read(1):
        what, rest = ("truncated", f"{found:,}") if found < promised else ("too long", "more")
        raise DataError(
            f"{path}: the file is {what}: its header promises {promised:,} bytes, as "
            f"{list(shape)}, and {rest} follow. Copy or download it again."
        )
    array = np.frombuffer(content, dtype).reshape(shape)
    return array.astype(dtype.newbyteorder("="), copy=False)


def labels_path(images: Path) -> Path:
    """The file of labels, as train-labels-idx1-ubyte is for train-images-idx3-ubyte."""
    stem, found = re.subn(r"(?i)(.*)images", r"\1labels", images.name)
    if not found:
        raise DataError(
            f"{images}: cannot tell where its labels are. Name the two files as in "
            "train-images-idx3-ubyte and train-labels-idx1-ubyte."
        )
    wanted = re.sub(r"(?i)idx\d", "idx1", stem)
    if (images.parent / wanted).is_file():
        return images.parent / wanted
    plain = wanted.lower().removesuffix(".gz")
    for sibling in sorted(images.parent.iterdir()):
        if sibling.name.lower().removesuffix(".gz") == plain and sibling.is_file():
            return sibling
    raise DataError(f"{images}: its labels are missing. Put {wanted} in the same folder.")
