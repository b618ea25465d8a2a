"""Finds a kernel's machine code in the cache, or has it compiled."""

from __future__ import annotations

import functools
import hashlib
import importlib.metadata
import logging
from pathlib import Path
from typing import Any, NamedTuple

from oarlock.errors import Error
from oarlock.files import cache_root, write_atomically
from oarlock.kernels.cuda.native import compiler

_log = logging.getLogger(__name__)
_DIGEST_SIZE = hashlib.sha256().digest_size


class Binary(NamedTuple):
    entry: str
    cubin: bytes


def binary_of(kernel: Any, capability: int) -> Binary:
    name = f"{kernel.py_func.__module__.rpartition('.')[2]}.{kernel.py_func.__name__}"
    path = cache_root() / f"cuda-{_source_key()}-sm{capability}" / f"{name}.kernel"
    entry, cubin = (_read(path) or _compile(kernel, capability, path)).split(b"\n", 1)
    return Binary(entry.decode(), cubin)


@functools.cache
def _source_key() -> str:
    key = hashlib.sha256(importlib.metadata.version("numba-cuda").encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        key.update(source.read_bytes())
    return key.hexdigest()[:16]


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    digest, content = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
    return content if hashlib.sha256(content).digest() == digest else None


def _compile(kernel: Any, capability: int, path: Path) -> bytes:
    _say_once(logging.INFO, "Compiling kernels for this GPU. They are kept for later runs.")
    try:
        ptx = compiler.to_ptx(kernel, capability)
        cubin = compiler.to_cubin(ptx, capability)
    except compiler.FAILURES as error:
        raise Error(
            f"cannot compile {path.stem} for this GPU (sm_{capability}): {str(error).strip()}\n"
            "Update the compiler: pip install --upgrade 'oarlock[cuda]'"
        ) from None
    content = compiler.entry_name(ptx).encode() + b"\n" + cubin
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, hashlib.sha256(content).digest() + content)
    except OSError as error:
        _say_once(
            logging.WARNING,
            f"cannot keep kernels in {path.parent}: {error.strerror}. "
            "Set OARLOCK_CACHE_DIR to a folder that you can write to.",
        )
    return content


@functools.cache
def _say_once(level: int, message: str) -> None:
    _log.log(level, message)
