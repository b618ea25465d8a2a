"""Ctrl-C and SIGTERM as requests to stop, which a run grants once it can save."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Iterator

from oarlock.system.ranks import ALONE, Ranks
from oarlock.system.stop_signals import stop_signals


class Stopped(KeyboardInterrupt):
    """A stop that a signal asked for, raised where the run can be saved."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number
        self.status = 128 + number  # as a shell reports a process that the signal ended


class StopRequests:
    """Notes a signal, for the run to act on when it is ready."""

    def __init__(self, ranks: Ranks) -> None:
        self._number = 0
        self._ranks = ranks

    def receive(self, number: int, _: object) -> None:
        if self._number == number == signal.SIGINT:  # a second Ctrl-C does not wait
            raise KeyboardInterrupt
        self._number = number

    def grant(self) -> None:
        """Raises Stopped on every rank, if any of them has had a signal."""
        if number := self._ranks.highest(self._number):
            raise Stopped(number)


@contextlib.contextmanager
def stop_requests(ranks: Ranks = ALONE) -> Iterator[StopRequests]:
    """Turns the signals to stop into requests, if this is the main thread."""
    requests = StopRequests(ranks)
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in stop_signals():
                earlier = signal.signal(number, requests.receive)
                stack.callback(signal.signal, number, earlier)
        yield requests
