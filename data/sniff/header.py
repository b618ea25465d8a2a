"""Finding the header of a table, or that it has none, among its first rows."""

from __future__ import annotations

import itertools
import operator
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from oarlock.data.column_index import numbered
from oarlock.data.read_options import ReadOptions
from oarlock.data.sniff.dates import looks_like_date
from oarlock.data.sniff.numbers import NO_NUMBER, looks_like_number
from oarlock.data.spelling import column_key, value_key
from oarlock.data.table import Warnings
from oarlock.errors import DataError, listed

Row = Sequence[str]
_UNIT = re.compile(r"[(\[].*[)\]]|[%$€£]|°.|[kcm]?[gm]|m?s")
_MOST_ABOVE = 50  # rows above a header
_LONGEST_NAME = 4  # words, where nothing else tells a header from data


class Layout(NamedTuple):
    """The names of a table's columns, and where its data starts."""

    names: list[str]
    skipped: int  # the rows above the header or, without one, above the data
    has_header: bool
    has_units: bool = False  # a second row of words, below the header
    nameless: Sequence[str] = ()  # the columns whose header cell is empty
    header_rows: int = 1


def known_names(row: Row, options: ReadOptions) -> int:
    """How many of the cells name a column that is known."""
    if not options.known_keys:
        return 0
    return len(options.known_keys.intersection(map(column_key, set(row))))


def name_matches(rows: Sequence[Row], options: ReadOptions) -> list[int]:
    """`known_names` of the first rows, as far as one that is surely the header."""
    matches = []
    for row in rows[:_MOST_ABOVE]:
        matches.append(known_names(row, options))
        if matches[-1] > max(2, len(options.known_keys) / 2):
            break
    return matches


def _filled(row: Row) -> int:
    return len({cell for cell in row if cell})


def _is_value(cell: str) -> bool:
    return looks_like_number(cell) or looks_like_date(cell)


def _width(rows: Sequence[Row], least: int) -> int:
    """The width of most rows, less the empty columns at the end. Ties go to the later rows."""
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    while width > max(least, 1) and not any(
        row[width - 1 : width] != [""] for row in rows if len(row) >= width
    ):
        width -= 1
    return width


def _missing(options: ReadOptions) -> set[str]:
    return {"", *NO_NUMBER, *(value.casefold() for value in options.missing_values)}


def _columns(rows: Sequence[Row], width: int, options: ReadOptions) -> list[list[str]]:
    """The cells of each column, without those that are missing."""
    whole = [row for row in rows if len(row) >= width]
    missing = _missing(options)
    return [[row[i] for row in whole if row[i].casefold() not in missing] for i in range(width)]


def _typed(columns: Sequence[Row]) -> list[int]:
    """The columns of numbers or dates."""
    return [i for i, own in enumerate(columns) if 2 * sum(map(_is_value, own[:60])) > len(own[:60])]


def _named(cells: Row) -> tuple[list[str], list[str]]:
    """The names in a header, and those that stand in for its empty cells."""
    names = [" ".join(cell.split()) for cell in cells]
    taken = set(names)
    nameless = []
    for position, name in enumerate(names):
        if not name:
            number = str(position + 1)
            names[position] = f"Unnamed: {position}" if number in taken else number
            nameless.append(names[position])
    return names, nameless


def _recurs(row: Row, columns: Sequence[Row], typed: Collection[int]) -> bool:
    """Whether it has a value of one of the columns that have only a few."""
    return any(row[i] in columns[i] for i in _repetitive(columns, typed) if i < len(row))


def _repetitive(columns: Sequence[Row], typed: Collection[int]) -> list[int]:
    others = sorted(set(range(len(columns))).difference(typed))
    return [i for i in others if 2 * len(set(columns[i])) <= len(columns[i])]


def _is_units(row: Row, below: Sequence[Row], width: int, options: ReadOptions) -> bool:
    """Whether it has different words where the rows below have values, and nothing like theirs."""
    missing = _missing(options)
    words = {
        i for i, cell in enumerate(row) if cell.casefold() not in missing and not _is_value(cell)
    }
    if not words:
        return False
    columns = _columns(below, width, options)
    typed = _typed(columns)
    cells = {i: row[i] for i in typed if i < len(row) and row[i].casefold() not in missing}
    are_units = bool(cells) and all(_UNIT.fullmatch(row[i]) for i in words)
    is_worded = words >= cells.keys() and (are_units or len(set(cells.values())) > 1)
    return is_worded and not _recurs(row, columns, typed)


