"""Numbers as people and spreadsheets write them."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from oarlock.data.cells import LIST_IT, CellError

# Excel's errors in English, German, French, Spanish, Italian, Portuguese and Dutch.
_ERROR_CELLS = (
    "#div/0! #value! #ref! #num! #name? #null! #spill! #calc! #error! #n/a "
    "#wert! #bezug! #zahl! #nv #valeur! #nombre! #nom? #nul! "
    "#¡div/0! #¡valor! #¡ref! #¡num! #¿nombre? #n/d #valore! #rif! #nome? #valor! #núm! "
    "#deel/0! #waarde! #verw! #getal! #naam? #n/b"
)
# Missing, where a number or a date belongs.
NO_NUMBER = frozenset(
    ("-", "--", ".", "\u2013", "\u2014", "none", "<na>", "nat", "\\n", *_ERROR_CELLS.split())
)
_FIELD = "(in a config, data.decimal)"
EITHER_COMMA = (
    f"may have a decimal comma or a thousands comma. Give --decimal , or --decimal . {_FIELD}"
)
EITHER_POINT = (
    f"may have a decimal point or a thousands point. Give --decimal . or --decimal , {_FIELD}"
)
_CURRENCY = r"(?:[A-Z]{1,2})?\$|[€£¥₹₩₽]|CHF|EUR|GBP|USD"
_PLAIN = re.compile(r"[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?", re.ASCII)
_GROUPED = r"\d{1,3}(?:[ '.,]\d{3})+|\d\d?(?:,\d\d)+,\d{3}"  # the second is India's 12,34,567
_DIGITS = re.compile(rf"[-+]?(?:{_GROUPED}|\d+)?(?:[.,]\d*)?(?<=[\d.,])(?:[eE][-+]?\d+)?")
_UNIT_FIRST = re.compile(rf"([-+]?)({_CURRENCY}) *([-(\d.].*)")
_UNIT_LAST = re.compile(
    rf"(.*?[\d)]|-) *({_CURRENCY}|%|(?<!-)°?[^\W\d_]{{1,4}}(?:/[^\W\d_]{{1,3}})?)"
)
# As pandas writes one to CSV, and to JSON.
_DURATION = re.compile(
    r"(-?\d+) days?,? \+?(\d\d?):(\d\d):(\d\d(?:\.\d+)?)|P(-?\d+)DT(\d+)H(\d+)M(\d+(?:\.\d+)?)S"
)
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # a thousand and more, or three decimals
_OTHER_MARK = {".": ",", ",": "."}
_MOST_VOTES = 9
_INFINITE = ("inf", "infinity")


class AmbiguousError(CellError):
    """A cell that can be read in two ways."""


def _signed(text: str) -> str:
    """-5 for an accountant's (5) or 5-."""
    if text.startswith("(") and text.endswith(")"):
        return "-" + text[1:-1].strip()
    if text.endswith("-") and len(text) > 1 and text[-2] != " ":
        return "-" + text[:-1]
    return text


def _tidy(cell: str) -> tuple[str, str]:
    """The digits with their sign in front, and the unit. A duration is its seconds."""
    if _PLAIN.fullmatch(cell):
        return cell, ""
    if found := _DURATION.fullmatch(cell):
        days, hours, minutes, seconds = map(float, filter(None, found.groups()))
        seconds += 86400 * days + 3600 * hours + 60 * minutes
        return f"{seconds:.6f}".removesuffix(".000000"), ""
    text = unicodedata.normalize("NFKC", cell).strip().replace("\u2212", "-").replace("\u2019", "'")
    if not _UNIT_FIRST.fullmatch(text):
        text = _signed(text)
    if found := _UNIT_FIRST.fullmatch(text):
        sign, unit, digits = found.groups()
    elif found := _UNIT_LAST.fullmatch(text):
        sign = ""
        digits, unit = found.groups()
    else:
        return text, ""
    if digits == "-" and re.fullmatch(_CURRENCY, unit):  # Excel's accounting format for zero
        return "0", unit
    return sign + _signed(digits), unit


