"""Everything that overwrites, renames or removes a file. A test holds other modules to that.

An output is a file that the user named. It is never one that the command reads. All else that is
replaced or removed bears Oarlock's mark. A crash leaves the old file or the new.
"""

from __future__ import annotations

import atexit
import contextlib
import errno
import gc
import io
import itertools
import os
import re
import shutil
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from oarlock.errors import Error
from oarlock.system import read_files, sharing

_OWN_FOLDER = re.compile(r"\.?oarlock-[a-z0-9]+-[0-9a-f]{24}")  # the name is the mark
_PRIVATE_FILE, _PRIVATE_FOLDER = 0o600, 0o700
_NAME_IN_TEMPORARY = 50  # characters, so that a long name stays within the system's limit
_unwanted = set[Path]()  # marked folders that could not be removed yet


@contextlib.contextmanager
def reporting(path: Path, error_type: type[Error] = Error) -> Iterator[None]:
    """Turns a failure to write into a message."""
    try:
        yield
    except OSError as error:
        raise error_type(f"{path}: cannot write it: {error.strerror}.") from None


def claim_output(path: Path) -> None:
    """Refuses, before any work, an output that cannot be written or that the command reads."""
    read_files.note_output(path)
    with reporting(path):
        if not _is_stream(path) and (target := _writable_target(path)).exists():
            # A spreadsheet on Windows keeps everyone else from writing to the file that it shows.
            sharing.patiently(lambda: os.close(os.open(target, os.O_WRONLY)), sharing.BRIEFLY)


def write_atomically(path: Path, *content: bytes | memoryview) -> None:
    with replacing(path) as file:
        file.writelines(content)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[io.BufferedWriter]:
    """An output, which takes the place of `path` once it is whole. A link is followed."""
    read_files.require_unread(path)
    if _is_stream(path):
        with path.open("ab") as file:
            yield file
    else:
        target = _writable_target(path)
        with _swapping(target, like=target) as file:
            yield file


def _is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device, or a name such as /dev/stdout for a file that is open."""
    if not os.path.exists(path) or os.path.isdir(path):
        return False
    is_descriptor = os.path.realpath(path.parent) == os.path.realpath("/dev/fd")
    found = read_files.identity(path)
    return is_descriptor or found in (None, *map(read_files.identity, (sys.stdout, sys.stderr)))


def _writable_target(path: Path) -> Path:
    """The file that `path` leads to. A rename alone would pay no heed to its being read-only."""
    target = Path(os.path.realpath(path))
    with contextlib.suppress(FileNotFoundError):
        if stat.S_ISDIR(target.stat().st_mode):
            raise OSError(errno.EISDIR, "it is a folder")
        if not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, "it is read-only")
    if not os.path.isdir(target.parent):
        raise OSError(errno.ENOENT, "its folder does not exist")
    if not os.access(target.parent, os.W_OK):
        raise OSError(errno.EACCES, "its folder is read-only")
    return target


def write_own(
    path: Path, *content: bytes | memoryview, like: Path | None = None, is_vital: bool = True
) -> None:
    """Writes a file of a run or of the cache. What a link in its place leads to is left alone.

    It gets the permissions of `like`, which is by default the file that it replaces. Only
    for a vital file is there a long wait, should another program have it open.
    """
    with _swapping(path, like or path, is_vital) as file:
        file.writelines(content)


@contextlib.contextmanager
def _swapping(path: Path, like: Path, is_vital: bool = True) -> Iterator[io.BufferedWriter]:
    temporary = path.with_name(f".{path.name[:_NAME_IN_TEMPORARY]}.{os.urandom(4).hex()}.tmp")
    has_model = os.path.isfile(like)
    try:
        with open(temporary, "xb", opener=_privately if has_model else None) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if has_model:
            _copy_permissions(like, temporary)
        seconds = sharing.AT_LENGTH if is_vital else sharing.BRIEFLY
        sharing.patiently(lambda: temporary.replace(path), seconds)
    except BaseException:
        with contextlib.suppress(OSError):
            temporary.unlink()
        raise
    # The rename lasts through a power cut only once the folder is synced. Not every system can.
    with contextlib.suppress(OSError):
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags, _PRIVATE_FILE)


def _copy_permissions(old: Path, new: Path) -> None:
    """Copies the owner, the group, the mode and any access list, as far as the system lets it."""
    with contextlib.suppress(OSError):
        status = old.stat()
        if sys.platform != "win32":
            for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
                with contextlib.suppress(OSError):
                    os.chown(new, owner, group)
        shutil.copystat(old, new)
        os.utime(new)
        if new.stat().st_gid != status.st_gid:  # another group must not gain its rights
            new.chmod(stat.S_IMODE(status.st_mode) & ~stat.S_IRWXG)


def set_aside(path: Path) -> Path:
    """Keeps a copy of a file that is about to be replaced, as NAME.1.old or the next such name."""
    names = (path.with_name(f"{path.name}.{number}.old") for number in itertools.count(1))
    copy = next(name for name in names if not os.path.lexists(name))
    write_own(copy, path.read_bytes(), like=path)
    return copy


def remove_marked(paths: Iterable[Path], is_marked: Callable[[Path], bool]) -> None:
    """Removes those of the files that bear Oarlock's mark."""
    for path in filter(is_marked, paths):
        _remove(path)


