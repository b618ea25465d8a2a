"""Excel workbooks. Reading them needs an extra."""

from __future__ import annotations

import contextlib
import datetime
import functools
import io
import itertools
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from warnings import catch_warnings, simplefilter

from oarlock.data.cells import TypedNumber, as_text
from oarlock.data.column_index import numbered
from oarlock.data.read_options import ReadOptions
from oarlock.data.sniff.body import body
from oarlock.data.sniff.header import Layout, find_layout, known_names
from oarlock.data.sniff.parser import TextFileParser
from oarlock.data.sources.chunking import in_parts
from oarlock.data.table import Table, Warnings
from oarlock.errors import DataError, Error, listed, suggest
from oarlock.system.extras import import_extra
from oarlock.system.files import read_bytes

_KIND = "an .xlsx workbook"
_NAME_IT = "Name one with --sheet or data.sheet."
_HEAD_ROWS = 300
_FEWEST_ROWS = 20  # of a sheet that may be the data, beside a larger one
_PERCENT = re.compile(r'[0#] ?%(?!")')
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA = re.compile(rb"[<:]f[ >]")
_RECALCULATES = re.compile(rb'fullCalcOnLoad="(1|true)"')
_COLUMN_TOTAL = re.compile(r"=[A-Z]+\((\d+,)?\$?([A-Z]+)\$?\d+:\$?\2\$?\d+\)")

Rows = Iterator[tuple[list[str], int]]  # each with its number


class _Duration(str):
    """The seconds of a cell that is typed as a duration."""


class _Code(str):
    """A whole number with the leading zeros that its format shows."""


class _Formula(str):
    """The formula of a cell whose value the file does not hold."""


@contextlib.contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turns a library's failure on a file into a message."""
    try:
        with catch_warnings():
            simplefilter("ignore")  # about styles and the like, which are not read
            yield
    except (Error, MemoryError):
        raise
    except Exception:  # these libraries raise all sorts
        raise DataError(f"{path}: it cannot be read as {kind}. Save or copy it again.") from None


def _shown(cell: Any) -> str:
    """A cell's text. 12% and 00501 are as in a CSV file that is saved from the sheet."""
    value = cell.value
    if isinstance(value, datetime.timedelta):
        return _Duration(f"{value.total_seconds():.15g}")
    if type(value) not in (int, float):
        return as_text(value).strip()
    shape = cell.number_format or ""
    if _PERCENT.search(shape):
        return TypedNumber(f"{100 * value:.12g}%")
    if type(value) is int and len(shape) > 1 and not shape.strip("0"):
        return _Code(f"{value:0{len(shape)}}")
    return TypedNumber(value)


class _Workbook:
    """The sheets of an .xlsx file, as rows of texts."""

    def __init__(self, path: Path, skip_rows: int) -> None:
        self.path = path
        self._skip_rows = skip_rows
        self._openpyxl = import_extra("openpyxl", "xlsx", f"{path}: reading a workbook")
        self._content = read_bytes(path, DataError)
        with reading(path, _KIND), zipfile.ZipFile(io.BytesIO(self._content)) as archive:
            self.sheets: dict[str, Any] = {
                sheet.title: sheet for sheet in self._load(data_only=True).worksheets
            }
            settings = (name for name in archive.namelist() if name.endswith("/workbook.xml"))
            self._is_uncalculated = any(_RECALCULATES.search(archive.read(n)) for n in settings)

    def _load(self, data_only: bool) -> Any:
        stream = io.BytesIO(self._content)
        return self._openpyxl.load_workbook(stream, read_only=True, data_only=data_only)

    @functools.cached_property
    def _formulas(self) -> Any:
        return self._load(data_only=False)

    def head(self, title: str) -> list[list[str]]:
        """The first rows of a sheet that are not blank."""
        rows = itertools.islice(self.rows(title, Warnings()), _HEAD_ROWS)
        return [row for row, _ in rows if any(row)]

    def rows(self, title: str, warnings: Warnings) -> Rows:
        # A read-only sheet tells neither its merged cells nor whether it has formulas.
        with reading(self.path, _KIND), self.sheets[title]._get_source() as source:
            xml = source.read()
        has_formulas = bool(_FORMULA.search(xml))
        rows = self._unmerged(self._texts(title, has_formulas, warnings), _MERGED.findall(xml))
        del xml
        rows = itertools.islice(rows, self._skip_rows, None)
        while True:
            with reading(self.path, _KIND):
                block = list(itertools.islice(rows, _HEAD_ROWS))
            if not block:
                return
            yield from block

    def _texts(self, title: str, has_formulas: bool, warnings: Warnings) -> Rows:
        formulas = self._formula_rows(title)  # read only as far as a cell is in doubt
        zeros = self._columns_of_zeros(title) if has_formulas else set()
        for line, cells in enumerate(_all_rows(self.sheets[title]), 1):
            row = list(map(_shown, cells))
            written = None
            for place, cell in enumerate(cells):
                if cell.data_type == "e":
                    row[place] = ""
                    if cell.value != "#N/A":
                        problem = f"cell {cell.coordinate} has the error {cell.value}"
                        warnings.add("error", f"{self.path}:{line}: {problem}, and is a gap.")
                elif has_formulas and _may_be_uncalculated(cell, zeros):
                    written = written or next(own for at, own in formulas if at == line)
                    if written[place].data_type == "f":
                        row[place] = _formula_of(written[place])
            yield row, line

    def _formula_rows(self, title: str) -> Iterator[tuple[int, Any]]:
        yield from enumerate(_all_rows(self._formulas[title]), 1)

    def _columns_of_zeros(self, title: str) -> set[int]:
        """The columns, from 1, that may hold the 0 that XlsxWriter stores for each formula."""
        if not self._is_uncalculated:
            return set()
        rows = itertools.islice(_all_rows(self.sheets[title]), _HEAD_ROWS)
        numbers = [cell for row in rows for cell in row if type(cell.value) in (int, float)]
        return {cell.column for cell in numbers} - {cell.column for cell in numbers if cell.value}

    def _unmerged(self, rows: Rows, ranges: list[bytes]) -> Rows:
        """Gives a cell that is merged downwards to each of its rows."""
        starts = defaultdict(list)
        for each in ranges:
            left, top, _, bottom = self._openpyxl.utils.range_boundaries(each.decode())
            starts[top].append((left - 1, bottom))
        carried: dict[int, tuple[str, int]] = {}
        for row, line in rows:
            for place, bottom in starts.get(line, ()):
                carried[place] = row[place] if place < len(row) else "", bottom
            for place, (text, bottom) in list(carried.items()):
                row = _padded(row, place + 1)
                row[place] = text
                if bottom <= line:
                    del carried[place]
            yield row, line


