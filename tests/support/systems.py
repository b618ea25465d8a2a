"""Marks for the tests that need what Windows lacks, or what Wine cannot imitate."""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ON_WINDOWS = sys.platform == "win32"
ON_WINE = ON_WINDOWS and hasattr(ctypes.CDLL("ntdll"), "wine_get_version")


def _can_link():
    with tempfile.TemporaryDirectory() as folder:
        try:
            Path(folder, "link").symlink_to(folder)
        except OSError:
            return False
        return Path(folder, "link").is_symlink()  # Wine says yes, and makes none


def not_on_windows(reason):
    return pytest.mark.skipif(ON_WINDOWS, reason=reason)


def not_on_wine(reason):
    return pytest.mark.skipif(ON_WINE, reason=reason)


needs_links = pytest.mark.skipif(not _can_link(), reason="no symbolic link can be made here")
needs_modes = not_on_windows("Windows has no file modes")

# What one process can send another, to stop it gently. On Windows it takes a group of its own.
STOP_SIGNALS = [signal.SIGBREAK] if ON_WINDOWS else [signal.SIGINT, signal.SIGTERM]
STOPPABLE = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP} if ON_WINDOWS else {}
KILLED = 1 if ON_WINDOWS else -signal.SIGKILL  # the status after Popen.kill


def send(process, number):
    os.kill(process.pid, signal.CTRL_BREAK_EVENT if ON_WINDOWS else number)
