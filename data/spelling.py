"""When two spellings are the same name."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict

USUALLY_MISSING = (
    *("NA", "N/A", "NaN", "null", "?", "<NA>", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),  # Excel's errors
)
_WHOLE_NUMBER = re.compile(r"\+?(-?(?:0|[1-9]\d*))(?:[.,]0{1,2})?")
_PLAIN_WHOLE_NUMBER = re.compile(r"[-+]?\d+(?:[.,]0)?")


def column_key(name: str) -> str:
    """A name in the form in which letter case and what joins its words make no difference."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def spelling_key(value: str, keep_case: bool = False) -> str:
    """A value in the form in which letter case and spacing make no difference."""
    key = " ".join(unicodedata.normalize("NFKC", value).split())
    return key if keep_case else key.casefold()


def value_key(value: str, keep_case: bool = False) -> str:
    """The `spelling_key` of a value, in which 12.0 is also 12."""
    key = spelling_key(value, keep_case)
    whole = _WHOLE_NUMBER.fullmatch(key)
    return whole[1] if whole else key


def distinct_values(counts: Counter[str], keep_case: bool) -> list[list[str]]:
    """The values of a column, each as a list of its spellings with the commonest first.

    12 and 12.0 are one value only if all are whole numbers, as pandas writes those with and
    without gaps. Beside 12.1 or 12.00 they are codes, and differ.
    """
    are_whole = all(_PLAIN_WHOLE_NUMBER.fullmatch(value) for value in counts if value)
    key = value_key if are_whole else spelling_key
    spellings: dict[str, list[str]] = defaultdict(list)
    for value, _ in counts.most_common():
        spellings[key(value, keep_case)].append(value)
    return list(spellings.values())


def natural_order(value: str) -> tuple[int, float, str, str]:
    """A key that sorts numbers by size, before any words."""
    try:
        number = float(value)
    except ValueError:
        number = float("nan")
    return (0, number, value, "") if number == number else (1, 0, value.casefold(), value)
