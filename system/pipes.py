"""Input that is read as it comes."""

from __future__ import annotations

import contextlib
import os
import select
import stat
import time
from typing import IO

from oarlock.system import windows

_LOOKS = 20  # at a pipe that cannot be waited on


def is_stream(file: IO[bytes]) -> bool:
    """Whether it can be read only once. On Windows even a pipe says that it can seek."""
    with contextlib.suppress(OSError):  # bytes in memory have no descriptor
        if stat.S_ISFIFO(os.fstat(file.fileno()).st_mode) or file.isatty():
            return True
    return not file.seekable()


def is_silent(stream: IO[bytes], seconds: float) -> bool:
    """Whether nothing comes for so long, not even the stream's end."""
    try:
        descriptor = stream.fileno()
    except OSError:
        return False
    with contextlib.suppress(OSError, ValueError):  # Windows can select only among sockets
        return not select.select([descriptor], [], [], seconds)[0]
    return stream.isatty() or (windows.IS_WINDOWS and _stays_empty(descriptor, seconds))


def _stays_empty(pipe: int, seconds: float) -> bool:
    for _ in range(_LOOKS):
        if not windows.is_pipe_empty(pipe):
            return False
        time.sleep(seconds / _LOOKS)
    return True
