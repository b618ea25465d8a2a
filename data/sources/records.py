"""JSON Lines, or one JSON document. A key within a key is the column `outer.inner`."""

from __future__ import annotations

import itertools
import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from oarlock.data.cells import as_cell
from oarlock.data.lines import Lines
from oarlock.data.read_options import ReadOptions
from oarlock.data.sniff.parser import TextFileParser
from oarlock.data.sources.chunking import in_parts
from oarlock.data.sources.json_tables import Record, flattened, records_of
from oarlock.data.spelling import column_key
from oarlock.data.table import CHUNK_ROWS, Table, Warnings
from oarlock.errors import DataError

_NOT_DATA = ("//", "#", "```")
_MOST_FIRST_CELLS = 1 << 20
_decode = json.JSONDecoder(strict=False).decode

Placed = tuple[Record, int]  # a record, and its line or its number


def is_json(head: list[str]) -> bool:
    """Whether these lines start with a JSON object, or with a list of them."""
    start = "".join(line[:200] for line in head[:20] if not line.lstrip().startswith(_NOT_DATA))
    return "".join(start[:200].split()).startswith(('{"', '[{"', "{}", "[{}"))


def _parsed(text: str, name: str, line: int) -> Any:
    try:
        return _decode(text)
    except (ValueError, RecursionError) as error:
        place = line + getattr(error, "lineno", 1) - 1
        problem = getattr(error, "msg", "too deep or too long")
        raise DataError(
            f"{name}:{place}: not valid JSON: {problem}. Write one object on each line."
        ) from None


def _checked(record: Any, name: str, place: int) -> Placed:
    if not isinstance(record, dict):
        raise DataError(f'{name}:{place}: a row is an object, as in {{"name": "value"}}.')
    return flattened(record), place


def _line_records(lines: Lines) -> Iterator[Placed]:
    for text in map(str.strip, lines):
        if text and not text.startswith(_NOT_DATA):
            record = _parsed(text.rstrip(","), lines.name, lines.count)
            yield _checked(record, lines.name, lines.count)


def _is_document(lines: Lines) -> bool:
    """Whether the file is one JSON value, and not one on each line."""
    texts = [line.strip() for line in lines.head if not line.lstrip().startswith(_NOT_DATA)]
    texts = list(filter(None, texts))
    if not texts:
        return False
    is_whole_line = len(texts) == 1 and lines.has_ended
    return is_whole_line or texts[0].startswith("[") or texts[0] == "{"


def _keys(records: Iterable[Placed]) -> list[str]:
    return list(dict.fromkeys(itertools.chain.from_iterable(record for record, _ in records)))


def _first_records(records: Iterator[Placed], lines: Lines) -> list[Placed]:
    first = []
    cells = 0
    for each in records:
        first.append(each)
        cells += len(each[0])
        if len(first) == CHUNK_ROWS or cells > _MOST_FIRST_CELLS or lines.is_waiting():
            break
    return first


def _has_all(keys: Collection[str], options: ReadOptions) -> bool:
    """Whether these are known to be all the keys that will be asked for."""
    wanted = options.column_names or [*options.inputs, *options.targets]
    unneeded = options.targets if options.is_unlabelled else ()
    return bool(options.inputs) and set(wanted) <= {*keys, *unneeded}


def read_records(lines: Lines, options: ReadOptions, warnings: Warnings) -> Table:
    """The table of JSON Lines or of one JSON document."""
    is_document = _is_document(lines)
    if is_document:
        start = lines.count + 1
        texts = ("\n" if line.lstrip().startswith(_NOT_DATA) else line for line in lines)
        found = records_of(_parsed("".join(texts), lines.name, start), options)
        first = [_checked(each, lines.name, number) for number, each in enumerate(found, 1)]
        rest: Iterator[Placed] = iter(())
    else:
        rest = _line_records(lines)
        first = _first_records(rest, lines)
    if not first:
        raise DataError(f"{lines.name}: the file is empty.")
    keys = _keys(first)
    if not (is_document or lines.is_stream or _has_all(keys, options)):
        keys = _keys(itertools.chain(first, rest))
        lines.rewind()
        lines.skip(options.skip_rows)
        first = []
        rest = _line_records(lines)
    columns = _Columns(keys, options, lines.name, warnings)
    rows = ((columns.row(record, place), place) for record, place in itertools.chain(first, rest))
    taken = itertools.count(1)

    def is_waiting() -> bool:
        return next(taken) >= len(first) and lines.is_waiting()

    parts = in_parts(rows, is_waiting if lines.is_stream and not is_document else None)
    has_lines = not is_document or len(first) == lines.count == 1
    return Table(
        lines.name,
        columns.names,
        parts,
        options,
        warnings,
        has_lines=has_lines,
        parser_type=TextFileParser,
    )


class _Columns:
    """The column of each key. Another spelling of a training column's name is that column."""

    def __init__(
        self, keys: list[str], options: ReadOptions, file: str, warnings: Warnings
    ) -> None:
        self._file = file
        self._known = set(options.column_names)
        counts = Counter(map(column_key, self._known))
        self._spelled = {column_key(n): n for n in self._known if counts[column_key(n)] == 1}
        self.names = list(dict.fromkeys(map(self._name, keys)))
        # A key that no record has so far may only be left out where its value is missing.
        lacking = self._known.difference(self.names)
        absent = [name for name in options.inputs if name in lacking]
        if len(absent) < len(options.inputs):
            self.names += absent
            for name in absent:
                message = f"{file}: its first records have no {name!r}, which counts as missing."
                warnings.add(("absent", name), message)
        self._positions: dict[str, int | None] = {name: i for i, name in enumerate(self.names)}

    def _name(self, key: str) -> str:
        key = key.strip()
        return key if key in self._known else self._spelled.get(column_key(key), key)

    def row(self, record: Record, place: int) -> list[Any]:
        if list(record) == self.names:
            return list(map(as_cell, record.values()))
        row = [""] * len(self.names)
        for key, value in record.items():
            if key not in self._positions:
                self._add(key, place)
            position = self._positions[key]
            if position is not None and (key == self.names[position] or row[position] == ""):
                row[position] = as_cell(value)
        return row

    def _add(self, key: str, place: int) -> None:
        self._positions[key] = self._positions.get(self._name(key))
        if self._positions[key] is None and not self._known:
            raise DataError(
                f"{self._file}:{place}: the key {key!r} is in none of the first records. Save the "
                "stream to a file, and name that."
            )
