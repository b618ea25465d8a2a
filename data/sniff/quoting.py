"""Cutting lines into cells, and what the quotes in them mean."""

from __future__ import annotations

import csv
import functools
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from oarlock.data.lines import Lines
from oarlock.data.sniff.numbers import looks_like_number

LONGEST_CELL = 1 << 26  # characters
_ESCAPE = re.compile(r'\\([\\"])')
_FEWEST_UNTYPED = 4  # lines that look like rows, where no column has a type to go by


class Quoting(NamedTuple):
    """How a file uses quotes."""

    is_on: bool  # or else a quote is only a character
    is_strict: bool  # a closing quote always ends its cell
    has_backslashes: bool = False  # Spark writes \" for a quote within a cell


def split_rows(lines: Iterable[str], separator: str, quoting: Quoting) -> Any:
    """The cells of each row. Raises csv.Error."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    if quoting.has_backslashes:
        lines = map(_with_doubled_quotes, lines)
    return csv.reader(
        lines,
        delimiter=separator,
        skipinitialspace=True,
        quoting=csv.QUOTE_MINIMAL if quoting.is_on else csv.QUOTE_NONE,
        strict=quoting.is_strict,
    )


def _with_doubled_quotes(line: str) -> str:
    if '"' not in line:
        return line
    return _ESCAPE.sub(lambda found: '""' if found[1] == '"' else "\\", line)


def _strict_rows(
    lines: Sequence[str], separator: str, is_escaped: bool = False
) -> tuple[list[list[str]], str]:
    """The rows up to the first fault in their quotes, and that fault."""
    rows: list[list[str]] = []
    try:
        rows.extend(split_rows(lines, separator, Quoting(True, True, is_escaped)))
    except csv.Error as error:
        return rows, str(error)
    return rows, ""


def _rank(fault: str) -> int:
    """0 for no fault, 1 for lines that stop within a cell, as a file's head may, and else 2."""
    if not fault:
        return 0
    return 1 if "end of data" in fault else 2


def has_backslashes(lines: Sequence[str], separator: str) -> bool:
    """Whether the quotes of these lines are in order only if a backslash escapes them."""
    if not any('\\"' in line for line in lines):
        return False
    fault = _strict_rows(lines, separator)[1]
    return bool(fault) and _rank(_strict_rows(lines, separator, True)[1]) < _rank(fault)


def find_quoting(head: Sequence[str], separator: str, quotes: bool | None) -> Quoting:
    """How these lines use quotes. The first must be the start of a row."""
    if quotes is False or not any('"' in line for line in head):
        return Quoting(quotes is not False, True)
    if has_backslashes(head, separator):
        return Quoting(True, True, True)
    rows, fault = _strict_rows(head, separator)
    is_strict = _rank(fault) < 2
    if quotes or separator != "\t":
        return Quoting(True, is_strict)
    # Many TSV files know no quoting, and a quote in them is only a character.
    shape = RowShape([line[:-1].split(separator) for line in head], separator)
    read = sum(1 + "".join(row).count("\n") for row in rows)
    is_stray = any(map(shape.has_swallowed, rows)) or (fault and shape.are_rows(head[read:]))
    return Quoting(is_strict and not is_stray, is_strict)


def with_late_backslashes(lines: Lines, separator: str) -> Iterator[str]:
    """The lines, with doubled quotes for escaped ones from the first line that shows them."""

    def stretches() -> Iterator[Iterable[str]]:
        while True:
            yield lines.before('\\"')
            if (line := next(iter(lines), None)) is None:
                return
            if has_backslashes([line], separator):
                yield map(_with_doubled_quotes, itertools.chain([line], lines))
            else:
                yield [line]

    return itertools.chain.from_iterable(stretches())


class RowShape:
    """What the rows of a table are like, to tell them from the lines of a long cell."""

    def __init__(self, rows: Sequence[Sequence[str]], separator: str) -> None:
        self._separator = separator
        widths = [len(row) for row in rows if len(row) > 1]
        self.width = max(set(widths), key=widths.count, default=1)
        self._rows = [row for row in rows if len(row) == self.width][1:]

    @functools.cached_property
    def _tests(self) -> dict[int, Callable[[str], bool]]:
        """A test of whether a cell could be in it, for each column of numbers or of few values."""
        tests: dict[int, Callable[[str], bool]] = {}
        for position, cells in enumerate(zip(*self._rows, strict=True)):
            values = {cell.strip() for cell in cells}
            if 2 * sum(map(looks_like_number, values)) > len(values):
                tests[position] = looks_like_number
            elif 2 * len(values) <= len(cells):
                tests[position] = values.__contains__
        return tests

    def are_rows(self, lines: Sequence[str], quoted: Collection[int] = ()) -> bool:
        """Whether most of these lines would be rows, if quotes in those columns meant nothing."""
        tests = {i: test for i, test in self._tests.items() if i not in quoted or self.width == 1}
        if self.width == 1 and not tests:
            return False  # any line could be a row

        def is_row(line: str) -> bool:
            cells = line.split(self._separator)
            if len(cells) != self.width:
                return False
            passed = sum(test(cells[i].strip(' "\n')) for i, test in tests.items())
            return 2 * passed > len(tests) or not tests

        filled = [line for line in lines if line.strip()]
        count = sum(map(is_row, filled))
        fewest = 2 if tests or self._separator == "\t" else _FEWEST_UNTYPED
        return count >= fewest and 2 * count > len(filled)

    def has_swallowed(self, row: Sequence[str]) -> bool:
        """Whether the lines of this row are rows themselves, which stray quotes have joined."""
        quoted = [position for position, cell in enumerate(row) if "\n" in cell]
        if self.width > 1 and not any(self._separator in row[position] for position in quoted):
            return False
        return self.are_rows(self._separator.join(row).split("\n"), quoted)
