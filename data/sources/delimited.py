"""CSV, TSV and their relatives."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from oarlock.data.cells.numbers import looks_like_number
from oarlock.data.hints import Hints
from oarlock.data.notes import Notes
from oarlock.data.sources.body import body
from oarlock.data.sources.header import find_layout, known_names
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
    if hints.is_text or (
        2 * sum(map(looks_like_number, cells[:500])) < len(cells[:500])
        and _agreement(tried[" "]) < 1
    ):
        del tried[" "]  # words, not columns
    if named[_NONE]:
        return _NONE
    best = max(tried, key=lambda s: (named[s], _agreement(tried[s]) - (s == " ") / 2))
    return best if _agreement(tried[best]) >= 0.5 else None


def is_table_of_texts(head: list[str], hints: Hints, is_named_so: bool) -> bool:
    """For a model that reads one text. Otherwise each line is a text, commas and all."""
    rows = _head_rows(head, find_separator(head, hints) or _NONE)
    if any(known_names(row, hints) for row in rows[: 5 if is_named_so else 1]):
        return True
    if any(len(row) > 1 and {row[0], row[-1]} & set(hints.classes) for row in rows[:2]):
        return True
    widths, is_quoted = set(map(len, rows)), any(line.startswith('"') for line in head)
    is_even = len(widths) == 1 and (is_quoted or (len(rows) >= 5 and widths != {1}))
    return is_named_so and (len(hints.column_names) > 2 or is_even)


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
    rows = body(_rows(lines, separator, quotes, strict, notes), layout, lines.name, hints, notes)
    parts = in_parts(rows, lines.is_waiting if lines.is_stream else None)
    return Table(lines.name, layout.names, parts, hints, notes, points_are_decimal=separator == ",")


def _rows(
    lines: Lines, separator: str, quotes: bool, strict: bool, notes: Notes
) -> Iterator[tuple[list[str], int]]:
    line = lines.count + 1
    try:
        for row in _reader(lines, separator, quotes, strict):
            if lines.count > line:
                if not strict:
                    raise csv.Error
                if separator == "\t" and any("\t" in cell for cell in row):
                    notes.add(
                        "joined",
                        f"{lines.name}:{line}: quotes join this line and those up to {lines.count} "
                        "in one row. If quotes mean nothing in this file, give --no-quotes.",
                    )
            yield row, line
            line = lines.count + 1
    except csv.Error:
        raise DataError(
            f"{lines.name}:{line}: a quote here is not closed where its cell ends. Double the "
            "quotes within a cell; or if quotes mean nothing in this file, give --no-quotes."
        ) from None
