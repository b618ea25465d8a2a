"""Excel workbooks and Parquet files. Each needs an extra."""

from __future__ import annotations

import contextlib
import itertools
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oarlock.data.hints import Hints
from oarlock.data.notes import Notes
from oarlock.data.sources.body import body
from oarlock.data.sources.header import find_layout, known_names
from oarlock.data.table import CHUNK_ROWS, Cells, Part, Table, as_cell, as_text, in_parts
from oarlock.errors import DataError, Error, suggest
from oarlock.extras import import_extra

_HEAD_ROWS = 300


@contextlib.contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and the like, which are not read
            yield
    except (Error, MemoryError):
        raise
    except Exception:  # these libraries raise all sorts
        raise DataError(f"{path}: it cannot be read as {kind}. Save or copy it again.") from None


def _shown(cell: Any) -> str:
    """A percentage is 12%, as it is in a CSV file that is saved from the sheet."""
    if type(cell.value) in (int, float) and re.search(r'[0#] ?%(?!")', cell.number_format or ""):
        return f"{100 * cell.value:.12g}%"
    return as_text(cell.value).strip()


def _sheet_rows(path: Path, sheet: Any, skip: int) -> Iterator[tuple[list[str], int]]:
    sheet.reset_dimensions()  # some programs record a wrong size
    rows = itertools.islice(enumerate(sheet.iter_rows(), 1), skip, None)
    while True:
        with _reading(path, "an .xlsx workbook"):
            block = [
                (list(map(_shown, row)), line) for line, row in itertools.islice(rows, _HEAD_ROWS)
            ]
        if not block:
            return
        yield from block


def read_workbook(path: Path, hints: Hints, notes: Notes) -> Table:
    openpyxl = import_extra("openpyxl", "xlsx", f"{path}: reading a workbook")
    with _reading(path, "an .xlsx workbook"):
        book = openpyxl.load_workbook(path.open("rb"), read_only=True, data_only=True)
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if hints.sheet and hints.sheet not in sheets:
        raise DataError(f"{path}: it has no sheet {hints.sheet!r}. {suggest(hints.sheet, sheets)}")
    heads = {
        title: [
            row
            for row, _ in itertools.islice(_sheet_rows(path, sheet, hints.skip_rows), _HEAD_ROWS)
            if any(row)
        ]
        for title, sheet in sheets.items()
        if hints.sheet in ("", title)
    }

    def promise(title: str) -> tuple[int, int]:
        named = max((known_names(row, hints) for row in heads[title][:50]), default=0)
        return named, sum(bool(cell) for row in heads[title] for cell in row)

    if not heads:
        raise DataError(f"{path}: it has no sheet that can be read. Save or copy it again.")
    title = max(heads, key=promise)
    if sum(map(bool, heads.values())) > 1:
        notes.add("sheet", f"{path}: the sheet {title!r} is read. --sheet names another.")
    width = max(map(len, heads[title]), default=0)

    def padded(row: list[str], length: int) -> list[str]:
        return row + [""] * (length - len(row))

    layout = find_layout([padded(row, width) for row in heads[title]], hints, str(path), notes)
    rows = (
        (padded(row, width), line)
        for row, line in _sheet_rows(path, sheets[title], hints.skip_rows)
    )
    return Table(
        str(path), layout.names, in_parts(body(rows, layout, str(path), hints, notes)), hints, notes
    )


def read_parquet(path: Path, hints: Hints, notes: Notes) -> Table:
    parquet = import_extra("pyarrow.parquet", "parquet", f"{path}: reading Parquet")
    arrow = import_extra("pyarrow", "parquet", f"{path}: reading Parquet")
    types = arrow.types

    def flat(table: Any) -> Any:
        """A field of a struct is the column `outer.inner`. pandas' own index is no column."""
        while any(map(types.is_struct, table.schema.types)):
            table = table.flatten()
        names = enumerate(table.column_names)
        return table.select([i for i, name in names if not name.startswith("__index_level_")])

    with _reading(path, "Parquet"):
        file = parquet.ParquetFile(path)
        names = flat(file.schema_arrow.empty_table()).column_names

    def cells(column: Any) -> Cells:
        if types.is_floating(column.type) or (
            types.is_integer(column.type) and not column.null_count
        ):
            numbers: Cells = column.to_numpy()
            return numbers
        if types.is_timestamp(column.type):  # Python's own have no nanoseconds
            column = column.cast("string")
        return [as_cell(value) for value in column.to_pylist()]

    def parts() -> Iterator[Part]:
        batches, start = file.iter_batches(CHUNK_ROWS), 1
        while True:
            with _reading(path, "Parquet"):
                if (batch := next(batches, None)) is None:
                    return
                columns = list(map(cells, flat(arrow.Table.from_batches([batch])).columns))
            yield columns, range(start, start + len(batch))
            start += len(batch)

    return Table(str(path), names, parts(), hints, notes, has_lines=False)
