"""The OpenAPI 3.1 description of a server."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from oarlock.serving.endpoint import Endpoint, Schema
from oarlock.serving.schemas import schema_like
from oarlock.system.version import __version__

_REFUSAL = {
    "type": "object",
    "properties": {
        "error": {"type": "string"},
        "row": {"type": "integer", "minimum": 1, "description": "Counted from 1."},
        "column": {"type": "string"},
    },
    "required": ["error"],
}
_REFUSALS = {
    "400": "The body is not JSON.",
    "401": "The token is missing or wrong.",
    "403": "The Host or the Origin is foreign.",
    "408": "The body came too slowly.",
    "413": "The request passes a limit.",
    "422": "A row or an option is wrong.",
    "503": "The queue is full.",
}


def description(items: Mapping[Endpoint, Any], title: str, has_token: bool) -> dict[str, Any]:
    """`items` has an item of each endpoint's answer, or None where there is no example."""
    health = {
        "operationId": "health",
        "summary": "Whether the server is up",
        "security": [],
        "responses": {"200": _response("It is.", schema_like({"status": "ok"}))},
    }
    paths = {each.path: {"post": _operation(each, item)} for each, item in items.items()}
    document: dict[str, Any] = {
        "openapi": "3.1.0",
        "info": {"title": title, "version": __version__},
        "paths": paths | {"/health": {"get": health}},
        "components": {"schemas": {"Refusal": _REFUSAL}},
    }
    if has_token:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
    return document


def _operation(endpoint: Endpoint, item: Any) -> dict[str, Any]:
    body = {
        "type": "object",
        "properties": endpoint.fields,
        "required": list(endpoint.required),
        "additionalProperties": False,
    }
    content = {"application/json": {"schema": body, "example": endpoint.example}}
    answer = schema_like({endpoint.answer_key: [] if item is None else [item]})
    refusal = {"$ref": "#/components/schemas/Refusal"}
    refusals = {status: _response(text, refusal) for status, text in _REFUSALS.items()}
    return {
        "operationId": endpoint.path.removeprefix("/"),
        "summary": endpoint.summary,
        "requestBody": {"required": True, "content": content},
        "responses": {"200": _response("The answers, in order.", answer), **refusals},
    }


def _response(text: str, schema: Schema) -> dict[str, Any]:
    return {"description": text, "content": {"application/json": {"schema": schema}}}
