"""Compiled kernels on disk, each with a checksum. A cache that cannot be used only costs time."""

from __future__ import annotations

import functools
import hashlib
import logging
import time
from collections.abc import Callable
from pathlib import Path

from oarlock.system.files import checked_content, with_checksum
from oarlock.system.writing import write_atomically

_log = logging.getLogger(__name__)
_compile_times: list[float] = []  # in seconds


def seconds_compiling() -> float:
    """The time that this process has spent compiling kernels."""
    return sum(_compile_times)


def key_for(target: str) -> str:
    """The name of a cache folder.

    It changes with the compiler and the hardware that `target` names, and with any source.
    """
    key = hashlib.sha256(target.encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        key.update(source.read_bytes())
    return key.hexdigest()[:16]


def cached(
    path: Path, hardware: str, compile_: Callable[[], tuple[str, bytes]]
) -> tuple[str, bytes]:
    """A line that describes a kernel, and its code."""
    if (content := _read(path)) is None:
        _say_once(
            logging.INFO, f"Compiling kernels for this {hardware}. They are kept for later runs."
        )
        started = time.perf_counter()
        header, code = compile_()
        _compile_times.append(time.perf_counter() - started)
        _write(path, content := header.encode() + b"\n" + code)
    line, code = content.split(b"\n", 1)
    return line.decode(), code


def _read(path: Path) -> bytes | None:
    try:
        return checked_content(path.read_bytes())
    except OSError:
        return None


def _write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, with_checksum(content))
    except OSError as error:
        _say_once(
            logging.WARNING,
            f"cannot keep kernels in {path.parent}: {error.strerror}. "
            "Set OARLOCK_CACHE_DIR to a folder that you can write to.",
        )


@functools.cache
def _say_once(level: int, message: str) -> None:
    _log.log(level, message)
