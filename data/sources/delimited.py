"""CSV, TSV and their relatives."""

from __future__ import annotations

import csv
import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from oarlock.data.cells.numbers import looks_like_number
from oarlock.data.hints import Hints
from oarlock.data.notes import Notes
from oarlock.data.sources.header import body, find_layout, known_names
from oarlock.data.sources.lines import Lines
from oarlock.data.table import Table, in_parts
from oarlock.errors import DataError

_SEPARATORS = "\t;|,"  # ties go to the earlier: a comma is the likeliest to be within a cell
_NONE = "\x1f"  # for a table of one column
_WORDS = {"tab": "\t", "\\t": "\t", "space": " "}
_LONGEST_CELL = 1 << 26


def _reader(lines: Iterable[str], separator: str, quotes: bool, strict: bool = False) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    return csv.reader(
        lines, delimiter=separator, skipinitialspace=True, quoting=quoting, strict=strict
    )


def _head_rows(head: list[str], separator: str, quotes: bool = True) -> list[list[str]]:
    rows = ([cell.strip() for cell in row] for row in _reader(head, separator, quotes))
    return [row for row in rows if any(row)]


def _agreement(rows: list[list[str]]) -> float:
    """The share of the rows that have the commonest width, if that is more than one."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values(), default=0) / max(len(rows), 1)


def find_separator(head: list[str], hints: Hints) -> str | None:
    """None if the lines do not look like a table."""
    tried = {separator: _head_rows(head, separator) for separator in _NONE + _SEPARATORS + " "}
    named = {
        s: max((known_names(row, hints) for row in rows[:50]), default=0)
        for s, rows in tried.items()
    }
    cells = [cell for row in tried[" "] for cell in row]
    if (
        2 * sum(map(looks_like_number, cells[:500])) < len(cells[:500])
        and _agreement(tried[" "]) < 1
    ):
        del tried[" "]  # words, not columns
    if named[_NONE]:
        return _NONE
    best = max(tried, key=lambda s: (named[s], _agreement(tried[s]) - (s == " ") / 2))
    return best if _agreement(tried[best]) >= 0.5 else None


def _is_strictly_quoted(head: list[str], separator: str) -> bool:
    try:
        list(_reader(head, separator, quotes=True, strict=True))
    except csv.Error as error:
        return "end of data" in str(error)  # the head may stop within a cell
    return True


def read_delimited(lines: Lines, hints: Hints, notes: Notes) -> Table:
    separator = _WORDS.get(hints.separator, hints.separator)
    if len(separator) > 1 or separator in ("\n", "\r", '"'):
        raise DataError(f"the separator is {separator!r}. Give one character, tab or space.")
    if lines.head and (told := re.fullmatch(r'"?sep=(.)"?\s*', lines.head[0])):  # for Excel
        separator = told[1]
        lines.skip(1)
    separator = separator or find_separator(lines.head, hints) or _NONE
    strict = _is_strictly_quoted(lines.head, separator)
    # Many TSV files know no quoting, and a quote in them is only a character.
    quotes = (strict or separator != "\t") if hints.quotes is None else hints.quotes
    layout = find_layout(_head_rows(lines.head, separator, quotes), hints, lines.name, notes)
    if (
        separator == ","
        and hints.decimal == ","
        and not any('"' in line for line in lines.head[1:])
    ):
        hints = dataclasses.replace(hints, decimal=".")  # decimal commas would be in quotes
    rows = body(_rows(lines, separator, quotes, strict), layout, lines.name, hints, notes)
    return Table(
        lines.name,
        layout.names,
        in_parts(rows, lines.is_waiting if lines.is_stream else None),
        hints,
        notes,
    )


def _rows(
    lines: Lines, separator: str, quotes: bool, strict: bool
) -> Iterator[tuple[list[str], int]]:
    line = lines.count + 1
    try:
        for row in _reader(lines, separator, quotes, strict):
            if not strict and lines.count > line:
                raise csv.Error
            yield row, line
            line = lines.count + 1
    except csv.Error:
        raise DataError(
            f"{lines.name}:{line}: a quote here is not closed where its cell ends. Double the "
            "quotes within a cell; or if quotes mean nothing in this file, give --no-quotes."
        ) from None
