"""Standard output and standard error, which pass on no control character and raise no error."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import sys
from collections.abc import Iterator
from typing import IO, TextIO, cast

from oarlock.commands.ending import FAILURE
from oarlock.system.escapes import visible

# A reader such as `head` has had all it wanted. The second is how Windows says so.
_READER_HAS_LEFT = (errno.EPIPE, errno.EINVAL)


class Guarded(io.TextIOBase):
    """A standard stream that keeps its first failure, so that the command can finish its work."""

    def __init__(self, stream: TextIO, escapes: bool = True) -> None:
        self.stream = stream
        self.failure: OSError | None = None
        self._escapes = escapes

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self.stream.encoding

    def isatty(self) -> bool:
        return self.stream.isatty()

    def fileno(self) -> int:
        return self.stream.fileno()

    def write(self, text: str) -> int:
        try:
            self.stream.write(visible(text) if self._escapes else text)
        except OSError as error:
            self.failure = self.failure or error
        return len(text)

    def flush(self) -> None:
        try:
            self.stream.flush()
        except OSError as error:
            self.failure = self.failure or error

    def close(self) -> None:
        """Leaves the stream open, with nothing in it that Python would fail to flush at exit."""
        self.flush()
        if self.failure:
            with contextlib.suppress(OSError), open(os.devnull, "wb") as sink:  # noqa: PTH123
                os.dup2(sink.fileno(), self.stream.fileno())

    def __del__(self) -> None:
        """Unlike a file, it is not closed when it is collected: the stream is not its own."""


def _underlying(stream: TextIO) -> TextIO:
    return stream.stream if isinstance(stream, Guarded) else stream


def terminal() -> TextIO:
    """Standard error for the progress bar, which needs control characters of its own."""
    return cast(TextIO, Guarded(_underlying(sys.stderr), escapes=False))


def use_utf8() -> None:
    """Sets standard output up for a table or a config, whose bytes are alike on every machine."""
    if isinstance(stream := _underlying(sys.stdout), io.TextIOWrapper):
        stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")


def stop_if_lost(stream: IO[str]) -> None:
    """Ends a command whose only result goes to this stream, once that has failed."""
    if isinstance(stream, Guarded) and stream.failure:
        sys.exit(FAILURE)


def _stand_in(mode: str) -> TextIO:
    """Takes the place of a closed stream, and so its number, which a data file would get next.

    Writing to it fails, as writing to the closed one would.
    """
    return cast(TextIO, open(os.open(os.devnull, os.O_RDONLY), mode))  # noqa: PTH123


@contextlib.contextmanager
def guarding() -> Iterator[None]:
    """Surrounds a command. One whose standard output was lost says so at its end, and fails."""
    sys.stdin = sys.stdin or _stand_in("r")
    out = Guarded(sys.stdout or _stand_in("w"))
    err = Guarded(sys.stderr or _stand_in("w"))
    for each in (out, err):
        if isinstance(each.stream, io.TextIOWrapper):
            each.stream.reconfigure(errors="backslashreplace")
    try:
        with (
            contextlib.redirect_stdout(cast(TextIO, out)),
            contextlib.redirect_stderr(cast(TextIO, err)),
        ):
            yield
    except SystemExit as end:
        out.flush()
        if out.failure is None:
            raise
        if out.failure.errno not in _READER_HAS_LEFT:
            reason = "it is closed" if out.failure.errno == errno.EBADF else out.failure.strerror
            err.write(f"error: cannot write to standard output: {reason}.\n")
        sys.exit(end.code or FAILURE)
    finally:
        out.close()
        err.close()