def _headed(rows: Sequence[Row], at: int, width: int, options: ReadOptions) -> Layout:
    cells = list(rows[at][:width])
    below = rows[at + 1 :]
    # R leaves out the name of its row names. In a row or two, a stray separator is likelier.
    if len(cells) < width and len({row[0] for row in below}) == len(below) >= 3:
        cells.insert(0, "")
    names, nameless = _named(cells)
    has_units = bool(below) and _is_units(below[0], below[1:], len(names), options)
    return Layout(names, at, True, has_units, nameless)


def _two_level_header(rows: Sequence[Row], options: ReadOptions) -> Layout | None:
    """pandas' header for columns such as (price, mean). A third row may name the index."""
    if len(rows) < 3 or not len(rows[0]) == len(rows[1]) == len(rows[2]):
        return None
    outer, inner, third = rows[:3]
    lower = list(filter(None, inner))
    if not all(outer[-2:]) or any(map(_is_value, lower)):
        return None
    if _filled(outer) == sum(map(bool, outer)) and (outer[0] or inner[0]):
        return None  # a header, and below it units or data
    index = len(list(itertools.takewhile(bool, third)))
    has_index_names = 0 < index < len(third) and not any([*third[index:], *outer[:index]])
    if len(set(lower)) < len(lower):
        cells = [".".join(filter(None, pair)) for pair in zip(outer, inner, strict=True)]
        if has_index_names:
            cells[:index] = third[:index]
    elif has_index_names:
        cells = list(inner)
    else:
        return None
    names, nameless = _named(cells)
    height = 3 if has_index_names else 2
    typed = _typed(_columns(rows[height:], len(names), options))
    if len(set(names)) < len(names) or 2 * sum(bool(inner[i]) for i in typed) <= len(lower):
        return None
    return Layout(names, 0, True, False, nameless, height)


def _has_numeric_names(rows: Sequence[Row], options: ReadOptions) -> bool:
    """Whether the first row is the training file's header, for inputs named like 0 or 2019."""
    if not options.inputs or not all(map(str.isdigit, options.inputs)):
        return False
    if list(options.column_names) != numbered(len(options.column_names)):
        return set(options.inputs) <= set(rows[0]) <= {"", *options.column_names}
    # They may only have been numbered, for want of a header.
    is_same = bool(options.column_names) and list(rows[0]) == numbered(len(rows[0]))
    return is_same and len(rows) > 1 and _header_row(rows, 0, len(rows[0]), options) == 0


def find_layout(rows: Sequence[Row], options: ReadOptions, name: str, warnings: Warnings) -> Layout:
    """The layout that a table's first rows show. They are stripped, and none is blank."""
    if not rows:
        raise DataError(f"{name}: the file is empty.")
    if options.header is not False:
        if layout := _two_level_header(rows, options):
            return layout
        matches = name_matches(rows, options)
        best = matches.index(max(matches))
        is_rare = sum(map(bool, matches)) == 1  # a value that is spelled like a name would recur
        if matches[best] >= (1 if is_rare else 2) or _has_numeric_names(rows, options):
            last = max(i for i, cell in enumerate(rows[best], 1) if cell)
            width = max(_width(rows[best:], 0), last)
            return _headed(rows, best, min(width, len(rows[best]) + 1), options)
        if options.needs_header:
            raise DataError(
                f"{name}: its first row has {listed(map(repr, rows[0]))}, and the model reads "
                f"{listed(map(repr, options.inputs))}. Name your column with --set "
                "data.columns.0.column=NAME; or if that row is data, give --no-header."
            )
    if options.column_names:
        return _as_in_training(rows, options, name, warnings)
    width = _width(rows, 0)
    untitled = (i for i, row in enumerate(rows) if not _is_title(row, width))
    first = 0 if options.skip_rows else next(untitled, 0)
    if options.header is None:
        header = _header_row(rows, first, width, options)
    else:
        header = first if options.header else None
    if header is None:
        return Layout(numbered(width), first, False)
    return _headed(rows, header, width, options)


def _is_title(row: Row, width: int) -> bool:
    """Whether a row has too few cells for a header. R and pandas leave the first one out."""
    if len(row) >= width and all(looks_like_number(cell) for cell in row if cell):
        return False  # a row of data, with gaps
    if width <= 2:
        return len(row) < width or not row[width - 1]
    return len(row) < width - 1 or sum(map(bool, row)) < 2


def _is_an_axis(row: Row) -> bool:
    """Whether its numbers run like years or wavelengths, which can be the names of columns."""
    values = [float(cell) for cell in row if re.fullmatch(r"\d+(\.\d+)?", cell)]
    steps = {after - before for before, after in itertools.pairwise(values)}
    is_even = len(values) >= 3 and len(steps) == 1 and min(steps) > 0
    return is_even or (len(values) >= 8 and (min(steps) > 0 or max(steps) < 0))


