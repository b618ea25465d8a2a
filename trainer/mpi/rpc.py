"""Remote procedure calls: ranks that work on their own call the first for what only it has."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterator
from typing import Any

from oarlock.system.ranks import Ranks
from oarlock.trainer.mpi.world import Tag, World
from oarlock.trainer.signals import Stopped, StopRequests, stop_requests

_DISCONNECT = ""  # in place of a method's name


class RpcChannel:
    """Calls the methods of a handler, each with the caller's rank first.

    This one is for a process on its own, which has no clients to serve.
    """

    def __init__(self, handler: object) -> None:
        self._handler = handler

    def call(self, method: str, *arguments: object) -> Any:
        return getattr(self._handler, method)(0, *arguments)

    def poll(self) -> None:
        """Serves any calls that wait, and turns a stop elsewhere into a signal. Call it often."""

    def grant_stop(self) -> None:
        """Raises if a stop was asked for. Call it where there is nothing to save."""


class _MpiChannel(RpcChannel):
    """The first rank is the server, and the others are its clients."""

    def __init__(self, handler: object, world: World, requests: StopRequests) -> None:
        super().__init__(handler)
        self._world = world
        self._requests = requests
        self._clients = set(range(1, world.count))
        self._signal = 0  # the one that a rank has stopped for

    def call(self, method: str, *arguments: object) -> Any:
        if self._world.is_first:
            return super().call(method, *arguments)
        # A handshake first, so that this rank can sleep until the transfer starts.
        self._send(None, 0, Tag.HANDSHAKE)
        self._receive(Tag.REPLY, asleep=True)
        self._send((method, arguments), 0, Tag.REQUEST)
        return self._receive(Tag.REPLY, asleep=True)

    def _send(self, value: object, rank: int, tag: Tag) -> None:
        self._world.wait_until(self._world.send(value, rank, tag), asleep=tag == Tag.HANDSHAKE)

    def _receive(self, tag: Tag, asleep: bool = False) -> Any:
        self._world.wait_until(lambda: self._world.has_message(tag), asleep)
        return self._world.receive(tag)[1]

    def _serve(self) -> bool:
        """Answers the calls that wait, and returns whether every client has disconnected."""
        self._world.raise_failures()
        while self._world.has_message(Tag.HANDSHAKE):
            rank, _ = self._world.receive(Tag.HANDSHAKE)
            self._send(None, rank, Tag.REPLY)
            method, arguments = self._receive(Tag.REQUEST)
            if method == _DISCONNECT:
                self._clients.remove(rank)
                self._signal = self._signal or arguments[0]
                reply = None
            else:
                reply = getattr(self._handler, method)(rank, *arguments)
            self._send(reply, rank, Tag.REPLY)
        return not self._clients

    def poll(self) -> None:
        if self._world.is_first:
            self._serve()
        if self._signal or self._world.has_message(Tag.HALT):
            signal.raise_signal(signal.SIGTERM)

    def grant_stop(self) -> None:
        self.poll()
        self._requests.grant()

    @contextlib.contextmanager
    def connected(self) -> Iterator[RpcChannel]:
        """Keeps the server up until every client has gone, since they save through it."""
        try:
            yield self
            self._world.wait_until(self._is_over, asleep=True)
        except Stopped as stop:
            self._signal = self._signal or stop.number
        if not self._world.is_first:
            self.call(_DISCONNECT, self._signal)
        elif self._signal:
            for rank in self._clients:
                self._world.send(None, rank, Tag.HALT)
            self._world.wait_until(self._serve, asleep=True)
            raise Stopped(self._signal)

    def _is_over(self) -> bool:
        self.grant_stop()
        return not (self._world.is_first and self._clients)


@contextlib.contextmanager
def open_channel(ranks: Ranks, handler: object) -> Iterator[RpcChannel]:
    """A channel from this rank to the first rank's handler. The others' handlers are not used."""
    if not isinstance(ranks, World):
        yield RpcChannel(handler)
        return
    with stop_requests() as requests, _MpiChannel(handler, ranks, requests).connected() as channel:
        yield channel
