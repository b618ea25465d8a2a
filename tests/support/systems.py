"""What the tests do otherwise on Windows, and marks for those that need what it lacks."""

import os
import signal
import sys
import tempfile
from pathlib import Path

import pytest

ON_WINDOWS = sys.platform == "win32"


def _can_link():
    with tempfile.TemporaryDirectory() as folder:
        try:
            Path(folder, "link").symlink_to(folder)
        except OSError:
            return False
        return Path(folder, "link").is_symlink()  # Wine says yes, and makes none


def not_on_windows(reason):
    return pytest.mark.skipif(ON_WINDOWS, reason=reason)


needs_links = pytest.mark.skipif(not _can_link(), reason="no symbolic link can be made here")
needs_modes = not_on_windows("Windows has no file modes")

STOP_SIGNALS = [signal.SIGINT, signal.SIGBREAK if ON_WINDOWS else signal.SIGTERM]
KILLED = 1 if ON_WINDOWS else -signal.SIGKILL  # the status after Popen.kill

# Windows signals a whole console, or not at all. So there the child raises what a file names.
_RAISING = """
import pathlib, signal, threading, time
from oarlock.cli import main
from oarlock.system.sharing import AT_LENGTH, patiently

def raise_when_asked():
    while not (asked := next(pathlib.Path().glob("signal-*"), None)):
        time.sleep(0.01)
    patiently(asked.rmdir, AT_LENGTH)  # its maker may still have it open
    signal.raise_signal(int(asked.name.removeprefix("signal-")))

threading.Thread(target=raise_when_asked, daemon=True).start()
main(prog_name="oarlock")
"""
STOPPABLE_OARLOCK = (sys.executable, *(("-c", _RAISING) if ON_WINDOWS else ("-m", "oarlock")))


def send(process, number):
    """Sends a signal to a STOPPABLE_OARLOCK that runs in the current folder."""
    if ON_WINDOWS:
        Path(f"signal-{number:d}").mkdir()
    else:
        process.send_signal(number)


def native(text):
    """A text with paths in it, as this system writes them."""
    return text.replace("/", os.sep)
