"""What surrounds every request: the access rules, and the response to each kind of failure."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Mapping
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oarlock.serving.access import Access
from oarlock.serving.json_text import json_bytes
from oarlock.serving.refusal import Refusal, internal_error

_LINGER_SECONDS = 2
_HEADERS: dict[int, dict[str, str]] = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.REQUEST_TIMEOUT: {"Connection": "close"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
}
_log = logging.getLogger(__name__)


def json_response(
    body: bytes, status: int = HTTPStatus.OK, headers: Mapping[str, str] | None = None
) -> Response:
    own = {"X-Content-Type-Options": "nosniff", **_HEADERS.get(status, {}), **(headers or {})}
    return Response(body, int(status), own, "application/json")


class _Incoming:
    """The messages of one request, which it knows the end of."""

    def __init__(self, receive: Receive) -> None:
        self._receive = receive
        self.has_ended = False

    async def __call__(self) -> Message:
        message = await self._receive()
        self.has_ended = not message.get("more_body")
        return message

    async def discard(self) -> None:
        while not self.has_ended:
            await self()


class Gate:
    """An ASGI application that lets only the allowed requests through to `inner`."""

    def __init__(self, inner: ASGIApp, access: Access) -> None:
        self._inner = inner
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        incoming = _Incoming(receive)
        scope["app"] = self  # then the router raises its 404 and 405, for us to word
        headers = None
        try:
            self._access.check(scope["method"], scope["path"], Headers(scope=scope))
            await self._inner(scope, incoming, send)
            return
        except ClientDisconnect:
            return
        except Refusal as error:
            status, body = error.status, error.body()
        except HTTPException as error:
            problem = f"{error.detail}. /openapi.json lists what this model serves."
            status, body, headers = error.status_code, {"error": problem}, error.headers
        except asyncio.CancelledError:  # by a second Ctrl-C
            status, body = HTTPStatus.SERVICE_UNAVAILABLE, {"error": "the server was stopped."}
        except Exception:
            _log.exception("a request failed.")
            status, body = HTTPStatus.INTERNAL_SERVER_ERROR, internal_error().body()
        await _refuse(json_response(json_bytes(body), status, headers), incoming, send)


async def _refuse(response: Response, incoming: _Incoming, send: Send) -> None:
    """Sends a refusal at once, and then lets the client finish sending for a while.

    Most clients read only after they have sent all. Closing on them would hide the refusal.
    """
    start = {"status": response.status_code, "headers": response.raw_headers}
    await send({"type": "http.response.start", **start})
    await send({"type": "http.response.body", "body": response.body, "more_body": True})
    if not incoming.has_ended:
        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(incoming.discard(), _LINGER_SECONDS)
    await send({"type": "http.response.body"})
