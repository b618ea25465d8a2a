"""JSON from strangers, and JSON for them."""

from __future__ import annotations

import base64
import datetime
import io
import json
import math
from collections.abc import Iterable
from http import HTTPStatus
from typing import Any

import numpy as np
from PIL import Image

from oarlock.api.results import LabelTypes
from oarlock.model.decoding import Piece
from oarlock.serving.limits import MOST_NESTING
from oarlock.serving.refusal import Refusal

_LONGEST_INTEGER = 40  # digits; reading a long one takes quadratic time
_NO_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_DEPTH_CHANGES = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # 1 and -1, as int8


def _integer(text: str) -> int | float:
    return int(text) if len(text) <= _LONGEST_INTEGER else float(text)


# It lets NaN and Infinity through, so that their refusal can name the row and the column.
_DECODER = json.JSONDecoder(parse_int=_integer)
_ENCODER = json.JSONEncoder(allow_nan=False, separators=(",", ":"))


def _is_too_deep(body: bytes) -> bool:
    if body.count(b"[") + body.count(b"{") <= MOST_NESTING:
        return False
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    outside_texts = b"".join(unescaped.split(b'"')[::2])
    changes = np.frombuffer(outside_texts.translate(_DEPTH_CHANGES, _NO_BRACKETS), np.int8)
    return bool(changes.cumsum(dtype=np.int32).max(initial=0) > MOST_NESTING)


def parse_object(body: bytes) -> dict[str, Any]:
    """The object in a request's body."""
    try:
        if _is_too_deep(body):
            raise ValueError(f"it is nested more than {MOST_NESTING} deep")
        found = _DECODER.decode(body.decode("utf-8-sig"))
    except ValueError as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeDecodeError) else error
        problem = f"the body cannot be read as JSON: {cause}."
        raise Refusal(problem, HTTPStatus.BAD_REQUEST) from None
    if not isinstance(found, dict):
        raise Refusal("the body must be a JSON object. /openapi.json has an example.")
    return found


def json_bytes(content: object) -> bytes:
    return _ENCODER.encode(content).encode()


def json_list(key: str, items: Iterable[Any]) -> bytes:
    """The object {key: items}. One call for all the items would hold up every other thread."""
    return b'{"%s":[%s]}' % (key.encode(), b",".join([json_bytes(item) for item in items]))


def json_value(value: Any) -> Any:
    """A value as JSON can hold it: an array is a list, and what is not finite is null."""
    if isinstance(value, np.ndarray | np.generic):
        kind = value.dtype.kind
        if kind in "biuU" or (kind == "f" and np.isfinite(value).all()):
            return value.tolist()
        value = value.tolist()
    if isinstance(value, list):
        return list(map(json_value, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, datetime.date):
        return value.isoformat()
    return value if isinstance(value, str | int | None) else str(value)


def json_rows(piece: Piece, labels: LabelTypes) -> list[dict[str, Any]]:
    """An object for each row of some predictions, whose labels have their own types."""
    columns = []
    for title, typed in labels.columns([piece]).items():
        if piece.columns[title].image_head is None:
            columns.append(json_value(typed.values))
        else:
            columns.append([png_text(Image.fromarray(pixels)) for pixels in typed.values])
    return [dict(zip(piece.columns, row, strict=True)) for row in zip(*columns, strict=True)]


def png_text(image: Image.Image) -> str:
    """The image as a PNG file, in base64."""
    file = io.BytesIO()
    image.save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()
