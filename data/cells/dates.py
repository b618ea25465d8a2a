"""Dates and times, as seconds of the local clock since 1970.

Libraries that take any date decide day or month first anew for each cell. Here a column decides.
"""

from __future__ import annotations

import calendar
import re
from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from oarlock.data.cells.numbers import AmbiguousError

DATE_ORDERS = ("dmy", "mdy")
_MONTHS = "january february march april may june july august september october november december"
_ZONE = r"z|utc|[+-]\d\d:?(?:\d\d)?"
_TIME = rf"(?:(?:t|,? +)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)? ?({_ZONE})?)?"
_SPELLINGS = {
    order: re.compile(date + _TIME)
    for order, date in {
        "ymd": r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)",
        "ym": r"(\d{4})[-/](\d\d)()",
        "??y": r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)",
        "dmy": r"(\d\d?)\.?[- ]([a-z]{3,9})\.?,?[- ](\d{4}|\d\d)",
        "mdy": r"([a-z]{3,9})\.? (\d\d?),? (\d{4})",
        "my": r"([a-z]{3,9})\.?[- ](\d{4})()",
    }.items()
}


def _match(cell: str) -> tuple[str, re.Match[str]]:
    text = " ".join(cell.lower().split())
    if re.match(r"\d\d?:", text):  # a time of day alone
        text = f"1970-01-01 {text}"
    for order, spelling in _SPELLINGS.items():
        if found := spelling.fullmatch(text):
            return order, found
    raise ValueError(cell)


def order_votes(cells: Iterable[str]) -> Counter[str]:
    """How many of the cells can only have the day first, and how many only the month."""
    votes: Counter[str] = Counter()
    for found in filter(None, (_SPELLINGS["??y"].match(cell.strip()) for cell in cells)):
        if int(found[1]) > 12:
            votes["dmy"] += 1
        elif int(found[2]) > 12:
            votes["mdy"] += 1
    return votes


def _month(text: str) -> int:
    if text.isdigit():
        return int(text)
    return [name.startswith(text) for name in _MONTHS.split()].index(True) + 1


def parse_date(cell: str, day_order: str, in_utc: bool = False) -> float:
    """`day_order` is one of DATE_ORDERS, or empty if nothing has shown it. Raises ValueError."""
    order, found = _match(cell)
    if order == "??y":
        is_day_first = int(found[1]) == int(found[2]) or "." in found[0][:3]
        order = day_order or next(iter(order_votes([cell])), "dmy" * is_day_first)
        if not order:
            raise AmbiguousError(
                "may have the day or the month first. Give --date-order dmy or mdy."
            )
    parts = {"d": "1"} | dict(zip(order, found.groups(), strict=False))
    year, (hour, minute, second, half, zone) = int(parts["y"]), found.groups()[3:]
    if len(parts["y"]) == 2:
        year += 1900 if year >= 69 else 2000  # as POSIX has it
    hours = int(hour or 0) % 12 + 12 * (half == "pm") if half else int(hour or 0)
    moment = datetime(year, _month(parts["m"]), int(parts["d"]), hours, int(minute or 0))
    seconds = calendar.timegm(moment.timetuple()) + float((second or "0").replace(",", "."))
    if in_utc and zone and zone[0] in "+-":
        ahead = 3600 * int(zone[1:3]) + 60 * int(zone[3:].lstrip(":") or 0)
        seconds -= ahead if zone[0] == "+" else -ahead
    return seconds


def looks_like_date(cell: str) -> bool:
    try:
        parse_date(cell, "")
    except ValueError as error:
        return isinstance(error, AmbiguousError)
    return True
