"""Dates and times, as seconds of the local clock since 1970.

Libraries that take any date decide day or month first anew for each cell. Here a column decides.
"""

from __future__ import annotations

import calendar
import itertools
import re
from collections.abc import Iterable
from datetime import datetime

from oarlock.data.cells import CellError
from oarlock.data.sniff.numbers import AmbiguousError

DATE_ORDERS = ("dmy", "mdy")
MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
QUARTER = (
    re.compile(r"(?P<year>\d{4})[- ]?q(?P<quarter>[1-4])"),
    re.compile(r"q(?P<quarter>[1-4])[- /](?P<year>\d{4})"),
)
WEEK = re.compile(r"(\d{4})[- ]w(\d\d)")
WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? ")
_MONTH_NAME = "|".join(f"{name}|{name[:3]}" for name in MONTH_NAMES)
_NAMED_ZONE = r"z|utc|[a-z]{2,3}t"  # as in GMT or CEST
_ZONE = rf"(?:{_NAMED_ZONE})?([+-]\d\d:?(?:\d\d)?)?(?: (?:{_NAMED_ZONE})|\[[\w/+-]+\])?"
_TIME = rf"(?:(?:t|,? +)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)? ?{_ZONE})?"
_SPELLINGS = {
    order: re.compile(date + _TIME)
    for order, date in {
        "ymd": r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)",
        "ym": rf"(\d{{4}})[-/m ]((?<! )\d\d|{_MONTH_NAME})()",
        "??y": r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)",
        "dmy": r"(\d\d?)\.?[- ]([a-z]{3,9})\.?,?[- ](\d{4}|\d\d)",
        "mdy": r"([a-z]{3,9})\.? (\d\d?),? (\d{4})",
        "my": r"([a-z]{3,9})\.?[- ](\d{4})()",
    }.items()
}
_RESPELLINGS = {
    re.compile(rare): usual
    for rare, usual in {
        r"(\d{4}):(\d\d):(\d\d)( .+)": r"\1-\2-\3\4",  # EXIF
        r"(\d{4})(\d\d)(\d\d)t(\d\d):?(\d\d):?(\d\d.*)": r"\1-\2-\3 \4:\5:\6",  # ISO, compact
        r"([a-z]{3} \d\d?) (\d\d:.+) (\d{4})": r"\1 \3 \2",  # C, Java and Twitter
        r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d": r"\1",  # a week of pandas
    }.items()
}
_DAY_AND_MONTH = re.compile(r"(?:[A-Za-z]+\.?,? )?(\d\d?)[-/.](\d\d?)[-/.]\d\d")
_MAY_BE_DATE = re.compile(
    r"\d[-/:]\d|\d\.\d+\.\d|[A-Za-z]{3}\W+\d|\d[- ]?[Qq]\d"
    r"|\d(T|[- ]W|M)\d|^[Qq]\d\W\d|^\d{4}[- ][A-Za-z]{3}"
)
_MOST_VOTES = 9


def match_spelling(text: str) -> tuple[str, re.Match[str]] | None:
    """The order and the parts of a date in lower case, if it is spelled in a usual way."""
    for order, spelling in _SPELLINGS.items():
        if found := spelling.fullmatch(text):
            return order, found
    return None


def _match(cell: str) -> tuple[str, re.Match[str]]:
    text = WEEKDAY.sub("", " ".join(cell.lower().split()))
    if re.match(r"\d\d?:", text):  # a time of day alone
        text = f"1970-01-01 {text}"
    elif quarter := QUARTER[0].fullmatch(text) or QUARTER[1].fullmatch(text):
        text = f"{quarter['year']}-{3 * int(quarter['quarter']) - 2:02}"
    elif week := WEEK.fullmatch(text):
        text = f"{datetime.fromisocalendar(int(week[1]), int(week[2]), 1):%Y-%m-%d}"
    if matched := match_spelling(text):
        return matched
    for rare, usual in _RESPELLINGS.items():
        if found := rare.fullmatch(text):
            return _match(found.expand(usual))
    raise ValueError(cell)


def own_order(first: int, second: int) -> str:
    """The only order that these two numbers can be in. Empty if there is none."""
    if second <= 12 < first <= 31:
        return "dmy"
    return "mdy" if first <= 12 < second <= 31 else ""


def shown_order(cells: Iterable[str]) -> str:
    """The order of most of the first dates that can only have one. Empty if none shows it."""
    starts = filter(None, map(_DAY_AND_MONTH.match, cells))
    orders = ((own_order(int(found[1]), int(found[2])), found.string) for found in starts)
    shown = (order for order, cell in orders if order and looks_like_date(cell))
    first = list(itertools.islice(shown, _MOST_VOTES))
    return max(first, key=first.count, default="")


def is_either(cell: str) -> bool:
    """Whether it is one date with the day first, and another with the month first."""
    found = _DAY_AND_MONTH.match(cell)
    return bool(found and 12 >= int(found[1]) != int(found[2]) <= 12)


def customary_order(cell: str) -> str:
    """The order that a date's punctuation suggests: with points, the day comes first."""
    return "dmy" if re.search(r"\d\.\d\d?\.\d", cell) else ""


def _month(text: str) -> int:
    if text.isdigit():
        return int(text)
    return [name.startswith(text) for name in MONTH_NAMES].index(True) + 1


def parse_date(cell: str, day_order: str, in_utc: bool = False) -> float:
    """A date's seconds since 1970. Raises ValueError.

    `day_order` is one of DATE_ORDERS, or empty if nothing has shown it.
    """
    order, found = _match(cell)
    if order == "??y":
        own = own_order(int(found[1]), int(found[2]))
        order = day_order or own or (customary_order(cell) if is_either(found[0]) else "dmy")
        if not order:
            raise AmbiguousError(
                "may have the day or the month first. Give --date-order dmy or mdy (in a config, "
                "data.date_order)."
            )
        if own not in ("", order):
            raise CellError(
                f"is not a date in the order {order}, which its column is read in. Correct it, "
                f"or give --date-order {own} (in a config, data.date_order)."
            )
    parts = {"d": "1"} | dict(zip(order, found.groups(), strict=False))
    year = int(parts["y"])
    (hour, minute, second, half, zone) = found.groups()[3:]
    if len(parts["y"]) == 2:
        year += 1900 if year >= 69 else 2000  # as POSIX has it
    hours = int(hour or 0)
    minutes = int(minute or 0)
    if half:
        hours = hours % 12 + (12 if half == "pm" else 0)
    if (hours, minutes) > (24, 0) or minutes > 59:  # meters and timetables end a day at 24:00
        raise ValueError(cell)
    day = datetime(year, _month(parts["m"]), int(parts["d"]))
    seconds = float(calendar.timegm(day.timetuple()) + 3600 * hours + 60 * minutes)
    seconds += float((second or "0").replace(",", "."))
    if in_utc and zone:
        ahead = 3600 * int(zone[1:3]) + 60 * int(zone[3:].lstrip(":") or 0)
        seconds -= ahead if zone[0] == "+" else -ahead
    return seconds


def looks_like_date(cell: str) -> bool:
    """Whether a cell is a date in some order of day and month."""
    if not _MAY_BE_DATE.search(cell):  # much quicker, for a number or a word
        return False
    try:
        parse_date(cell, "")
    except ValueError as error:
        return isinstance(error, AmbiguousError)
    return True
