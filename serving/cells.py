"""Checks each value of a request, and makes a table's cell of it.

A cell follows from its own value alone. A typed column would not: 1 beside 2.5 becomes 1.0.
"""

from __future__ import annotations

import base64
import math
import re
from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import Any

import numpy as np

from oarlock.data.cells import LARGEST_NUMBER, CellError, as_cell
from oarlock.data.file_kinds import Blob
from oarlock.data.images.pixel_arrays import ImageError, opened
from oarlock.data.read_options import ReadOptions
from oarlock.data.spelling import USUALLY_MISSING
from oarlock.data.table import NOT_A_DATE, CellParser, Table
from oarlock.serving.limits import Limits
from oarlock.serving.refusal import Refusal

_DATA_URL_START = re.compile(r"data:[\w/+.-]*;base64,")
_LONGEST_QUOTED = 60  # characters
_NO_IMAGE = "Send the bytes of an image file in base64. A path or a URL is never opened."


class _CellTooLarge(CellError):
    """A cell that passes a limit."""


def cell_refusal(error: CellError, table: str, row: int, column: str | None) -> Refusal:
    refusal = Refusal.of_row(table, row, column, str(error))
    if isinstance(error, _CellTooLarge):
        refusal.status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE
    return refusal


def typed_parser(missing_values: Sequence[str] = ()) -> CellParser:
    """The parser that a model with these data.missing_values reads a request's cells with."""
    options = ReadOptions(missing_values=tuple(missing_values) or USUALLY_MISSING)
    return Table("", [], [], options).parser


class CellReader:
    """Reads the values of one request. Each method is a kind of column, and raises CellError."""

    def __init__(self, parser: CellParser, limits: Limits) -> None:
        self._parser = parser
        self._limits = limits
        self._pixels = 0
        self.size = 0  # the characters, values and pixels so far

    def for_kind(self, kind: str) -> Callable[[Any], Any]:
        readers: dict[str, Callable[[Any], Any]] = {
            "number": self.number,
            "date": self.date,
            "list": self.items,
            "series": self.series,
            "image": self.image,
        }
        return readers.get(kind, self.text)

    def text(self, value: Any) -> str:
        if isinstance(value, str):
            self._count(len(value), "characters")
            _require_unicode(value)
        elif isinstance(value, list | dict):
            found = "a list" if isinstance(value, list) else "an object"
            raise CellError(f"it is {found}, where one value belongs.")
        elif isinstance(value, float) and not math.isfinite(value):
            raise CellError("it is NaN, infinite or too large. Write null for no value.")
        cell: str = as_cell(value)
        return cell

    def number(self, value: Any) -> str:
        text = self.text(int(value) if isinstance(value, bool) else value)
        if self._is_missing(text):
            return text
        if isinstance(value, str) and not self._parser.is_number(text):
            raise CellError(f"{_quoted(text)} is not a number. Write null for no value.")
        if abs(float(text)) > LARGEST_NUMBER:
            raise CellError(f"{_quoted(text)} is too large.")
        return text

    def date(self, value: Any) -> str:
        text = self.text(value)
        if not (self._is_missing(text) or self._parser.is_date(text.strip())):
            raise CellError(f"{_quoted(text)} {NOT_A_DATE}")
        return text

    def items(self, value: Any) -> str | list[str]:
        """Words or labels: a list of them, or one text."""
        if not isinstance(value, list):
            return self.text(value)
        self._count(len(value), "items")
        items = list(map(self.text, value))
        self._require_short(sum(map(len, items)), "characters")
        return items

    def series(self, value: Any) -> Any:
        if value is None:
            return ""
        problem = "it is not a list of numbers, nor a list of such lists of one length."
        if not isinstance(value, list):
            raise CellError(problem)
        has_channels = all(isinstance(step, list) for step in value)
        numbers = [number for step in value for number in step] if has_channels else value
        self._count(max(len(numbers), len(value)), "values")
        if not all(each is None or isinstance(each, int | float) for each in numbers):
            raise CellError(problem)
        if not all(each is None or abs(each) <= LARGEST_NUMBER for each in numbers):
            raise CellError("a step is NaN, infinite or too large. Write null for a gap.")
        if has_channels and len(set(map(len, value))) > 1:
            raise CellError(problem)
        return np.array(value, np.float64)

    def image(self, value: Any) -> Blob:
        """Always bytes: the encoder would take a text for a path."""
        if not isinstance(value, str):
            raise CellError(f"it is no image. {_NO_IMAGE}")
        start = _DATA_URL_START.match(value)
        unwrapped = "".join(value[start.end() if start else 0 :].split())
        try:
            content = Blob(base64.b64decode(unwrapped, validate=True))
        except ValueError:
            raise CellError(f"it is not base64. {_NO_IMAGE}") from None
        try:
            with opened(content) as image:
                self._count_pixels(image.width * image.height)
                # Damage shows only in decoding, and here that costs no other request its batch.
                image.draft(None, (1, 1))
                image.load()
        except ImageError as error:
            raise CellError(f"{error} {_NO_IMAGE}") from None
        except _TooManyPixels:
            most = self._limits.megapixels
            raise _CellTooLarge(
                f"the request's images have over {most} million pixels (serve --max-megapixels)."
            ) from None
        return content

    def _is_missing(self, text: str) -> bool:
        return text.strip().casefold() in self._parser.no_number

    def _count(self, count: int, what: str) -> None:
        self._require_short(count, what)
        self.size += count

    def _require_short(self, count: int, what: str) -> None:
        if count > (most := self._limits.cell):
            raise _CellTooLarge(
                f"it has {count:,} {what}, and the most is {most:,} (serve --max-cell)."
            )

    def _count_pixels(self, count: int) -> None:
        self._pixels += count
        self.size += count
        if self._pixels > self._limits.megapixels * 10**6:
            raise _TooManyPixels


class _TooManyPixels(Exception):
    """It is no ValueError, which `opened` would report as damage."""


def _require_unicode(text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise CellError("it has half of a surrogate pair, which is no character.") from None


def _quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_QUOTED else text[:_LONGEST_QUOTED] + "...")
