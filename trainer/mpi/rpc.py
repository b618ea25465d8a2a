"""Ranks that each work on their own, and turn to the first for what only it has."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterator
from typing import Any

from oarlock.system.ranks import Ranks
from oarlock.trainer.mpi.world import Tag, World
from oarlock.trainer.signals import Stopped, stop_requests

_LEAVE = ""  # in place of a method's name


class Office:
    """Calls the methods of a desk, each with the caller's rank first. This one has no visitors."""

    def __init__(self, desk: object) -> None:
        self._desk = desk

    def ask(self, method: str, *arguments: object) -> Any:
        return getattr(self._desk, method)(0, *arguments)

    def attend(self) -> None:
        """Call it often: other ranks may be waiting. It turns a stop elsewhere into a signal."""

    def grant_stop(self) -> None:
        """Call it where there is nothing to save."""

    @contextlib.contextmanager
    def open(self) -> Iterator[None]:
        yield


class _Branch(Office):
    def __init__(self, desk: object, world: World) -> None:
        super().__init__(desk)
        self._world = world
        self._present = set(range(1, world.count))
        self._stop = 0  # the signal that a rank has left for

    def ask(self, method: str, *arguments: object) -> Any:
        if self._world.is_first:
            return super().ask(method, *arguments)
        # A knock first, so that this rank can sleep until the transfer starts.
        self._send(None, 0, Tag.KNOCK)
        self._receive(Tag.REPLY, asleep=True)
        self._send((method, arguments), 0, Tag.REQUEST)
        return self._receive(Tag.REPLY, asleep=True)

    def _send(self, value: object, rank: int, tag: Tag) -> None:
        self._world.wait_until(self._world.send(value, rank, tag), asleep=tag == Tag.KNOCK)

    def _receive(self, tag: Tag, asleep: bool = False) -> Any:
        self._world.wait_until(lambda: self._world.has_message(tag), asleep)
        return self._world.receive(tag)[1]

    def _serve(self) -> bool:
        """Returns whether all the others have left."""
        self._world.hear_failures()
        while self._world.has_message(Tag.KNOCK):
            rank, _ = self._world.receive(Tag.KNOCK)
            self._send(None, rank, Tag.REPLY)
            method, arguments = self._receive(Tag.REQUEST)
            if method == _LEAVE:
                self._present.remove(rank)
                self._stop = self._stop or arguments[0]
                answer = None
            else:
                answer = getattr(self._desk, method)(rank, *arguments)
            self._send(answer, rank, Tag.REPLY)
        return not self._present

    def attend(self) -> None:
        if self._world.is_first:
            self._serve()
        if self._stop or self._world.has_message(Tag.HALT):
            signal.raise_signal(signal.SIGTERM)

    def grant_stop(self) -> None:
        self.attend()
        self._requests.grant()

    @contextlib.contextmanager
    def open(self) -> Iterator[None]:
        """The first rank stays until all have left, since they save through it."""
        with stop_requests() as self._requests:
            try:
                yield
                self._world.wait_until(self._is_over, asleep=True)
            except Stopped as stop:
                self._stop = self._stop or stop.number
            if not self._world.is_first:
                self.ask(_LEAVE, self._stop)
            elif self._stop:
                for rank in self._present:
                    self._world.send(None, rank, Tag.HALT)
                self._world.wait_until(self._serve, asleep=True)
                raise Stopped(self._stop)

    def _is_over(self) -> bool:
        self.grant_stop()
        return not (self._world.is_first and self._present)


def office_of(ranks: Ranks, desk: object) -> Office:
    """Only the first rank's desk is used."""
    return _Branch(desk, ranks) if isinstance(ranks, World) else Office(desk)
