"""The JSON Schemas of rows, and of answers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.serving.columns import InputColumn
from oarlock.serving.endpoint import Schema
from oarlock.serving.limits import Limits

_MOST_CHOICES = 200
_NUMBER = {"type": ["number", "null"]}
_BY_KIND: dict[str, Schema] = {
    "number": _NUMBER,
    "category": {"type": ["string", "number", "boolean", "null"]},
    "text": {"type": ["string", "null"]},
    "date": {"type": ["string", "null"], "description": "As 2024-01-31, with or without a time."},
    "list": {
        "type": ["array", "string", "null"],
        "items": {"type": "string"},
        "description": "Words or labels: a list of them, or one text.",
    },
    "series": {
        "type": ["array", "null"],
        "items": {"anyOf": [_NUMBER, {"type": "array", "items": _NUMBER}]},
        "description": "For each step a number, or a list with one for each channel.",
    },
    "image": {
        "type": "string",
        "contentEncoding": "base64",
        "description": "The bytes of an image file.",
    },
}


def rows_schema(columns: Sequence[InputColumn], limits: Limits) -> Schema:
    row = {
        "type": "object",
        "properties": {column.name: _cell_schema(column, limits) for column in columns},
        "required": [column.name for column in columns if column.is_required],
    }
    return {"type": "array", "items": row, "maxItems": limits.rows}


def _cell_schema(column: InputColumn, limits: Limits) -> Schema:
    # The choices are no `enum`, since a category that training never saw is allowed.
    examples = list(column.choices[:_MOST_CHOICES]) or [column.example]
    longest = {"maxLength": limits.cell} if column.kind == "text" else {}
    return _BY_KIND[column.kind] | longest | {"examples": examples}


def schema_like(value: Any) -> Schema:
    """The schema of the answers that look like this one."""
    if isinstance(value, dict):
        return {"type": "object", "properties": {k: schema_like(v) for k, v in value.items()}}
    if isinstance(value, list):
        return {"type": "array", "items": schema_like(value[0]) if value else {}}
    if isinstance(value, bool):
        return {"type": "boolean"}
    return {"type": "string"} if isinstance(value, str) else _NUMBER