def looks_like_number(cell: str) -> bool:
    """Whether a cell is a number in some notation, with or without a unit."""
    if _PLAIN.fullmatch(cell):
        return True
    text = _tidy(cell)[0]
    return bool(_DIGITS.fullmatch(text)) and any(map(str.isdigit, text))


def common_unit(cells: Iterable[str]) -> str:
    """What most of these numbers have before or after them, such as $ or kg."""
    cells = list(cells)
    if not "".join(cells).strip("0123456789.,-"):
        return ""
    units = Counter(_tidy(cell)[1] for cell in cells if looks_like_number(cell))
    return max(units, key=units.__getitem__, default="")


def is_either(cell: str) -> bool:
    """Whether its point or comma may be a decimal mark or stand between thousands."""
    return bool(_EITHER.fullmatch(_tidy(cell)[0]))


def is_hundreds(cell: str) -> bool:
    """Whether it is a whole number from 1 to 999, whatever its sign."""
    return bool(re.fullmatch(r"[-+]?[1-9]\d{0,2}", _tidy(cell)[0]))


def _own_decimal(text: str) -> str:
    """The only decimal mark that these digits can have. Empty if there is none."""
    marks = re.findall("[.,]", text)
    if not marks or _EITHER.fullmatch(text) or not _DIGITS.fullmatch(text):
        return ""
    is_repeated = marks.count(marks[-1]) > 1  # so it stands between thousands
    return _OTHER_MARK[marks[-1]] if is_repeated else marks[-1]


def shown_decimal(cells: Sequence[str]) -> str:
    """The decimal mark of most of the first cells that can only have one, if any does."""
    marked = (cell for cell in cells if ("," in cell or "." in cell) and cell != ".")
    shown = (_own_decimal(_tidy(cell)[0]) for cell in marked if not _EITHER.fullmatch(cell))
    count = _MOST_VOTES if "," in "".join(cells) else 1
    first = list(itertools.islice(filter(None, shown), count))
    return max(first, key=first.count, default="")


def parse_number(cell: str, decimal: str, unit: str) -> float:
    """A cell's value. Raises ValueError.

    `decimal` is the column's decimal mark, or empty if nothing shows it.
    """
    text, own_unit = _tidy(cell)
    if cell.lstrip("+-").casefold() in _INFINITE:
        raise CellError(f"is infinite. Correct it; or {LIST_IT}")
    if not _DIGITS.fullmatch(text):
        raise ValueError(cell)
    if own_unit not in ("", unit):
        usual = f"are in {unit}" if unit else "have none"
        raise CellError(
            f"has the unit {own_unit}, but the training numbers {usual}. Convert or remove it."
        )
    if not decimal and "," in text and _EITHER.fullmatch(text):
        raise AmbiguousError(EITHER_COMMA)
    own = _own_decimal(text)
    decimal = decimal or own or "."
    if own == _OTHER_MARK[decimal]:
        raise CellError(
            f"is not a number with the decimal mark {decimal!r}, which its column is read with. "
            f"Correct it, or give --decimal {own} {_FIELD}"
        )
    whole, mark, fraction = text.partition(decimal)
    if re.search(r"[ '.,]", whole) and not re.fullmatch(rf"[-+]?(?!0)(?:{_GROUPED})", whole):
        raise ValueError(cell)
    digits = re.sub(r"[ '.,]", "", whole)
    return float(f"{digits}.{fraction}" if mark else digits)


def missing_numbers(missing: Iterable[str]) -> list[float]:
    """The numbers, such as -999, among the spellings of a missing value."""
    plain = (text.replace(",", ".") for text in missing if not _EITHER.fullmatch(text))
    return [float(text) for text in plain if _PLAIN.fullmatch(text)]