def _remove(path: Path) -> None:
    sharing.patiently(lambda: path.unlink(missing_ok=True), sharing.BRIEFLY)


def remove_leftovers(path: Path) -> None:
    """Removes the temporaries that a killed process left of a file. The name may be a pattern."""
    remove_marked(path.parent.glob(f".{path.name}.{'[0-9a-f]' * 8}.tmp"), Path.is_file)


def make_folder(path: Path, until: contextlib.ExitStack, exist_ok: bool = True) -> None:
    """Makes a folder and its parents. Those that it made go again if they stay empty."""
    missing = [each for each in (path, *path.parents) if not os.path.lexists(each)]
    path.mkdir(parents=True, exist_ok=exist_ok)
    for folder in reversed(missing):
        until.callback(_remove_if_empty, folder)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def new_own_folder(parent: Path, label: str, prefix: str = "") -> Path:
    """Makes a marked folder to work in, which only its owner can look into."""
    folder = parent / f"{prefix}oarlock-{label}-{os.urandom(12).hex()}"
    folder.mkdir(_PRIVATE_FOLDER)
    return folder


def own_folders(parent: Path, label: str = "*") -> list[Path]:
    """Those that `new_own_folder` has made there. The label may be a pattern."""
    return sorted(filter(is_own_folder, parent.glob(f"oarlock-{label}-*")))


def is_own_folder(path: Path) -> bool:
    return bool(_OWN_FOLDER.fullmatch(path.name)) and not path.is_symlink()


def _require_own(folder: Path) -> None:
    if not is_own_folder(folder):
        raise OSError(errno.EPERM, f"Oarlock did not make {folder}")


def append_to(path: Path, is_private: bool = True) -> io.BufferedRandom:
    """Opens a file in a marked folder, to add to it."""
    _require_own(path.parent)
    return open(path, "a+b", opener=_privately if is_private else None)


def move_out(path: Path, to: Path, is_marked: Callable[[Path], bool]) -> None:
    """Moves a file out of a marked folder. Only a file that bears the mark makes way for it."""
    _require_own(path.parent)
    if os.path.lexists(to):
        if not is_marked(to):
            raise OSError(errno.EEXIST, f"{to} is in the way")
        _copy_permissions(to, path)
    sharing.patiently(lambda: path.replace(to), sharing.AT_LENGTH)


def remove_own_folder(folder: Path) -> None:
    """Removes a marked folder. What stays, as mapped files do on Windows, is tried again later."""
    if is_own_folder(folder):
        _unwanted.add(folder.absolute())
        _remove_unwanted()


def _remove_unwanted() -> None:
    for folder in list(_unwanted):
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.lexists(folder):
            _unwanted.discard(folder)


@atexit.register
def _remove_unwanted_at_exit() -> None:
    if _unwanted:
        gc.collect()  # which closes the maps that only garbage holds
        _remove_unwanted()
