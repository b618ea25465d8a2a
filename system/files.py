"""Reading files, with clear errors."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from oarlock.errors import Error, suggest
from oarlock.system.read_files import note_inputs

MODEL_NAME = "model.safetensors"  # in a run folder


@contextlib.contextmanager
def _reading(path: Path, error_type: type[Error]) -> Iterator[None]:
    note_inputs([path])
    try:
        yield
    except FileNotFoundError:
        raise error_type(f"{path}: there is no such file. {_nearest_file(path)}") from None
    except IsADirectoryError:
        raise error_type(f"{path}: this is a folder. Name a file in it.") from None
    except OSError as error:
        raise error_type(f"{path}: cannot read it: {error.strerror}.") from None


def open_bytes(path: Path, error_type: type[Error]) -> IO[bytes]:
    with _reading(path, error_type):
        return path.open("rb")


def read_bytes(path: Path, error_type: type[Error] = Error, limit: int = -1) -> bytes:
    """The content of a file, or its first `limit` bytes."""
    with _reading(path, error_type), path.open("rb") as file:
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
