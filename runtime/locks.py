"""The lock on a network's weights, and the guard that makes a fork wait for running calls."""

from __future__ import annotations

# This module and logging take their locks before a fork, and the calls that we wait for may need
# those. The hooks that are registered last run first.
import concurrent.futures.thread  # noqa: F401
import contextlib
import os
import threading


class _ForkGuard(contextlib.ContextDecorator):
    """A context for work that a fork must not cut in two.

    A child has none of the other threads. It would be left with the locks that they hold, which
    include those of the compiler and of imports, and with half an update of the weights.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._depths: dict[int, int] = {}  # how many calls each busy thread is within
        self._forks = 0  # those that are waiting, or under way

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self._changed:
            while self._forks and thread not in self._depths:
                self._changed.wait()
            self._depths[thread] = self._depths.get(thread, 0) + 1

    def __exit__(self, *_: object) -> None:
        thread = threading.get_ident()
        with self._changed:
            self._depths[thread] -= 1
            if not self._depths[thread]:
                del self._depths[thread]
            if self._forks:
                self._changed.notify_all()

    def before_fork(self) -> None:
        with self._changed:
            self._forks += 1
            # If a custom layer forks, the others are waiting for the lock that this thread holds.
            while self._depths and threading.get_ident() not in self._depths:
                self._changed.wait()

    def after_fork_in_parent(self) -> None:
        with self._changed:
            self._forks -= 1
            self._changed.notify_all()

    def after_fork_in_child(self) -> None:
        self._changed = threading.Condition()
        self._depths = {
            thread: depth
            for thread, depth in self._depths.items()
            if thread == threading.get_ident()
        }
        self._forks = 0


no_fork = _ForkGuard()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=no_fork.before_fork,
        after_in_parent=no_fork.after_fork_in_parent,
        after_in_child=no_fork.after_fork_in_child,
    )


class NetworkLock:
    """A lock that its thread can take again, and that is free in a forked child."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._depth = 0

    def locked(self) -> bool:
        return self._depth > 0

    def __enter__(self) -> None:
        no_fork.__enter__()
        try:
            self._lock.acquire()
        except BaseException:  # Ctrl-C
            no_fork.__exit__()
            raise
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        self._lock.release()
        no_fork.__exit__()
