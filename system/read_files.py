"""The files that a command reads: none may be its output too, and data may not change under it.

Files are known by device and inode, so a link or a redirected stream is the file that it leads to.
"""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, TypeAlias

from oarlock.errors import DataError, Error

Identity: TypeAlias = tuple[int, int] | str
Stamp: TypeAlias = "tuple[int, int, int] | None"


@dataclass
class _Ledger:
    """What one command has read and means to write, each with its name for messages."""

    inputs: dict[Identity, Path | str] = field(default_factory=dict)
    outputs: dict[Identity, Path | str] = field(default_factory=dict)
    stamps: dict[Path, Stamp] = field(default_factory=dict)  # of data, when it was first read


# None outside a command: a Python program may well save over what it has loaded.
_ledger: _Ledger | None = None


@contextlib.contextmanager
def tracking(stdin: IO[Any], stdout: IO[Any]) -> Iterator[None]:
    """Keeps a ledger for the length of a command. Its streams may be redirected to files."""
    global _ledger
    _ledger = _Ledger()
    try:
        if found := identity(stdin):
            _ledger.inputs[found] = "standard input"
        if found := identity(stdout):
            _ledger.outputs[found] = "standard output"
        _require_apart(found)
        yield
    finally:
        _ledger = None


def _status(file: Path | IO[Any]) -> os.stat_result | None:
    """The status of a regular file, or None for a pipe, a device, a folder or nothing."""
    try:
        status = file.stat() if isinstance(file, Path) else os.fstat(file.fileno())
    except (OSError, ValueError, AttributeError):  # a stream may be closed, or a mere stand-in
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def identity(file: Path | IO[Any]) -> Identity | None:
    status = _status(file)
    if status and not status.st_ino:  # some of Windows' network drives number every file 0
        return os.path.normcase(os.path.realpath(file)) if isinstance(file, Path) else None
    return (status.st_dev, status.st_ino) if status else None


def stamp(file: Path | IO[Any]) -> Stamp:
    """What changes when a file is written or replaced."""
    status = _status(file)
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status else None


def _clash(output: Path | str, source: Path | str) -> Error:
    alias = "" if str(output) == str(source) else f", as {source}"
    return Error(f"{output} is what is being read{alias}. Name another place for the output.")


def _require_apart(found: Identity | None) -> None:
    if _ledger and found and found in _ledger.inputs and found in _ledger.outputs:
        raise _clash(_ledger.outputs[found], _ledger.inputs[found])


def note_inputs(paths: Iterable[Path]) -> None:
    """Records files that the command reads, and refuses one that is among its outputs."""
    if _ledger:
        for path in paths:
            if found := identity(path):
                _ledger.inputs.setdefault(found, path)
                _require_apart(found)


def note_output(path: Path) -> None:
    """Records a file that the command will replace, so that reading it is refused at once."""
    require_unread(path)
    if _ledger and (found := identity(path)):
        _ledger.outputs[found] = path


def require_unread(path: Path) -> None:
    if _ledger and (found := identity(path)) and found in _ledger.inputs:
        raise _clash(path, _ledger.inputs[found])


def first_stamps(paths: Sequence[Path]) -> list[Stamp]:
    """The stamps of data files, which must be as they were when the command first read them."""
    note_inputs(paths)
    known = _ledger.stamps if _ledger else {}
    stamps = [stamp(path) for path in paths]
    for path, now in zip(paths, stamps, strict=True):
        if known.setdefault(path, now) != now:
            raise changed(path)
    return stamps


def require_unchanged(paths: Iterable[Path], stamps: Iterable[Stamp]) -> None:
    for path, before in zip(paths, stamps, strict=True):
        if stamp(path) != before:
            raise changed(path) from None


def changed(path: Path) -> DataError:
    return DataError(
        f"{path}: it changed while it was being read. Let whatever writes it finish, and run the "
        "command again."
    )


@contextlib.contextmanager
def reading_data(paths: Sequence[Path]) -> Iterator[None]:
    """Surrounds a pass over data files, and refuses the result if any of them has changed."""
    stamps = first_stamps(paths)
    try:
        yield
    except DataError:
        require_unchanged(paths, stamps)  # the likelier cause of half a row
        raise
    require_unchanged(paths, stamps)
