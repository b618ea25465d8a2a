"""The cells that a table holds, and how typed values become them.

A column is an array of numbers, or else a sequence of texts, lists, arrays and bytes. The empty
text is a missing value.
"""

from __future__ import annotations

import contextlib
import datetime
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from oarlock.data.file_kinds import Blob

Cells: TypeAlias = "Sequence[Any] | npt.NDArray[Any]"
Floats: TypeAlias = npt.NDArray[np.float64]

LARGEST_NUMBER = float(np.finfo(np.float32).max)
LIST_IT = "if it stands for no value, list it in data.missing_values (init --missing)."
_KEPT = (str, list)
_NUMBERS = (int, float, np.number, np.bool_)
_ISO_DATE = re.compile(r"(\d{4}-\d\d(?:-\d\d(?:[T ][\d:.]+)?)?)(?:Z|([+-])(\d\d):(\d\d))?")
_TIME_OF_DAY = re.compile(r"\d\d:\d\d")


class CellError(ValueError):
    """A cell that cannot be read. The message says why and what to do; the chunk adds where."""


class TypedNumber(str):
    """The text of a number that the file holds as one. Its point is a decimal point."""

    __slots__ = ()


class TypedFlag(str):
    """The text of a program's True or False. Where a number belongs, it is 1 or 0."""

    __slots__ = ()


def is_missing(value: Any) -> bool:
    """Whether a single value is None, NaN, NaT or pandas' NA."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # NA is neither equal to itself nor unequal
        return True


def is_single(value: object) -> bool:
    """Whether it is one value, and not several."""
    if type(value) is list:
        return False
    is_text = isinstance(value, str | bytes)
    return is_text or getattr(value, "ndim", 1) == 0 or not isinstance(value, Iterable)


def as_text(cell: object) -> str:
    """A cell's text: a list's items between spaces, and nothing for None or NaN."""
    if isinstance(cell, list | tuple | np.ndarray):
        return " ".join(map(as_text, cell))
    if isinstance(cell, bool):
        return str(cell).lower()
    return "" if is_missing(cell) else str(cell)


def as_texts(numbers: npt.NDArray[Any]) -> list[str]:
    """Numbers as the shortest texts that keep their values. NaN is an empty cell."""
    with np.errstate(invalid="ignore"):  # NumPy 1.24 warns of a NaN
        texts = numbers.astype(str).tolist()
    return ["" if text == "nan" else text.removesuffix(".0") for text in texts]


def as_cell(value: object) -> Any:
    """A typed value as a table holds it: a list stays one, and the rest is text."""
    if type(value) is float and value == value:
        return TypedNumber(value)
    return value if isinstance(value, _KEPT) else as_text(value)


def from_bytes(content: bytes) -> str | Blob:
    """Text, if that is what the bytes hold: Impala and NumPy store strings so."""
    with contextlib.suppress(UnicodeDecodeError):
        text = content.decode()
        if "".join(text.split()).isprintable():
            return text
    return Blob(content)


def array_cells(column: npt.NDArray[Any], is_numeric: bool) -> Cells:
    """The cells of a flat array: numbers and durations as an array, and the rest as text."""
    kind = column.dtype.kind
    if kind in "iuf" or (kind == "b" and is_numeric):
        return np.asarray(column, np.uint8 if kind == "b" else column.dtype.newbyteorder("="))
    if kind == "m":
        return np.asarray(column / np.timedelta64(1, "s"))
    if kind in "SV":
        return list(map(from_bytes, column.tolist()))
    if kind == "M":
        column = column.astype(np.promote_types(column.dtype, "M8[D]"))  # a year alone is no date
        return list(np.where(np.isnat(column), "", column.astype(str)).tolist())
    return list(column.astype(str).tolist())


def column_cells(values: Iterable[Any]) -> Cells:
    """The cells of a column that a program gives, as an array or as any other sequence."""
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    if isinstance(values, np.ndarray) and values.dtype != object:
        if values.ndim > 1 or values.dtype == bool:
            return values
        return array_cells(values, is_numeric=False)
    items = list(values)
    kinds = set(map(type, items))
    if kinds == {str}:
        return items
    if kinds <= {int, float} or all(issubclass(kind, _NUMBERS) for kind in kinds):
        array = np.array(items)
        if array.dtype.kind in "biuf":
            return array
    return list(map(_python_cell, items))


def _python_cell(value: object) -> Any:
    if type(value) is str:
        return value
    if isinstance(value, np.ndarray):
        return value if value.dtype.kind not in "OU" else value.tolist()
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, bytes | bytearray | memoryview):
        return from_bytes(bytes(value))
    if isinstance(value, bool | np.bool_):
        return TypedFlag(value)
    if isinstance(value, datetime.timedelta):
        return TypedNumber(value.total_seconds())
    return as_cell(value)


def plain_numbers(texts: Sequence[str], missing: Collection[str]) -> Floats | None:
    """The values of texts, or None unless each is missing or a finite number as Python's are."""
    try:
        values = np.array([text or "nan" for text in texts] if "" in texts else texts, np.float64)
    except ValueError:
        known = ["nan" if text.strip().casefold() in missing else text for text in texts]
        try:
            values = np.array(known, np.float64)
        except ValueError:
            return None
    return None if np.isinf(values).any() else values


def iso_seconds(text: str, in_utc: bool = False) -> float:
    """A date or a time of day in ISO 8601, as seconds since 1970. Raises ValueError."""
    if _TIME_OF_DAY.match(text):
        text = f"1970-01-01T{text}"
    found = _ISO_DATE.fullmatch(text)
    if not found:
        raise ValueError(text)
    local, sign, hours, minutes = found.groups()
    seconds = float(np.datetime64(local, "us").astype(np.int64)) / 1e6
    if in_utc and sign:
        seconds -= int(f"{sign}1") * (3600 * int(hours) + 60 * int(minutes))
    return seconds
