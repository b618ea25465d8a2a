"""Numbers as people and spreadsheets write them."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

NO_NUMBER = frozenset(
    ("-", "--", ".", "none", "\u2013", "\u2014")
)  # missing, where a number belongs
_CURRENCY = "$€£¥₹₩₽"
_DIGITS = re.compile(
    r"[-+]?(?:\d{1,3}(?:[ '.,]\d{3})+|\d+)?(?:[.,]\d*)?(?<=[\d.,])(?:[eE][-+]?\d+)?"
)
_WITH_UNIT = re.compile(
    rf"(-?)([{_CURRENCY}]) ?(.*\d)|(.*?\d) ?([{_CURRENCY}%]|°?[^\W\d_]{{1,4}}(?:/[^\W\d_]{{1,3}})?)"
)
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # a thousand and more, or three decimals


class CellError(ValueError):
    """Its message says what is wrong with a cell, and what to do."""


class AmbiguousError(CellError):
    """A cell that can be read in two ways."""


def _tidy(cell: str) -> tuple[str, str]:
    """The digits with their sign in front, and the unit."""
    text = unicodedata.normalize("NFKC", cell).strip().replace("\u2212", "-").replace("\u2019", "'")
    sign = unit = ""
    if text[:1] + text[-1:] == "()" or (text[-1:] == "-" and len(text) > 1):
        sign, text = "-", text.strip("()").removesuffix("-")
    if found := _WITH_UNIT.fullmatch(text):
        text, unit = (found[1] + found[3], found[2]) if found[2] else (found[4], found[5])
    return sign + text, unit


def looks_like_number(cell: str) -> bool:
    text = _tidy(cell)[0]
    return bool(_DIGITS.fullmatch(text)) and any(map(str.isdigit, text))


def common_unit(cells: Iterable[str]) -> str:
    """What most of these numbers have before or after them, such as $ or kg."""
    units = Counter(_tidy(cell)[1] for cell in cells if looks_like_number(cell))
    return max(units, key=units.__getitem__, default="")


def decimal_votes(cells: Iterable[str]) -> Counter[str]:
    """How many of the cells can only have a decimal point, and how many only a decimal comma."""
    votes: Counter[str] = Counter()
    for text in (_tidy(cell)[0] for cell in cells if "," in cell or "." in cell):
        marks = re.findall("[.,]", text)
        if marks and _DIGITS.fullmatch(text) and not _EITHER.fullmatch(text):
            is_repeated = marks.count(marks[-1]) > 1  # so it stands between thousands
            votes[{".": ",", ",": "."}[marks[-1]] if is_repeated else marks[-1]] += 1
    return votes


def parse_number(cell: str, decimal: str, unit: str) -> float:
    """`decimal` is the file's decimal mark, or empty if nothing has shown it. Raises ValueError."""
    text, own_unit = _tidy(cell)
    if not _DIGITS.fullmatch(text):
        raise ValueError(cell)
    if own_unit not in ("", unit):
        usual = f"are in {unit}" if unit else "have none"
        raise CellError(
            f"has the unit {own_unit}, but the training numbers {usual}. Convert or remove it."
        )
    if not decimal and "," in text and _EITHER.fullmatch(text):
        raise AmbiguousError(
            "may have a decimal comma or a thousands comma. Give --decimal , or --decimal ."
        )
    decimal = decimal or next(iter(decimal_votes([text])), ".")
    whole, _, fraction = text.partition(decimal)
    if re.search(r"[ '.,]", whole) and not re.fullmatch(
        r"[-+]?[1-9]\d{0,2}(?:[ '.,]\d{3})+", whole
    ):
        raise ValueError(cell)
    return float(
        re.sub(r"[ '.,]", "", whole) + "." + fraction
        if fraction or "e" not in whole.lower()
        else whole
    )
