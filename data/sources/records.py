"""JSON Lines, or one JSON list. A key within a key is the column `outer.inner`."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator
from typing import Any

from oarlock.data.cells.names import column_key
from oarlock.data.hints import Hints
from oarlock.data.notes import Notes
from oarlock.data.sources.lines import Lines
from oarlock.data.table import CHUNK_ROWS, Table, as_cell, in_parts
from oarlock.errors import DataError

_NOT_DATA = ("//", "#", "```")


def is_json(head: list[str]) -> bool:
    start = "".join(line for line in head[:20] if not line.lstrip().startswith(_NOT_DATA))
    return "".join(start[:200].split()).startswith(('{"', '[{"', "{}"))


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key.strip(), as_cell(value)


def _parsed(text: str, lines: Lines, line: int) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        place, problem = (
            line + getattr(error, "lineno", 1) - 1,
            getattr(error, "msg", "too deep or too long"),
        )
        raise DataError(
            f"{lines.name}:{place}: not valid JSON: {problem}. Write one object on each line."
        ) from None


def _records(lines: Lines, is_list: bool) -> Iterator[tuple[dict[str, Any], int]]:
    if is_list:
        found: Any = enumerate(_parsed("".join(lines), lines, 1), 1)
    else:
        texts = (text for text in map(str.strip, lines) if text and not text.startswith(_NOT_DATA))
        found = ((lines.count, _parsed(text.rstrip(","), lines, lines.count)) for text in texts)
    for place, record in found:
        if not isinstance(record, dict):
            raise DataError(f'{lines.name}:{place}: a row is an object, as in {{"name": "value"}}.')
        yield dict(_flat(record)), place


def read_records(lines: Lines, hints: Hints, notes: Notes) -> Table:
    is_list = "".join(lines.head).lstrip().startswith("[")
    records, first = _records(lines, is_list), []
    for each in records:
        first.append(each)
        if len(first) == CHUNK_ROWS or lines.is_waiting():
            break
    if not first:
        raise DataError(f"{lines.name}: the file is empty.")
    by_key = {column_key(name): name for record, _ in reversed(first) for name in record}
    names = [
        by_key[key]
        for key in dict.fromkeys(column_key(name) for record, _ in first for name in record)
    ]
    # A key that no record has so far may only be left out where its value is missing.
    absent = [
        name
        for name in hints.inputs
        if column_key(name) not in by_key and name in hints.column_names
    ]
    if len(absent) < len(hints.inputs):
        names += absent
        for name in absent:
            notes.add(
                ("absent", name),
                f"{lines.name}: its first records have no {name!r}, which counts as missing there.",
            )
    positions = {column_key(name): position for position, name in enumerate(names)}
    seen: dict[str, int | None] = {}

    def rows() -> Iterator[tuple[list[Any], int]]:
        for record, place in itertools.chain(first, records):
            row = [""] * len(names)
            for name, value in record.items():
                if name not in seen:
                    seen[name] = positions.get(column_key(name))
                    if seen[name] is None and not hints.column_names:
                        notes.add(
                            "late",
                            f"{lines.name}:{place}: the key {name!r} is left out, since none of "
                            f"the first {len(first):,} records has it. Move one that does up.",
                        )
                if (position := seen[name]) is not None:
                    row[position] = value
            yield row, place

    def is_waiting() -> bool:
        return next(taken) >= len(first) and lines.is_waiting()

    taken = itertools.count(1)
    parts = in_parts(rows(), is_waiting if lines.is_stream and not is_list else None)
    return Table(lines.name, names, parts, hints, notes, has_lines=not is_list)
