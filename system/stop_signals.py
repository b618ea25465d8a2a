"""The signals with which this system asks a process to stop."""

from __future__ import annotations

import signal


def stop_signals() -> list[int]:
    """Ctrl-C and SIGTERM, with Windows' Ctrl-Break, or elsewhere the closing of the terminal."""
    numbers: list[int] = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGBREAK"):
        numbers.append(signal.SIGBREAK)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        numbers.append(signal.SIGHUP)
    return numbers
