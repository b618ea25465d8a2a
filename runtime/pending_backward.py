"""The forward passes that wait for their backward pass: one for each thread."""

from __future__ import annotations

import threading
import weakref
from dataclasses import dataclass

from oarlock.runtime.engine import Engine
from oarlock.runtime.plan import Plan


@dataclass
class TrainingPass:
    """A forward pass in training mode, whose backward pass may follow."""

    engine: Engine  # whose buffers hold its values
    plan: Plan
    unfed: list[str]  # the data layers that the cost lacked
    revision: int  # of the weights
    is_differentiated: bool = False

    @property
    def is_current(self) -> bool:
        return self.plan is self.engine.last_plan and self.revision == self.engine.store.revision


class TrainingPasses:
    """The training passes of a network's threads. Call it with the network's lock held.

    Each pass keeps its engine's buffers to itself, so other threads run on spare engines.
    """

    def __init__(self, engine: Engine) -> None:
        self._engines = [engine]
        self._by_thread = weakref.WeakKeyDictionary[threading.Thread, TrainingPass]()
        self._latest: TrainingPass | None = None

    def free_engine(self) -> Engine:
        """An engine for a forward pass of this thread, which gives up its earlier pass."""
        if not (self._latest or self._by_thread):  # the usual case in serving
            return self._engines[0]
        if self._by_thread.pop(threading.current_thread(), None) is self._latest:
            self._latest = None
        kept = [self._latest, *self._by_thread.values()]
        busy = [each.engine for each in kept if each and each.is_current]
        if len(set(busy)) == len(self._engines):
            self._engines.append(self._engines[0].spare())
        return next(each for each in self._engines if each not in busy)

    def add(self, made: TrainingPass) -> None:
        self._by_thread[threading.current_thread()] = self._latest = made

    def waiting(self) -> TrainingPass | None:
        """The pass to differentiate: this thread's own or, with none left, the latest."""
        own = self._by_thread.get(threading.current_thread())
        return own if own and not own.is_differentiated else self._latest
