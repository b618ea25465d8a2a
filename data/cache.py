"""Arrays on disk, for data that is too large to hold. They go in the user's cache folder."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from oarlock import __version__
from oarlock.errors import RunError
from oarlock.files import cache_root

LARGEST_IN_MEMORY = 8 << 20  # bytes
_KEPT_FOR_A_SOURCE = 3
_CHECKSUM = hashlib.sha256().digest_size
_DAY = 86_400
_UNUSED_DAYS = 30


def _root() -> Path:
    root = cache_root() / "data"
    with contextlib.suppress(OSError):
        root.mkdir(parents=True, exist_ok=True)
    return root


def _writable() -> Path | None:
    """None stands for the system's temporary folder."""
    return root if os.access(root := _root(), os.W_OK) else None


@contextlib.contextmanager
def writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(
            f"cannot keep the prepared data in {_writable() or tempfile.gettempdir()}: "
            f"{error.strerror}. Set OARLOCK_CACHE_DIR to a folder with room."
        ) from None


def _digest(parts: Iterable[object]) -> str:
    digest = hashlib.sha256(__version__.encode())
    for part in parts:
        digest.update(repr(part).encode(errors="backslashreplace"))
    return digest.hexdigest()[:24]


def stamps(files: Iterable[Path]) -> Iterator[object]:
    """What changes when a file does. The time of change cannot be set back, unlike the other."""
    for file in files:
        with contextlib.suppress(OSError):
            status = file.stat()
            yield str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


class Entry:
    """A folder that appears whole or not at all, under a name made of all that went into it."""

    def __init__(self, source: object, ingredients: Iterable[object]) -> None:
        self._family = _digest([source])
        self._name = f"{self._family}-{_digest(ingredients)}"

    @property
    def place(self) -> Path:
        return cache_root() / "data" / self._name

    def find(self) -> Path | None:
        folder = self.place
        with contextlib.suppress(OSError):
            os.utime(folder)
        return folder if folder.is_dir() else None

    def recall(self) -> bytes:
        """What `remember` was given, or nothing."""
        with contextlib.suppress(OSError):
            stored = (folder / "note").read_bytes() if (folder := self.find()) else b""
            if hashlib.sha256(stored[_CHECKSUM:]).digest() == stored[:_CHECKSUM]:
                return stored[_CHECKSUM:]
        self.discard()
        return b""

    def remember(self, content: bytes) -> None:
        with contextlib.suppress(OSError, RunError):  # it only saves time
            ((folder := self.start()) / "note").write_bytes(
                hashlib.sha256(content).digest() + content
            )
            self.keep(folder)

    def discard(self) -> None:
        shutil.rmtree(self.place, ignore_errors=True)

    def start(self) -> Path:
        """A folder to fill. Unless it is kept, it goes when this object does."""
        with writing():
            folder = Path(tempfile.mkdtemp(prefix="unfinished-", dir=_writable()))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder

    def keep(self, folder: Path) -> None:
        """Its files must be synced. Those that are mapped stay readable."""
        with contextlib.suppress(OSError):  # another run may have been quicker
            folder.rename(_root() / self._name)
            newest_first = sorted(_root().iterdir(), key=os.path.getmtime, reverse=True)
            family = [each for each in newest_first if each.name.startswith(self._family)]
            for each in newest_first:
                days = 1 if each.name.startswith("unfinished-") else _UNUSED_DAYS
                if (
                    each in family[_KEPT_FOR_A_SOURCE:]
                    or time.time() - each.stat().st_mtime > days * _DAY
                ):
                    shutil.rmtree(each, ignore_errors=True)


def allocate(file: Any, shape: tuple[int, ...], dtype: Any) -> np.memmap[Any, Any]:
    """The room is taken at once: a full disk would otherwise kill the process as it writes."""
    with writing():
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, int(np.prod(shape)) * np.dtype(dtype).itemsize)
        return np.memmap(file, dtype, "r+", shape=shape)


def indexes(count: int) -> npt.NDArray[np.intp]:
    """An array with an entry for each sample. A large one is mapped from a nameless file."""
    if count * np.dtype(np.intp).itemsize <= LARGEST_IN_MEMORY // 4:
        return np.empty(count, np.intp)
    with writing(), tempfile.TemporaryFile(dir=_writable()) as file:
        return np.asarray(allocate(file, (count,), np.intp))
