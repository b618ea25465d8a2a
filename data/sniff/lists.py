"""Lists within a cell, as Python, NumPy, JSON, Spark, R and Postgres write them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from oarlock.data.cells import CellError
from oarlock.data.sniff.numbers import looks_like_number

_CLOSING = {"[": "]", "(": ")", "{": "}"}
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# NumPy 2 writes np.float64(0.5) for 0.5, and the others put the name of a type before a list.
_SCALAR = re.compile(rf"\bnp\.\w+\(({_QUOTED}|[^()]*)\)")
_CALL = re.compile(r"(?:array|tensor|list)\((?=\[)|(?:c|set|WrappedArray)(?=\()")
_ARGUMENTS = re.compile(r"(?:,\s*\w+=(?:\([^()]*\)|[^(),]+))*\)")
_ITEM = re.compile(rf"({_QUOTED})|([\[\](){{}}])|(,)|([^\[\](){{}},'\"\s][^\[\](){{}},]*)|(\S)")
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\x[0-9a-fA-F]{2}|\\U000[0-9a-fA-F]{5}|\\.")
_IN_TOKENS = re.compile(r""".\s(?!\s*["']\S)(.*\s)?.""", re.DOTALL)  # a text such as "( a , b )"
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"}
_NO_VALUE = ("None", "nan", "NaN", "null", "NULL", "NA")
_ABBREVIATED = (
    "is cut short: NumPy wrote ... in place of its middle. Save it again, after .tolist()."
)


def _unescaped(found: re.Match[str]) -> str:
    kind = found[0][1]
    digits = found[0][2:]
    if not digits:
        return _ESCAPED.get(kind, kind)
    if kind == "u":  # JSON writes a rare character as a pair of these
        return str(json.loads(f'"{found[0]}"'))
    return chr(int(digits, 16))


def _bare_items(text: str, bracket: str) -> list[str]:
    """The items that stand between two commas without quotes. Raises ValueError."""
    words = text.split()
    if "..." in words and bracket == "[":
        raise CellError(_ABBREVIATED)
    if all(word in _NO_VALUE or looks_like_number(word) for word in words):
        return ["" if word in _NO_VALUE else word for word in words]
    if bracket == "(":
        raise ValueError(text)  # a remark in a text
    return [text.strip()]


def _items(found: Iterator[re.Match[str]], bracket: str) -> list[Any]:
    """The items up to the bracket that closes this one. Raises ValueError."""
    items: list[Any] = []
    for quoted, mark, _, bare, stray in (each.groups() for each in found):
        if mark == _CLOSING[bracket]:
            return items
        if mark in _CLOSING:
            items.append(_items(found, mark))
        elif mark or stray:
            break
        elif quoted:
            items.append(_ESCAPE.sub(_unescaped, quoted[1:-1]))
        elif bare:
            items += _bare_items(bare, bracket)
    raise ValueError("unclosed")


def without_types(text: str) -> str:
    """`[1, 2]` for `array([1, 2], dtype=int8)` or `[np.int64(1), np.int64(2)]`."""
    if "np." in text:
        text = _SCALAR.sub(r"\1", text)
    if call := _CALL.match(text):
        text = text[call.end() :]
        end = text.rfind("]") + 1
        if call[0].endswith("(") and _ARGUMENTS.fullmatch(text, end):
            return text[:end]
    return text


def written_list(cell: str) -> list[Any] | None:
    """The list that a cell spells, of texts or of further lists. None if it spells none.

    Raises CellError for a list that NumPy cut short.
    """
    if cell[-1:] not in _CLOSING.values():
        return None
    text = without_types(cell)
    if text[:1] not in _CLOSING or _IN_TOKENS.fullmatch(text):
        return None
    found = _ITEM.finditer(text, 1)
    try:
        items = _items(found, text[0])
    except CellError:
        raise
    except (ValueError, RecursionError):
        return None
    return None if next(found, None) else items


def series_items(cell: str, has_decimal_comma: bool) -> list[Any]:
    """The texts of a series' steps; or, for a list of lists, a list of them for each step."""
    text = without_types(cell)
    if "..." in text:
        raise CellError(_ABBREVIATED)
    if text[:1] in _CLOSING and text[-1:] == _CLOSING[text[0]]:
        text = text[1:-1].strip()
    if "array(" in text or "tensor(" in text:
        text = re.sub(r"(?:array|tensor)\((\[[^\[\]]*\]|[^\[\](),]*)[^()]*\)", r"\1", text)
    if text[:1] not in _CLOSING:
        return _steps(text, has_decimal_comma)
    between, *rest = re.split(r"[\[({]([^\[\](){}]*)[\])}]", text)
    if "".join([between, *rest[1::2]]).strip(",; \n"):
        raise CellError("is not a list of numbers, nor a list of such lists.")
    return [_steps(step.strip(), has_decimal_comma) for step in rest[::2]]


def _steps(text: str, has_decimal_comma: bool) -> list[str]:
    """The steps of a series. It has one separator, so the commas of `1,5 2,5` are not it."""
    if ";" in text:
        steps = text.removesuffix(";").split(";")
    elif "," not in text:
        return text.split()
    elif re.search(r",\s", text):
        steps = re.split(r",\s" if has_decimal_comma else ",", text.removesuffix(","))
    elif len(words := text.split()) > 1 or (
        has_decimal_comma and re.fullmatch(r"[^,.]+,\d+", text)
    ):
        return words
    else:
        steps = text.removesuffix(",").split(",")
    return list(map(str.strip, steps))
