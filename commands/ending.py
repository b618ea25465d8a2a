"""The message and the exit status of a command that could not finish."""

from __future__ import annotations

import sys

from oarlock.errors import Error, RunError

MISTAKE = 2
FAILURE = 1
_INTERRUPTED = 130
EXPECTED = (Error, MemoryError, KeyboardInterrupt)  # anything else is our bug


def report_error(error: BaseException) -> int:
    """Prints one of the EXPECTED, and returns its status."""
    if isinstance(error, MemoryError):
        message = "out of memory. Lower training.batch_size, or make the model smaller."
        status = FAILURE
    elif isinstance(error, KeyboardInterrupt):
        message = "interrupted."
        status = getattr(error, "status", _INTERRUPTED)
    else:
        message = str(error)
        status = FAILURE if isinstance(error, RunError) else MISTAKE
    print(f"error: {message}", file=sys.stderr, flush=True)
    return status
