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

from oarlock.errors import DataError
from oarlock.files import read_bytes

GZIP_START = b"\x1f\x8b"
_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(start: bytes) -> bool:
    return len(start) >= 4 and start[:2] == b"\0\0" and start[2] in _DTYPES and 1 <= start[3] <= 8


def read_idx(path: Path) -> npt.NDArray[Any]:
    content = read_bytes(path, DataError)
    if content.startswith(GZIP_START):
        try:
            content = gzip.decompress(content)
        except EOFError:
            raise DataError(f"{path}: the file is truncated. Copy or download it again.") from None
        except (OSError, zlib.error):
            raise DataError(f"{path}: the file is damaged. Copy or download it again.") from None
    if not is_idx(content):
        raise DataError(f"{path}: not an IDX file. Data is an .npz file, or IDX (plain or gzip).")
    start = 4 + 4 * content[3]
    if len(content) < start:
        raise DataError(f"{path}: the file is truncated in its header. Copy or download it again.")
    shape, dtype = struct.unpack(f">{content[3]}I", content[4:start]), np.dtype(_DTYPES[content[2]])
    promised, found = math.prod(shape) * dtype.itemsize, len(content) - start
    if not promised:
        raise DataError(f"{path}: the file holds no values: its shape is {list(shape)}.")
    if found != promised:
        raise DataError(
            f"{path}: the file is {'truncated' if found < promised else 'too long'}: its header "
            f"promises {promised:,} bytes, as {list(shape)}, and {found:,} follow. "
            "Copy or download it again."
        )
    array = np.frombuffer(content, dtype, offset=start).reshape(shape)
    return array.astype(dtype.newbyteorder("="), copy=False)


def labels_path(images: Path) -> Path:
    """train-images-idx3-ubyte has train-labels-idx1-ubyte; either may be compressed."""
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
