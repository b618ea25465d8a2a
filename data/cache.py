"""Arrays on disk, for data that is too large to hold. They go in the user's cache folder."""

from __future__ import annotations

import contextlib
import contextvars
import hashlib
import os
import tempfile
import time
import weakref
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from oarlock.errors import RunError
from oarlock.system import writing as own
from oarlock.system.files import cache_root
from oarlock.system.version import __version__

LARGEST_IN_MEMORY = 8 << 20  # bytes
_KEPT_FOR_A_SOURCE = 3
_FORMAT = 3  # raise it when the same file and settings come to be stored otherwise
_CHECKSUMS = "checksums"
_REMEMBERED = "remembered"
_DAY = 86_400
_UNUSED_DAYS = 30
_is_on = contextvars.ContextVar("cache", default=True)


@contextlib.contextmanager
def unused() -> Iterator[None]:
    """Leaves the cache alone. What is too large to hold goes to temporary files."""
    token = _is_on.set(False)
    try:
        yield
    finally:
        _is_on.reset(token)


def _data_folder() -> Path:
    return cache_root() / "data"


def _root() -> Path:
    root = _data_folder()
    with contextlib.suppress(OSError):
        root.mkdir(parents=True, exist_ok=True)
    return root


def _writable() -> Path | None:
    """The cache's folder, or None if the system's temporary one must do."""
    return root if _is_on.get() and os.access(root := _root(), os.W_OK) else None


@contextlib.contextmanager
def writing() -> Iterator[None]:
    """Turns a failure to write to the cache into a message."""
    try:
        yield
    except OSError as error:
        if isinstance(error, FileNotFoundError):
            raise spoiled() from None
        raise RunError(
            f"cannot keep the prepared data in {_writable() or tempfile.gettempdir()}: "
            f"{error.strerror}. Set OARLOCK_CACHE_DIR to a folder with room."
        ) from None


def spoiled() -> RunError:
    """The error for a cache that changed under a running command."""
    return RunError(
        f"the cache in {_root()} was deleted or changed while it was being filled. Run the command "
        "again."
    )


def _digest(parts: Iterable[object]) -> str:
    digest = hashlib.sha256(f"{__version__} {_FORMAT}".encode())
    for part in parts:
        digest.update(repr(part).encode(errors="backslashreplace"))
    return digest.hexdigest()[:24]


def stamps(files: Iterable[Path]) -> Iterator[object]:
    """What changes when a file does.

    A program can set the time of modification back, but not st_ctime. On Windows that is only the
    time of creation, so a rewrite in place that keeps both size and time goes unseen there.
    """
    for file in files:
        with contextlib.suppress(OSError):
            status = file.stat()
            yield str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


class Entry:
    """A folder that is labelled with all that went into it. Its checksums mark it as whole.

    It keeps its name, since Windows cannot rename a folder whose files are mapped. Only its owner
    can read it, since the data may be private.
    """

    def __init__(self, source: object, ingredients: Iterable[object]) -> None:
        self._family = _digest([source])
        self._label = self._family + _digest(ingredients)
        self.is_kept = _is_on.get()  # it may be finished in another thread

    @property
    def key(self) -> tuple[Path, str]:
        """What is equal in the processes of a host that can share it."""
        return cache_root(), self._label

    def _whole_folders(self, label: str) -> list[Path]:
        with contextlib.suppress(OSError):
            if self.is_kept:
                return list(filter(_is_whole, own.own_folders(_data_folder(), label)))
        return []

    def _checksums(self, folder: Path) -> bytes:
        files = sorted(each for each in folder.glob("[!.]*") if each.name != _CHECKSUMS)
        lines = (f"{each.name} {each.stat().st_size} {_checksum(each):08x}" for each in files)
        return "\n".join([self._label, *lines]).encode(errors="replace")

    def find(self) -> Path | None:
        """The folder, if it is there and whole. A damaged one is removed, to be made again."""
        for folder in self._whole_folders(self._label):
            with contextlib.suppress(OSError):
                os.utime(folder)
            with contextlib.suppress(OSError):
                if (folder / _CHECKSUMS).read_bytes() == self._checksums(folder):
                    return folder
            own.remove_own_folder(folder)
        return None

    def recall(self) -> bytes:
        """What `remember` was given, or nothing."""
        with contextlib.suppress(OSError):
            if folder := self.find():
                return (folder / _REMEMBERED).read_bytes()
        return b""

    def remember(self, content: bytes) -> None:
        """Stores some bytes as the whole entry, if there is room."""
        if not self.is_kept:
            return
        with contextlib.suppress(OSError, RunError):  # it only saves time
            folder = self.start()
            with own.append_to(folder / _REMEMBERED) as file:
                file.write(content)
            self.keep(folder)

    def discard(self) -> None:
        for folder in self._whole_folders(self._label):
            own.remove_own_folder(folder)

    def start(self) -> Path:
        """A folder to fill. Unless it is kept, it goes when this object does."""
        with writing():
            parent = _writable() or Path(tempfile.gettempdir())
            _remove_unused(parent)
            folder = own.new_own_folder(parent, self._label)
        weakref.finalize(self, _remove_unless_whole, folder)
        return folder

    def keep(self, folder: Path) -> None:
        """Marks a filled folder as whole, unless another run has been quicker."""
        is_in_cache = folder.parent == _data_folder()
        if not (self.is_kept and is_in_cache) or self._whole_folders(self._label):
            return
        with contextlib.suppress(OSError):  # it only saves time
            checksums = self._checksums(folder)
            own.write_own(folder / _CHECKSUMS, checksums, like=next(folder.glob("[!.]*"), None))
            family = self._whole_folders(f"{self._family}*")
            for each in sorted(family, key=os.path.getmtime)[:-_KEPT_FOR_A_SOURCE]:
                own.remove_own_folder(each)


def _is_whole(folder: Path) -> bool:
    return os.path.exists(folder / _CHECKSUMS)


def _remove_unless_whole(folder: Path) -> None:
    if not _is_whole(folder):
        own.remove_own_folder(folder)


def _remove_unused(parent: Path) -> None:
    """Removes the entries that have long been unused, and what killed runs have left."""
    for folder in own.own_folders(parent):
        with contextlib.suppress(OSError):  # another run may be removing it too
            days = _UNUSED_DAYS if _is_whole(folder) else 1
            if time.time() - folder.stat().st_mtime > days * _DAY:
                own.remove_own_folder(folder)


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
