"""CSV, TSV and their relatives."""

from __future__ import annotations

import contextlib
import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from oarlock.data.lines import Lines
from oarlock.data.read_options import ReadOptions
from oarlock.data.sniff.body import body
from oarlock.data.sniff.header import find_layout, known_names, name_matches
from oarlock.data.sniff.numbers import looks_like_number
from oarlock.data.sniff.parser import TextFileParser
from oarlock.data.sniff.quoting import (
    LONGEST_CELL,
    Quoting,
    RowShape,
    find_quoting,
    split_rows,
    with_late_backslashes,
)
from oarlock.data.sources.chunking import in_parts
from oarlock.data.sources.path_lists import is_path_list, split_paths
from oarlock.data.table import Table, Warnings
from oarlock.errors import DataError

_SEPARATORS = "\x01\t;|,"  # ties go to the earlier: a comma is the likeliest within a cell
_NONE = "\x1f"  # for a table of one column
_WORDS = {"tab": "\t", "\\t": "\t", "space": " "}
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)  # for Excel
_MOST_GUESSED_FROM = 1 << 19  # characters
_FEWEST_GUESSED_FROM = 20  # lines
_NO_QUOTES = "if quotes mean nothing in this file, give --no-quotes (in a config, data.quotes)."

Rows = Iterator[tuple[list[str], int]]  # each with its line


def _shortened(head: list[str]) -> list[str]:
    """Fewer lines, if they are very long."""
    sizes = itertools.accumulate(map(len, head))
    return head[: max(sum(size <= _MOST_GUESSED_FROM for size in sizes), _FEWEST_GUESSED_FROM)]


def _head_rows(head: list[str], separator: str, options: ReadOptions) -> list[list[str]]:
    quoting = find_quoting(head, separator, options.quotes)._replace(is_strict=False)
    rows = []
    with contextlib.suppress(csv.Error):  # a cell that is too long is reported when it is read
        for row in split_rows(head, separator, quoting):
            rows.append(list(map(str.strip, row)))
    rows = list(filter(any, rows))
    if len(rows) > 1 and rows[0][0] == "#" and len(rows[0]) == len(rows[1]) + 1:
        del rows[0][0]  # numpy.savetxt starts its header so
    return rows


def _agreement(rows: list[list[str]]) -> float:
    """The share of the rows that have the commonest width, if that is more than one."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values(), default=0) / max(len(rows), 1)


def find_separator(head: list[str], options: ReadOptions) -> str | None:
    """The separator of these lines, or None if they do not look like a table."""
    head = _shortened(head)
    present = [mark for mark in _SEPARATORS if any(mark in line for line in head)]
    tried = {
        separator: _head_rows(head, separator, options) for separator in (_NONE, *present, " ")
    }
    named = {s: max(name_matches(rows, options), default=0) for s, rows in tried.items()}
    cells = list(itertools.islice(itertools.chain.from_iterable(tried[" "]), 500))
    is_from_r = "".join(head[:1]).startswith('"')  # its header has no cell for the row names
    is_even = _agreement(tried[" "][1:] if is_from_r else tried[" "]) == 1
    if options.is_text or not (is_even or 2 * sum(map(looks_like_number, cells)) >= len(cells)):
        del tried[" "]  # words, not columns
    if named[_NONE]:
        return _NONE
    best = max(tried, key=lambda s: (named[s], _agreement(tried[s]) - (s == " ") / 2))
    return best if _agreement(tried[best]) >= 0.5 else None


def is_table_of_texts(head: list[str], options: ReadOptions, is_named_so: bool) -> bool:
    """Whether a file for a model of one text is a table, and not a text on each line."""
    rows = _head_rows(head, find_separator(head, options) or _NONE, options)
    if any(known_names(row, options) for row in rows[: 5 if is_named_so else 1]):
        return True
    if any(len(row) > 1 and {row[0], row[-1]} & set(options.classes) for row in rows[:2]):
        return True
    widths = set(map(len, rows))
    is_quoted = any(line.startswith('"') for line in head)
    is_even = len(widths) == 1 and (is_quoted or (len(rows) >= 5 and widths != {1}))
    return is_named_so and (options.needs_header or len(options.column_names) > 2 or is_even)


def read_delimited(lines: Lines, options: ReadOptions, warnings: Warnings) -> Table:
    """The table of a CSV file or the like."""
    separator = _WORDS.get(options.separator, options.separator)
    if len(separator) > 1 or separator in ("\n", "\r", '"'):
        raise DataError(f"the separator is {separator!r}. Give one character, tab or space.")
    if lines.head and (own := _SEPARATOR_LINE.fullmatch(lines.head[0])):
        separator = separator or own[1]
        lines.skip(1)
    head = _shortened(lines.head)
    separator = separator or find_separator(head, options) or _NONE
    may_be_list = separator == " " or (separator == _NONE and not options.is_text)
    if may_be_list and is_path_list(head, Path(lines.name).parent):
        first = list(filter(None, map(split_paths, head)))
        rows: Rows = ((split_paths(line), lines.count) for line in lines)
    else:
        first = _head_rows(head, separator, options)
        rows = _rows(lines, separator, options.quotes, RowShape(first, separator), warnings)
    if not first:
        next((row for row, _ in rows if any(row)), None)  # raises what kept it from being read
    layout = find_layout(first, options, lines.name, warnings)
    parts = in_parts(
        body(rows, layout, lines.name, options, warnings),
        lines.is_waiting if lines.is_stream else None,
    )
    return Table(
        lines.name,
        layout.names,
        parts,
        options,
        warnings,
        parser_type=TextFileParser,
        separator=separator,
        nameless=layout.nameless,
    )


def _rows(
    lines: Lines, separator: str, quotes: bool | None, shape: RowShape, warnings: Warnings
) -> Rows:
    """The rows of a file. What quotes mean is decided at the first of them, however late."""
    line = lines.count + 1
    try:
        if not any('"' in each for each in lines.head):
            for row in split_rows(lines.before('"'), separator, Quoting(False, True)):
                yield row, line
                line += 1
        quoting = find_quoting(lines.coming(), separator, quotes)
        may_turn = quoting.is_on and not quoting.has_backslashes
        rest = with_late_backslashes(lines, separator) if may_turn else lines
        for row in split_rows(rest, separator, quoting):
            if lines.count > line and not quoting.is_strict:
                raise csv.Error
            if lines.count > line and not quotes:
                joined = f"{lines.name}:{line}: a quote here and one on line {lines.count} join"
                fix = f"If they are one cell, give --quotes; {_NO_QUOTES}"
                if shape.has_swallowed(row):
                    raise DataError(f"{joined} lines that look like rows. {fix}")
                if shape.width == 1:  # then nothing tells a row from a line of a cell
                    warnings.add("joined", f"{joined} their lines in one row. {fix}")
            yield row, line
            line = lines.count + 1
    except csv.Error as error:
        raise DataError(f"{lines.name}:{line}: {_fault(error, lines.count > line)}") from None


def _fault(error: csv.Error, has_several_lines: bool) -> str:
    if "field limit" not in str(error):
        return (
            "a quote here is not closed where its cell ends. Double the quotes within a cell; "
            f"or {_NO_QUOTES}"
        )
    too_long = f"a cell here is longer than the limit, {LONGEST_CELL:,} characters. Shorten it"
    if has_several_lines:
        return f"{too_long}, or close the quote that opens it; or {_NO_QUOTES}"
    return f"{too_long}."
