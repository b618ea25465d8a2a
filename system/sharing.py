"""Files that another program has open.

Windows refuses to replace or remove such a file, and to open one while it is being replaced. The
other program is mostly a reader, a virus scanner or an indexer, which soon lets go.
"""

from __future__ import annotations

import contextlib
import errno
import time
from collections.abc import Callable
from typing import TypeVar

BRIEFLY = 1.0  # seconds, where giving up costs little
AT_LENGTH = 15.0  # seconds, where it would throw work away
_PAUSE = 0.02

Result = TypeVar("Result")


class InUseError(PermissionError):
    """A file that stayed out of reach."""

    def __init__(self) -> None:
        super().__init__(errno.EACCES, "access is denied. If a program has it open, close that")


def patiently(action: Callable[[], Result], seconds: float) -> Result:
    """The result of an action on a file, which is tried again while access is denied."""
    for _ in range(round(seconds / _PAUSE)):
        with contextlib.suppress(PermissionError):
            return action()
        time.sleep(_PAUSE)
    raise InUseError
