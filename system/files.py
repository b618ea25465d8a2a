"""Reading files, with clear errors."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from oarlock.errors import Error, suggest
from oarlock.system import sharing
from oarlock.system.read_files import note_inputs

MODEL_NAME = "model.safetensors"  # in a run folder


@contextlib.contextmanager
def _reading(path: Path, error_type: type[Error]) -> Iterator[None]:
    note_inputs([path])
    try:
        yield
    except OSError as error:
        raise error_type(f"{path}: {_why_unread(path, error)}") from None


def _why_unread(path: Path, error: OSError) -> str:
    if os.path.isdir(path):  # Windows says only that access is denied
        return "this is a folder. Name a file in it."
    is_impossible_name = error.errno == errno.EINVAL and not os.path.lexists(path)
    if isinstance(error, FileNotFoundError) or is_impossible_name:
        return f"there is no such file. {_nearest_file(path)}"
    return f"cannot read it: {error.strerror}."


def _opened(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except PermissionError:
        if os.path.isdir(path) or not os.access(path, os.R_OK):
            raise
    return sharing.patiently(lambda: path.open("rb"), sharing.BRIEFLY)


def open_bytes(path: Path, error_type: type[Error]) -> IO[bytes]:
    with _reading(path, error_type):
        return _opened(path)


def read_bytes(path: Path, error_type: type[Error] = Error, limit: int = -1) -> bytes:
    """The content of a file, or its first `limit` bytes."""
    with _reading(path, error_type), _opened(path) as file:
        return file.read(limit)


def cache_root() -> Path:
    import platformdirs

    chosen = os.environ.get("OARLOCK_CACHE_DIR") or os.environ.get("NUMBA_CACHE_DIR")
    return Path(chosen or platformdirs.user_cache_dir("oarlock"))


def _nearest_file(path: Path) -> str:
    with contextlib.suppress(OSError):
        hint = suggest(path.name, sorted(entry.name for entry in path.parent.iterdir()))
        if hint.endswith("?"):
            return hint
    return "Check the path."


def with_checksum(content: bytes) -> bytes:
    """The content after its SHA-256, for a file of the cache."""
    return hashlib.sha256(content).digest() + content


def checked_content(stored: bytes) -> bytes | None:
    """What `with_checksum` was given, or None if `stored` is damaged."""
    content = stored[hashlib.sha256().digest_size :]
    return content if with_checksum(content) == stored else None
