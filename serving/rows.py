"""From the rows in a request's body to a Table."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from oarlock.data.cells import CellError
from oarlock.data.read_options import ReadOptions
from oarlock.data.spelling import column_key
from oarlock.data.table import CHUNK_ROWS, Table
from oarlock.serving.cells import CellReader, cell_refusal, typed_parser
from oarlock.serving.columns import InputColumn
from oarlock.serving.limits import Limits
from oarlock.serving.refusal import Refusal, too_large

_MOST_COMPARED = 200  # of a row's keys, in the search for a misspelling


class CheckedRows(NamedTuple):
    """Rows whose cells a table can hold."""

    names: tuple[str, ...]
    rows: list[list[Any]]
    size: int  # their characters, values and pixels


class RowReader:
    """Reads lists of rows for one model. It drops the keys that the model has no use for."""

    def __init__(
        self, columns: Sequence[InputColumn], missing_values: Sequence[str], limits: Limits
    ) -> None:
        self.columns = columns
        self._limits = limits
        self._parser = typed_parser(missing_values)

    def read(self, rows: Any, key: str = "rows") -> CheckedRows:
        """Checks the list that a body has under `key`."""
        self._require_objects(rows, key)
        columns = [
            column
            for column in self.columns
            if column.is_required or any(column.name in row for row in rows)
        ]
        cells = CellReader(self._parser, self._limits)
        readers = [(column.name, cells.for_kind(column.kind)) for column in columns]
        checked = []
        for number, row in enumerate(rows, 1):
            own = []
            for name, read in readers:
                try:
                    if name not in row:
                        raise CellError(_absence(name, row))
                    own.append(read(row[name]))
                except CellError as error:
                    raise cell_refusal(error, key, number, name) from None
            checked.append(own)
        return CheckedRows(tuple(column.name for column in columns), checked, cells.size)

    def _require_objects(self, rows: Any, key: str) -> None:
        if not isinstance(rows, list):
            raise Refusal(f'the body needs "{key}": a list, with an object for each row.')
        if len(rows) > (most := self._limits.rows):
            raise too_large(f"there are {len(rows):,} rows, and the most is {most:,}", "--max-rows")
        for number, row in enumerate(rows, 1):
            if not isinstance(row, dict):
                problem = "it is no object. Write it as {column: value, ...}."
                raise Refusal.of_row(key, number, None, problem)


def _absence(name: str, keys: Iterable[str]) -> str:
    for key in itertools.islice(keys, _MOST_COMPARED):
        if len(key) <= 2 * len(name) and column_key(key) == column_key(name):
            return f"the row lacks it, and has {key!r}. Spell it exactly."
    return "the row lacks it. Write null for no value."


def table_of(parts: Sequence[CheckedRows], name: str = "the data") -> Table:
    """One table of several requests' rows, which have the same columns.

    Table.from_columns would make texts of bytes that look like one, and so paths of some images.
    """
    rows = [row for part in parts for row in part.rows]
    chunks = []
    for start in range(0, len(rows), CHUNK_ROWS):
        own = rows[start : start + CHUNK_ROWS]
        columns = list(map(list, zip(*own, strict=True)))
        chunks.append((columns, range(start + 1, start + len(own) + 1)))
    names = list(parts[0].names)
    return Table(name, names, chunks, ReadOptions(), has_lines=False, is_in_memory=True)