def _may_be_uncalculated(cell: Any, zeros: set[int]) -> bool:
    """Whether a cell holds what a script stores for a formula. An empty text is a result."""
    if cell.data_type != "n" or not hasattr(cell, "column"):  # one that is not in the file has none
        return False
    return cell.value is None or (cell.value == 0 and cell.column in zeros)


def _formula_of(cell: Any) -> str:
    """A cell's formula; or nothing for a total of its own column, which is not data."""
    formula = str(getattr(cell.value, "text", cell.value))  # that of an array is an object
    total = _COLUMN_TOTAL.fullmatch(formula)
    return "" if total and total[2] == cell.column_letter else _Formula(formula)


def _all_rows(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # some programs record a wrong size
    yield from sheet.iter_rows()


def _padded(row: list[str], width: int) -> list[str]:
    return row + [""] * (width - len(row))


def _choose_sheet(book: _Workbook, options: ReadOptions) -> str:
    """The sheet that was named, or else the only visible one that can be the data."""
    if options.sheet:
        if options.sheet not in book.sheets:
            hint = suggest(options.sheet, book.sheets)
            raise DataError(f"{book.path}: it has no sheet {options.sheet!r}. {hint}")
        return options.sheet
    if not book.sheets:
        raise DataError(f"{book.path}: it has no sheet that can be read. Save or copy it again.")
    if len(book.sheets) == 1:
        return next(iter(book.sheets))
    heads = {title: book.head(title) for title in book.sheets}
    wanted = options
    if options.is_unlabelled:  # the sheet to predict is as likely the one without the target
        wanted = ReadOptions(inputs=options.inputs)
    known = {
        title: max((known_names(row, wanted) for row in head[:50]), default=0)
        for title, head in heads.items()
    }
    visible = [t for t, sheet in book.sheets.items() if sheet.sheet_state == "visible" and heads[t]]
    if options.column_names and not any(known[title] for title in visible):
        visible = [title for title in heads if known[title]] or visible
    if not visible:
        hidden = listed(repr(title) for title in heads if heads[title])
        if hidden:
            raise DataError(f"{book.path}: only hidden sheets hold anything: {hidden}. {_NAME_IT}")
        raise DataError(f"{book.path}: the file is empty.")
    most_known = max(known[title] for title in visible)
    titles = [title for title in visible if known[title] == most_known]
    largest = max(titles, key=lambda title: sum(map(bool, itertools.chain(*heads[title]))))

    def table_rows(title: str) -> int:
        return sum(sum(map(bool, row)) > 1 for row in heads[title])

    least = min(_FEWEST_ROWS, max(table_rows(largest) / 2, 1))
    rivals = [t for t in titles if t == largest or most_known or table_rows(t) >= least]
    # A run whose config names no sheet was trained on the largest.
    if len(rivals) > 1 and not (options.column_names and options.is_training_file):
        raise DataError(
            f"{book.path}: the data may be in any of the sheets {listed(map(repr, rivals))}. "
            f"{_NAME_IT}"
        )
    return largest


def _layout(head: list[list[str]], options: ReadOptions, path: Path, warnings: Warnings) -> Layout:
    """Finds the header. Remarks to the right of the table, with no heading, are no part of it."""
    widest = max(map(len, head), default=0)
    head = [_padded(row, widest) for row in head]
    counts = [sum(map(bool, column)) for column in zip(*head, strict=True)]

    def within(width: int) -> list[list[str]]:
        return [row[:width] for row in head if any(row[:width])]

    most = max(counts, default=0)
    width = max((place for place, count in enumerate(counts, 1) if 2 * count >= most), default=0)
    if any(counts[width:]):
        plain = ReadOptions(header=options.header, missing_values=options.missing_values)
        layout = find_layout(within(width), plain, str(path), Warnings())
        top = [row for row in head if any(row[:width])][layout.skipped]
        goes_on = list(map(bool, top if layout.has_header else counts))
        known = (
            place for place, name in enumerate(top, 1) if name and known_names([name], options)
        )
        width = max([width, *known])
        while width < widest and goes_on[width]:
            width += 1
    return find_layout(within(width), options, str(path), warnings)


def _cut_to_width(rows: Rows, layout: Layout, path: Path, warnings: Warnings) -> Rows:
    width = len(layout.names)
    for count, (row, line) in enumerate(rows):
        if beside := next(filter(None, row[width:]), None):
            if count >= _HEAD_ROWS and not layout.has_header:
                raise DataError(
                    f"{path}:{line}: this row is wider than the {width} columns of those above. "
                    "Give the sheet a header that names them all."
                )
            warnings.add(
                "beside", f"{path}:{line}: {beside[:40]!r} is in no named column, and is skipped."
            )
        yield _padded(row[:width], width), line


def _without_footnotes(rows: Rows, path: Path, warnings: Warnings) -> Rows:
    """Leaves out sentences at the end that stand alone in their rows, below an empty one."""
    waiting: list[tuple[list[str], int]] = []
    for row, line in rows:
        filled = list(filter(None, row))
        if not filled or (waiting and len(filled) == 1 and " " in filled[0]):
            waiting.append((row, line))
            continue
        yield from waiting
        yield row, line
        waiting = []
    for row, line in waiting:
        if text := "".join(row):
            warnings.add(
                "below", f"{path}:{line}: {text[:40]!r} stands below the table, and is skipped."
            )


def _calculated(rows: Rows, names: list[str], path: Path, options: ReadOptions) -> Rows:
    """Refuses a formula with no value in a column that is read."""
    read = {*options.inputs, *([] if options.is_unlabelled else options.targets)}
    unread = set(options.column_names) - read
    for row, line in rows:
        for place in (place for place, cell in enumerate(row) if type(cell) is _Formula):
            if names[place] not in unread:
                raise DataError(
                    f"{path}:{line}: column {names[place]!r}: the formula {row[place][:60]!r} has "
                    "no stored value, as when a script writes it. Open the workbook in Excel or "
                    "LibreOffice, let it calculate, and save it."
                )
            row[place] = ""
        if any(row) or len(names) == 1:
            yield row, line


def _as_configured(rows: Rows, names: list[str], options: ReadOptions) -> Rows:
    """Settles the cells that have two readings by what the config has for their column.

    A duration is seconds, unless it is read as a time of day. A code keeps its leading zeros,
    unless training knew it only without them.
    """
    not_numeric = set(options.inputs) - set(options.numeric)
    known = {name: set(values) for name, values in options.categories.items()}
    for row, line in rows:
        for place, (name, cell) in enumerate(zip(names, row, strict=False)):
            if type(cell) is _Duration and name in not_numeric:
                row[place] = str(datetime.timedelta(seconds=float(cell)))
            elif type(cell) is _Duration:
                row[place] = TypedNumber(cell)
            elif type(cell) is _Code:
                values = known.get(name, ())
                is_known_bare = cell not in values and str(int(cell)) in values
                row[place] = str(int(cell) if is_known_bare else cell)
        yield row, line


def read_workbook(path: Path, options: ReadOptions, warnings: Warnings) -> Table:
    """The table of the sheet that holds a workbook's data."""
    book = _Workbook(path, options.skip_rows)
    title = _choose_sheet(book, options)
    layout = _layout(book.head(title), options, path, warnings)
    rows = _cut_to_width(book.rows(title, warnings), layout, path, warnings)
    if len(set(layout.names) - set(numbered(len(layout.names)))) > 2 or options.numeric:
        rows = _without_footnotes(rows, path, warnings)  # in a table of texts, they would be rows
    rows = _calculated(
        body(rows, layout, str(path), options, warnings), layout.names, path, options
    )
    return Table(
        str(path),
        layout.names,
        in_parts(_as_configured(rows, layout.names, options)),
        options,
        warnings,
        parser_type=TextFileParser,  # a cell of text may be 1.500, and the others say what they are
        nameless=layout.nameless,
        open_again=lambda: read_workbook(path, options, Warnings()),
    )
