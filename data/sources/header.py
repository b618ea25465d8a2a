"""Finding the header of a table, or that it has none, among its first rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from oarlock.data.cells.dates import looks_like_date
from oarlock.data.cells.names import column_key
from oarlock.data.cells.numbers import NO_NUMBER, looks_like_number
from oarlock.data.hints import Hints
from oarlock.data.notes import Notes
from oarlock.errors import DataError, listed

Row = Sequence[str]
_MOST_ABOVE = 50  # rows above a header


class Layout(NamedTuple):
    names: list[str]
    skipped: int  # the rows above the header or, without one, above the data
    has_header: bool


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


def _named(row: Row, width: int) -> list[str]:
    cells = [""] * (width - len(row)) + list(row[:width])  # R leaves out the name of the row names
    return [" ".join(cell.split()) or str(number) for number, cell in enumerate(cells, 1)]


def find_layout(rows: Sequence[Row], hints: Hints, name: str, notes: Notes) -> Layout:
    """The rows are stripped, and none is blank."""
    if not rows:
        raise DataError(f"{name}: the file is empty.")
    matches = [known_names(row, hints) for row in rows[:_MOST_ABOVE]]
    best = matches.index(max(matches))
    is_rare = sum(map(bool, matches)) == 1  # a value that is spelled like a name would recur
    if hints.header is not False and matches[best] >= (1 if is_rare else 2):
        width = max(_width(rows[best:], 0), max(i for i, cell in enumerate(rows[best], 1) if cell))
        return Layout(_named(rows[best], min(width, len(rows[best]) + 1)), best, True)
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
    return Layout(_named(rows[header], width), header, True)


def _header_row(rows: Sequence[Row], first: int, width: int, hints: Hints) -> int | None:
    missing = {"", *NO_NUMBER, *(value.casefold() for value in hints.missing_values)}
    whole = [row for row in rows[first:] if len(row) >= width]
    columns = [
        [row[i] for row in whole[1:] if row[i].casefold() not in missing] for i in range(width)
    ]
    typed = [
        i
        for i, cells in enumerate(columns)
        if 2 * sum(map(_is_value, cells[:60])) > len(cells[:60])
    ]

    def is_data(row: Row) -> bool:
        return len(row) >= width and all(
            row[i].casefold() in missing or _is_value(row[i]) for i in typed
        )

    if typed and not is_data(rows[first]):
        start = next(
            (
                i
                for i in range(first, len(rows))
                if is_data(rows[i]) and _filled(rows[i]) > width // 2
            ),
            first + 1,
        )
        return (
            max(range(first, min(start, first + _MOST_ABOVE)), key=lambda i: (_filled(rows[i]), i))
            if start > first
            else first
        )
    if width > 2 and list(rows[first][:width]) == [str(number) for number in range(width)]:
        return first  # as pandas names columns that have no names
    if typed:
        return None
    repetitive = [i for i, cells in enumerate(columns) if 2 * len(set(cells)) <= len(cells)]
    return None if any(whole[0][i] in columns[i] for i in repetitive) else first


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
    missing = {"", *NO_NUMBER, *(value.casefold() for value in hints.missing_values)}
    is_header = bool(numeric) and not any(
        c.casefold() in missing or looks_like_number(c) for c in numeric
    )
    is_header = is_header if hints.header is None else hints.header
    if had_header and hints.header is not False and (is_header or not numeric):
        raise DataError(f"{name}: {wanted}. Name them in its header, or give --no-header.")
    if had_header:
        notes.add(
            "header", f"{name}: it has no header, so its columns are taken to be {listed(names)}."
        )
    return Layout(names, first, is_header)


def body(
    rows: Iterable[tuple[list[str], int]], layout: Layout, name: str, hints: Hints, notes: Notes
) -> Iterator[tuple[list[str], int]]:
    """The rows of data, each with its line, all as wide as the header."""
    width, above = len(layout.names), layout.skipped + layout.has_header
    for row, line in rows:
        if not (row and row[0].strip()) and not "".join(row).strip():
            if hints.is_unlabelled and width == 1 and not above:
                yield [""], line
        elif above:
            above -= 1
            if above >= layout.has_header and not row[0].startswith("```"):
                start = " ".join(row).strip()[:40]
                notes.add(
                    "title", f"{name}:{line}: {start!r} stands above the table, and is skipped."
                )
        elif len(row) == width:
            yield row, line
        elif len(row) > width and not "".join(row[width:]).strip():
            yield row[:width], line
        elif row != ["```"]:
            raise DataError(
                f"{name}:{line}: this row has {len(row)} cells, and the table has {width} columns. "
                "Put quotes around a cell that holds the separator, or name that with --separator."
            )
