"""The type of a column's values in Python, and the way back to it from the texts of its cells."""

from __future__ import annotations

import contextlib
import datetime
import re
import unicodedata
import zoneinfo
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from oarlock.data.cells import as_text, is_missing
from oarlock.data.frames import GivenColumn
from oarlock.kernels.types import Array
from oarlock.proto.trainer_config_pb2 import ColumnType

TEXT, DATE, DATETIME = "text", "date", "datetime"
_LISTS = (list, tuple, set, frozenset, np.ndarray)
_OFFSET = re.compile(r"([+-])(\d\d):(\d\d)")
# A class comes before the one that it inherits from.
_TYPES: dict[str, Any] = {
    TEXT: str,
    "bool": (bool, np.bool_),
    "int64": (int, np.integer),
    "float64": (float, np.floating),
    DATETIME: (datetime.datetime, np.datetime64),
    DATE: datetime.date,
}


def _present(values: Iterable[Any]) -> list[Any]:
    """The values that are not missing, with a list's items in its place."""
    items = (item for each in values for item in (each if isinstance(each, _LISTS) else [each]))
    return [each for each in items if isinstance(each, _LISTS) or not is_missing(each)]


def _type_of_values(values: Sequence[Any]) -> str:
    found = {
        next((name for name, own in _TYPES.items() if issubclass(kind, own)), "")
        for kind in set(map(type, values))
    }
    if found == {"int64", "float64"}:
        return "float64"
    return found.pop() if len(found) == 1 else ""


def _zone_name(moment: object) -> str:
    if not isinstance(moment, datetime.datetime) or not (zone := moment.tzinfo):
        return ""
    # zoneinfo, pytz and dateutil each keep the name in a place of their own.
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    name = name or getattr(zone, "_filename", "").partition("zoneinfo/")[2]
    offset = moment.strftime("%z")
    return str(name or ("UTC" if offset == "+0000" else f"{offset[:3]}:{offset[3:5]}"))


def texts_in_zone(in_utc: Sequence[datetime.datetime | None], name: str) -> list[str | None]:
    """Each moment as the clock of this zone showed it, with the offset."""
    zone = zone_of(name)
    aware = (each and each.replace(tzinfo=datetime.timezone.utc) for each in in_utc)
    return [each.astimezone(zone).isoformat(" ") if each else None for each in aware]


def zone_of(name: str) -> datetime.tzinfo:
    """The time zone that a ColumnType names."""
    if found := _OFFSET.fullmatch(name):
        offset = datetime.timedelta(hours=int(found[2]), minutes=int(found[3]))
        return datetime.timezone(-offset if found[1] == "-" else offset)
    return datetime.timezone.utc if name == "UTC" else zoneinfo.ZoneInfo(name)


def class_name(text: str) -> str:
    """A text as a model names the class that it stands for."""
    return unicodedata.normalize("NFC", text.strip())


def type_of(name: str, column: GivenColumn, is_label: bool = False) -> ColumnType:
    """A column's type. If it `is_label`, that has all it takes to give its values back."""
    found = ColumnType(column=name)
    values = column.values
    if isinstance(values, np.ndarray) and values.dtype.kind in "biufmM":
        found.type = {"M": DATETIME, "m": ""}.get(values.dtype.kind, values.dtype.name)
        return found
    if not is_label:
        values = [each for each in values if not isinstance(each, _LISTS)]
    present = _present(values)
    found.type = _type_of_values(present)
    if found.type == DATETIME and (zone := _zone_name(present[-1])):
        found.time_zone = zone
    if is_label and column.categories is not None:
        found.categories[:] = map(as_text, column.categories or sorted(set(present), key=str))
        found.ordered = column.is_ordered
    if is_label and found.type == TEXT:
        texts = set(present)
        found.spellings[:] = sorted(each for each in texts if class_name(each) not in texts)
    return found


def type_shown_by(texts: Iterable[str]) -> str:
    """The type that a file's texts spell, if that loses nothing: 7 is a number, and 007 is not."""
    texts = set(texts) - {""}
    if texts and {each.lower() for each in texts} <= {"true", "false"}:
        return "bool"
    if texts and all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", each) for each in texts):
        return "int64"
    with contextlib.suppress(ValueError):
        numbers = {float(each): each for each in texts}
        are_plain = all(each in (repr(n), f"{n:.0f}") for n, each in numbers.items())
        if are_plain and len(numbers) == len(texts) > 0 and all(abs(n) < 2**53 for n in numbers):
            return "float64"
    return TEXT


def typed(texts: Sequence[str], own: ColumnType) -> Array:
    """The values that these texts stand for. They stay texts if any is not of the column's type."""
    with contextlib.suppress(ValueError, KeyError, OverflowError, TypeError):
        return _typed(texts, own)
    return np.array(texts, object)


def _typed(texts: Sequence[str], own: ColumnType) -> Array:
    if own.type in (TEXT, ""):
        spellings = {class_name(each): each for each in own.spellings}
        return np.array([spellings.get(each, each) for each in texts], object)
    if own.type == DATETIME and own.time_zone:
        zone = zone_of(own.time_zone)
        return np.array(
            [datetime.datetime.fromisoformat(t).astimezone(zone) for t in texts], object
        )
    if own.type == DATETIME:
        return np.array(texts, "M8[us]")
    parsers: dict[str, Callable[[str], object]] = {
        DATE: datetime.date.fromisoformat,
        "bool": lambda text: {"true": True, "false": False}[text.lower()],
    }
    parse = parsers.get(own.type, float if own.type.startswith("float") else int)
    values = [parse(each) if each else None for each in texts]
    return np.array(values, object if own.type == DATE or None in values else own.type)


def typed_times(seconds: Array, own: ColumnType, are_in_utc: bool) -> Array:
    """Times in seconds since 1970, as the column has them. Others are on its local clock."""
    moments = np.rint(seconds * 1e6).astype("M8[us]")
    if own.type == DATE:
        return moments.astype("M8[D]").astype(object)
    if not own.time_zone:
        return moments
    zone = zone_of(own.time_zone)
    clock = datetime.timezone.utc if are_in_utc else zone
    return np.array([t.replace(tzinfo=clock).astimezone(zone) for t in moments.tolist()], object)
