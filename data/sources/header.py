"""Finding the header of a table, or that it has none, among its first rows."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from oarlock.data.cells.dates import looks_like_date
from oarlock.data.cells.names import column_key, value_key
from oarlock.data.cells.numbers import NO_NUMBER, looks_like_number
from oarlock.data.hints import Hints
from oarlock.data.notes import Notes
from oarlock.errors import DataError, listed

Row = Sequence[str]
_UNIT = re.compile(r"[(\[].*[)\]]|[%$€£]|°.|[kcm]?[gm]|m?s")
_MOST_ABOVE = 50  # rows above a header


class Layout(NamedTuple):
    names: list[str]
    skipped: int  # the rows above the header or, without one, above the data
    has_header: bool
    has_units: bool = False  # a second row of words, below the header


def numbered(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]


def known_names(row: Row, hints: Hints) -> int:
    """How many of the cells name a column that is known."""
    known = hints.column_names or [*hints.inputs, *hints.targets]
    keys = {column_key(name) for name in known if not name.lstrip("-").isdigit()}
    return len(keys & set(map(column_key, row)))


def _filled(row: Row) -> int:
    return len({cell for cell in row if cell})


def _is_value(cell: str) -> bool:
    return looks_like_number(cell) or looks_like_date(cell)


def _width(rows: Sequence[Row], least: int) -> int:
    """That of most rows, less the empty columns at the end. Ties go to the later rows."""
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    while width > max(least, 1) and not any(
        row[width - 1 : width] != [""] for row in rows if len(row) >= width
    ):
        width -= 1
    return width


def _missing(hints: Hints) -> set[str]:
    return {"", *NO_NUMBER, *(value.casefold() for value in hints.missing_values)}


def _columns(rows: Sequence[Row], width: int, hints: Hints) -> list[list[str]]:
    """Without the cells that are missing."""
    whole, missing = [row for row in rows if len(row) >= width], _missing(hints)
    return [[row[i] for row in whole if row[i].casefold() not in missing] for i in range(width)]


def _typed(columns: Sequence[Row]) -> list[int]:
    """The columns of numbers or dates."""
    return [i for i, own in enumerate(columns) if 2 * sum(map(_is_value, own[:60])) > len(own[:60])]


def _headed(rows: Sequence[Row], at: int, width: int, hints: Hints) -> Layout:
    cells, below = list(rows[at][:width]), rows[at + 1 :]
    # R leaves out the name of its row names. In a row or two, a stray separator is likelier.
    if len(cells) < width and len({row[0] for row in below}) == len(below) >= 3:
        cells.insert(0, "")
    names = [" ".join(cell.split()) or str(number) for number, cell in enumerate(cells, 1)]
    typed, missing = _typed(_columns(below[1:], len(names), hints)), _missing(hints)
    second = [below[0][i] for i in typed if i < len(below[0])]
    words = [cell for cell in second if cell.casefold() not in missing]
    return Layout(names, at, True, len(set(words)) > 1 and not any(map(_is_value, words)))


def find_layout(rows: Sequence[Row], hints: Hints, name: str, notes: Notes) -> Layout:
    """The rows are stripped, and none is blank."""
    if not rows:
        raise DataError(f"{name}: the file is empty.")
    matches = [known_names(row, hints) for row in rows[:_MOST_ABOVE]]
    best = matches.index(max(matches))
    is_rare = sum(map(bool, matches)) == 1  # a value that is spelled like a name would recur
    if hints.header is not False and matches[best] >= (1 if is_rare else 2):
        width = max(_width(rows[best:], 0), max(i for i, cell in enumerate(rows[best], 1) if cell))
        return _headed(rows, best, min(width, len(rows[best]) + 1), hints)
    if hints.column_names:
        return _as_in_training(rows, hints, name, notes)
    width = _width(rows, 0)
    titles = (
        i
        for i, row in enumerate(rows)
        if len(row) >= width - (width > 2) and sum(map(bool, row)) > (width > 1)
    )
    first = 0 if hints.skip_rows else next(titles, 0)
    header = (
        first
        if hints.header
        else None
        if hints.header is False
        else _header_row(rows, first, width, hints)
    )
    if header is None:
        return Layout(numbered(width), first, False)
    return _headed(rows, header, width, hints)


def _is_an_axis(row: Row) -> bool:
    """Whether its numbers run like years or wavelengths, which can be the names of columns."""
    values = [float(cell) for cell in row if re.fullmatch(r"\d+(\.\d+)?", cell)]
    steps = {after - before for before, after in itertools.pairwise(values)}
    is_even = len(values) >= 3 and len(steps) == 1 and min(steps) > 0
    return is_even or (len(values) >= 8 and (min(steps) > 0 or max(steps) < 0))


def _header_row(rows: Sequence[Row], first: int, width: int, hints: Hints) -> int | None:
    top, missing = rows[first], _missing(hints)
    columns = _columns(rows[first + 1 :], width, hints)
    typed = _typed(columns)

    def words(row: Row) -> int:
        """Where values belong."""
        if len(row) < width:
            return width
        return sum(row[i].casefold() not in missing and not _is_value(row[i]) for i in typed)

    repetitive = [
        i for i, own in enumerate(columns) if i not in typed and 2 * len(set(own)) <= len(own)
    ]
    recurs = len(top) >= width and any(top[i] in columns[i] for i in repetitive)
    if not typed:
        return None if recurs else first
    if _is_an_axis(top) and not any(map(_is_an_axis, rows[first + 1 : first + 6])):
        return first
    filled = sum(i >= len(top) or top[i].casefold() not in missing for i in typed)
    if not words(top) or (2 * words(top) < filled + recurs and (recurs or not repetitive)):
        return None  # a row of data, perhaps with a bad cell
    data = (i for i in range(first + 1, len(rows)) if not words(rows[i]))
    start = next((i for i in data if _filled(rows[i]) > width // 2), first + 1)
    return max(
        range(first, min(start, first + _MOST_ABOVE)),
        key=lambda i: (_filled([c for c in rows[i] if not _UNIT.fullmatch(c)]), i),
    )


def _as_in_training(rows: Sequence[Row], hints: Hints, name: str, notes: Notes) -> Layout:
    """With none of the known names, it has the training file's columns, or all but the target."""
    known = list(hints.column_names)
    choices = known, [each for each in known if each not in hints.targets]
    names = next((c for c in choices if _width(rows, len(c)) == len(c)), None)
    had_header = known != numbered(len(known))
    wanted = f"it has none of the columns {listed(map(repr, hints.inputs))}"
    if names is None:
        found = f"its rows have {_width(rows, 0)} cells, and the training file's had {len(known)}"
        raise DataError(f"{name}: {f'{wanted}. Add a header' if had_header else found}.")
    first = next(i for i, row in enumerate(rows) if len(row) >= len(names))
    numeric = [cell for cell, own in zip(rows[first], names, strict=False) if own in hints.numeric]
    is_header = bool(numeric) and not any(
        cell.casefold() in _missing(hints) or looks_like_number(cell) for cell in numeric
    )
    classes = set(map(value_key, hints.classes))
    labels = [
        value_key(row[position]) in classes
        for position in [i for i, own in enumerate(names) if own in hints.targets][:1]
        for row in rows[first : first + 2]
        if position < len(row)
    ]
    is_header |= not numeric and labels == [False, True]
    is_header = is_header if hints.header is None else hints.header
    if had_header and hints.header is not False and (is_header or not numeric):
        raise DataError(f"{name}: {wanted}. Name them in its header, or give --no-header.")
    if had_header:
        notes.add(
            "header", f"{name}: it has no header, so its columns are taken to be {listed(names)}."
        )
    return Layout(names, first, is_header)
