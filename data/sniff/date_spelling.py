"""Writes times in the way that one cell of a file has them."""

from __future__ import annotations

import calendar
import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from oarlock.data.sniff.dates import (
    MONTH_NAMES,
    QUARTER,
    WEEK,
    WEEKDAY,
    customary_order,
    match_spelling,
    own_order,
    parse_date,
)

_EPOCH = datetime(1970, 1, 1)
_WEEKDAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_OFFSET = re.compile(r"(?<=:\d\d).*?([+-]\d\d:?(?:\d\d)?)")

Edit = tuple[tuple[int, int], str]  # a stretch of the example, and what takes its place


def telling_example(cells: Sequence[str]) -> str:
    """The cell that shows most of how they are written, among those in the last one's zone.

    A short one shows whether numbers are padded, and any month but May whether names are cut.
    """

    def offset(cell: str) -> list[str]:
        return _OFFSET.findall(cell)

    def rank(cell: str) -> tuple[int, bool, int]:
        return -cell.count(":"), "may" in cell.lower(), len("".join(re.findall(r"\d", cell)))

    return min((cell for cell in reversed(cells) if offset(cell) == offset(cells[-1])), key=rank)


def _like(example: str, value: int) -> str:
    """A number with as many digits as the example has, or more."""
    return f"{value:0{len(example)}}"


def _name_like(example: str, names: Sequence[str], name: str) -> str:
    """A name that is cut short and has capitals as the example does."""
    own = name if example.lower() in names else name[:3]
    return own.upper() if example.isupper() else own.title() if example.istitle() else own


def _date_edits(text: str, found: re.Match[str], order: str, moment: datetime) -> list[Edit]:
    edits = []
    is_padded = all(len(found[group]) > 1 for group in range(1, len(order) + 1))
    for group, part in enumerate(order, 1):
        old = text[slice(*found.span(group))]
        if part == "m" and not old.isdigit():
            new = _name_like(old, MONTH_NAMES, MONTH_NAMES[moment.month - 1])
        elif part == "y":
            new = _like(old, moment.year % 10 ** len(old))
        else:
            value = moment.month if part == "m" else moment.day
            new = _like(old, value) if is_padded or old.startswith("0") else str(value)
        edits.append((found.span(group), new))
    return edits


def _time_edits(text: str, found: re.Match[str], moment: datetime) -> list[Edit]:
    hour, minute, second, half = found.groups()[3:7]
    if hour is None:
        return []
    hours = (moment.hour - 1) % 12 + 1 if half else moment.hour
    edits = [(found.span(4), _like(hour, hours)), (found.span(5), _like(minute, moment.minute))]
    if second:
        fraction = second[2:3] + f"{moment.microsecond:06}000"[: max(len(second) - 3, 0)]
        edits.append((found.span(6), f"{moment.second:02}{fraction}"))
    if half:
        old = text[slice(*found.span(7))]
        edits.append((found.span(7), _name_like(old, (), "am" if moment.hour < 12 else "pm")))
    return edits


def _edited(text: str, edits: list[Edit]) -> str:
    for (start, stop), new in sorted(edits, reverse=True):
        text = text[:start] + new + text[stop:]
    return text


def _spelled(text: str, moment: datetime, day_order: str) -> str:
    lower = text.lower()
    if found := WEEKDAY.match(lower):
        old = re.split(r"\W", text)[0]
        name = _name_like(old, _WEEKDAY_NAMES, _WEEKDAY_NAMES[moment.weekday()])
        return (
            name + text[len(old) : found.end()] + _spelled(text[found.end() :], moment, day_order)
        )
    if found := next(filter(None, (each.fullmatch(lower) for each in QUARTER)), None):
        year, quarter = str(moment.year), str((moment.month + 2) // 3)
        return _edited(text, [(found.span("year"), year), (found.span("quarter"), quarter)])
    if found := WEEK.fullmatch(lower):
        iso = moment.isocalendar()
        return _edited(text, [(found.span(1), str(iso.year)), (found.span(2), f"{iso.week:02}")])
    if re.match(r"\d\d?:", text):  # a time of day alone
        return _spelled(f"1970-01-01 {text}", moment, day_order).partition(" ")[2]
    if not (matched := match_spelling(lower)):
        return moment.isoformat(" ").removesuffix(" 00:00:00" if ":" not in text else "")
    order, found = matched
    if order == "??y":
        shown = own_order(int(found[1]), int(found[2]))
        order = day_order or shown or customary_order(text) or "dmy"
    return _edited(text, _date_edits(text, found, order, moment) + _time_edits(text, found, moment))


def spelled_like(example: str, seconds: float, day_order: str, in_utc: bool) -> str:
    """A time in seconds since 1970, written as the example is, and in its zone."""
    text = " ".join(example.split())
    if text.isdecimal():  # as 20240131 is
        moment = _EPOCH + timedelta(seconds=seconds)
        return f"{moment.year:04}{moment:%m%d%H%M%S}"[: len(text)]
    if in_utc:
        seconds += parse_date(text, day_order) - parse_date(text, day_order, in_utc=True)
    return _spelled(text, _EPOCH + timedelta(seconds=seconds), day_order)


def compact_seconds(text: str) -> float:
    """The time that digits alone spell, from 2024 to 20240131235959. Raises ValueError."""
    if not (text.isdecimal() and len(text) in (4, 6, 8, 10, 12, 14)):
        raise ValueError(text)
    whole = text + "00000101000000"[len(text) :]
    parts = (int(whole[start : start + 2]) for start in range(4, 14, 2))
    return float(calendar.timegm(datetime(int(whole[:4]), *parts).timetuple()))  # type: ignore[arg-type]
