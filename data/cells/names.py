"""When two spellings are the same name."""

from __future__ import annotations

import re
import unicodedata

USUALLY_MISSING = ("NA", "N/A", "NaN", "null", "?", "#N/A")
_WHOLE_NUMBER = re.compile(r"\+?(-?(?:0|[1-9]\d*))(?:[.,]0{1,2})?")


def column_key(name: str) -> str:
    """Letter case, and what stands between the words, make no difference."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def value_key(value: str, keep_case: bool = False) -> str:
    """Letter case and spacing make no difference, and 12.0 is 12."""
    key = " ".join(unicodedata.normalize("NFKC", value).split())
    if whole := _WHOLE_NUMBER.fullmatch(key):
        return whole[1]
    return key if keep_case else key.casefold()


def natural_order(value: str) -> tuple[int, float, str]:
    """A key that sorts numbers by size, before any words."""
    try:
        number = float(value)
    except ValueError:
        number = float("nan")
    return (0, number, value) if number == number else (1, 0, value.casefold())
