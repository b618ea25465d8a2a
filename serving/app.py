"""The ASGI application: its routes, and the path of one POST."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, Router

from oarlock.serving.access import Access
from oarlock.serving.admission import Admission
from oarlock.serving.answering import Outcome
from oarlock.serving.batches import Batcher
from oarlock.serving.endpoint import Endpoint, Job
from oarlock.serving.gate import Gate, json_response
from oarlock.serving.json_text import json_bytes
from oarlock.serving.limits import Limits
from oarlock.serving.openapi import description
from oarlock.serving.page import page_response
from oarlock.serving.refusal import Refusal

_QUICK_BYTES = 16 << 10  # a body up to this size is checked sooner than a thread could take it


def application(
    endpoints: Mapping[Endpoint, Any],
    title: str,
    access: Access,
    limits: Limits,
    model_thread: ThreadPoolExecutor,
    checking_threads: ThreadPoolExecutor,
) -> Gate:
    """`endpoints` has each with an item of its answer, for the description."""
    admission = Admission(limits)
    batcher = Batcher(model_thread)

    async def checked(endpoint: Endpoint, body: bytes) -> Job:
        has_images = any(column.kind == "image" for column in endpoint.columns)
        if len(body) <= _QUICK_BYTES and not has_images:  # a small file can hold a large image
            return endpoint.job(body)
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(checking_threads, endpoint.job, body)

    async def post(endpoint: Endpoint, request: Request) -> Response:
        async with admission.body_of(request) as body:
            job = await checked(endpoint, body)
            outcome = await _unless_abandoned(batcher.submit(job), request)
        if isinstance(outcome, Refusal):
            return json_response(json_bytes(outcome.body()), outcome.status)
        return json_response(outcome)

    document = description(endpoints, title, has_token=bool(access.token))
    fixed = {
        "/health": json_response(json_bytes({"status": "ok"})),
        "/openapi.json": json_response(json_bytes(document)),
        "/": page_response(),
    }
    routes = [
        *(Route(each.path, functools.partial(post, each), methods=["POST"]) for each in endpoints),
        *(Route(path, response, methods=["GET"]) for path, response in fixed.items()),
    ]
    return Gate(Router(routes, redirect_slashes=False), access)


async def _unless_abandoned(outcome: asyncio.Future[Outcome], request: Request) -> Outcome:
    """Waits for the outcome. If the client hangs up first, its job leaves the queue."""
    hanging_up = asyncio.ensure_future(request.receive())  # after the body, nothing else comes
    try:
        either: list[asyncio.Future[Any]] = [outcome, hanging_up]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not outcome.done():
            raise ClientDisconnect
        return outcome.result()
    finally:
        outcome.cancel()
        hanging_up.cancel()
