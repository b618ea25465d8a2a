"""Writing files so that a crash leaves the old or the new."""

from __future__ import annotations

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path

MODEL_NAME = "model.safetensors"  # in a run folder


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def remove_leftovers(path: Path) -> None:
    """What `replacing` left of this file when its process was killed. The name may be a pattern."""
    for file in path.parent.glob(f".{path.name}.{'[0-9a-f]' * 8}.tmp"):
        file.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[io.BufferedWriter]:
    """A file that takes the place of `path` once it is whole."""
    temporary = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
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