def _is_pandas_default(top: Row, below: Sequence[Row]) -> bool:
    """Whether it names columns 0, 1, ..., after a nameless index or above fractions."""
    names = list(itertools.dropwhile(operator.not_, top))
    if names != [str(number) for number in range(len(names))]:
        return False
    return len(names) < len(top) or (len(below) > 2 and all("." in row[0] for row in below))


def _is_sentence(cell: str, column: Row) -> bool:
    """Whether it is too long for a name, or has several words that all recur below it."""
    words = cell.split()
    if len(words) > _LONGEST_NAME:
        return True
    return len(words) > 2 and set(words) <= {word for text in column for word in text.split()}


def _header_row(rows: Sequence[Row], first: int, width: int, options: ReadOptions) -> int | None:
    top = rows[first]
    below = rows[first + 1 :]
    missing = _missing(options)
    columns = _columns(below, width, options)
    typed = _typed(columns)

    def filled(row: Row) -> int:
        """How many cells it has where values belong."""
        return sum(i >= len(row) or row[i].casefold() not in missing for i in typed)

    def words(row: Row) -> int:
        """How many words it has where values belong."""
        if len(row) < width:
            return width
        return sum(row[i].casefold() not in missing and not _is_value(row[i]) for i in typed)

    recurs = len(top) >= width and _recurs(top, columns, typed)
    if not typed:
        is_like_rest = any(map(_is_sentence, top, columns)) and not _repetitive(columns, typed)
        return None if recurs or is_like_rest else first
    is_only_axis = _is_an_axis(top) and not any(map(_is_an_axis, below[:5]))
    if is_only_axis or _is_pandas_default(top, below):
        return first
    is_like_data = recurs or not _repetitive(columns, typed)
    if not words(top) or (2 * words(top) < filled(top) + recurs and is_like_data):
        return None  # a row of data, perhaps with a bad cell
    used = sum(map(bool, columns))
    # Only a title is followed by the header. A row of data with a bad cell does not displace one.
    index = 0 if top[0] else 1  # it has no name
    is_full = words(top) >= len(typed) - index and _filled(top) >= used - index
    may_be_title = not is_full or top[0].endswith(":")

    def is_data(at: int) -> bool:
        row = rows[at]
        if len(row) < width or _filled(row) <= used // 2:
            return False
        if may_be_title:
            return 2 * words(row) <= filled(row)
        if words(row) < max(filled(row), 2):
            return True
        return at == first + 1 and _recurs(row, [own[1:] for own in columns], typed)

    start = next(filter(is_data, range(first + 1, len(rows))), first + 1)
    return max(
        (i for i in range(first, min(start, first + _MOST_ABOVE)) if words(rows[i])),
        key=lambda i: (_filled([c for c in rows[i] if not _UNIT.fullmatch(c)]), i),
    )


def _as_in_training(
    rows: Sequence[Row], options: ReadOptions, name: str, warnings: Warnings
) -> Layout:
    """The layout of a file with no known name: the training columns, or all but the target."""
    known = list(options.column_names)
    choices = known, [each for each in known if each not in options.targets]
    names = next((c for c in choices if _width(rows, len(c)) == len(c)), None)
    had_header = known != numbered(len(known))
    wanted = f"it has none of the columns {listed(map(repr, options.inputs))}"
    if names is None:
        found = f"its rows have {_width(rows, 0)} cells, and the training file's had {len(known)}"
        raise DataError(f"{name}: {f'{wanted}. Add a header' if had_header else found}.")
    first = next(i for i, row in enumerate(rows) if len(row) >= len(names))
    missing = _missing(options)
    of_numbers = set(options.numeric)
    numeric = [cell for cell, own in zip(rows[first], names, strict=False) if own in of_numbers]
    is_header = bool(numeric) and not any(
        cell.casefold() in missing or looks_like_number(cell) for cell in numeric
    )
    classes = set(map(value_key, options.classes))
    labels = [
        value_key(row[position]) in classes
        for position in [i for i, own in enumerate(names) if own in options.targets][:1]
        for row in rows[first : first + 2]
        if position < len(row)
    ]
    is_header |= not numeric and labels == [False, True]
    is_header = is_header if options.header is None else options.header
    if had_header and options.header is not False and (is_header or not numeric):
        raise DataError(
            f"{name}: {wanted}. Name them in its header, or give --no-header (in a config, "
            "data.header)."
        )
    if had_header:
        warnings.add(
            "header", f"{name}: it has no header, so its columns are taken to be {listed(names)}."
        )
    return Layout(names, first, is_header)
