"""Reads bodies, and bounds how many requests and how many bytes are in hand."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator
from http import HTTPStatus

from starlette.requests import Request

from oarlock.serving.limits import HELD_BODIES, Limits
from oarlock.serving.refusal import Refusal, too_large


class Admission:
    """The room for requests. Only the event loop may call it."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._requests = 0
        self._bytes = 0

    @contextlib.asynccontextmanager
    async def body_of(self, request: Request) -> AsyncIterator[bytes]:
        """The body, whose request keeps its room until the block ends. Raises Refusal."""
        self._require_small(int(request.headers.get("content-length", 0)))
        self._require_place()
        body = bytearray()
        try:
            await self._read_in_time(request, body)
            _require_no_upgrade(request, body)
            # A request takes its place only now, so that slow senders cannot fill the queue.
            self._require_place()
            self._requests += 1
            try:
                yield bytes(body)
            finally:
                self._requests -= 1
        finally:
            self._bytes -= len(body)

    async def _read_in_time(self, request: Request, body: bytearray) -> None:
        seconds = self._limits.seconds
        try:
            await asyncio.wait_for(self._read(request, body), seconds)
        except asyncio.TimeoutError:
            problem = f"the body took over {seconds} s to arrive (serve --max-seconds)."
            raise Refusal(problem, HTTPStatus.REQUEST_TIMEOUT) from None

    async def _read(self, request: Request, body: bytearray) -> None:
        async for piece in request.stream():
            self._require_small(len(body) + len(piece))  # a chunked body states no length
            if self._bytes + len(piece) > HELD_BODIES * self._limits.body_bytes:
                raise _busy()
            body += piece
            self._bytes += len(piece)

    def _require_small(self, size: int) -> None:
        if size > self._limits.body_bytes:
            raise too_large(f"the body has over {self._limits.megabytes} MB", "--max-megabytes")

    def _require_place(self) -> None:
        if self._requests >= self._limits.queue:
            raise _busy()


def _require_no_upgrade(request: Request, body: bytearray) -> None:
    """httptools drops the body of a request that offers HTTP/2, as Java's client does."""
    if not body and "upgrade" in request.headers:
        problem = "the server speaks only HTTP/1.1. Set the client to that, and send no Upgrade."
        raise Refusal(problem, HTTPStatus.BAD_REQUEST)


def _busy() -> Refusal:
    return Refusal("the server's queue is full. Try again soon.", HTTPStatus.SERVICE_UNAVAILABLE)
