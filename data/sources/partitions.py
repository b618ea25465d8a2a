"""A folder of part files as one table, the way that Spark, Hive, Dask and pandas write it.

A folder named key=value gives every row below it that value in the column `key`.
"""

from __future__ import annotations

import dataclasses
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TypeAlias
from urllib.parse import unquote

import numpy as np

from oarlock.data.cells import Cells, as_texts
from oarlock.data.column_index import numbered
from oarlock.data.read_options import ReadOptions
from oarlock.data.table import CHUNK_ROWS, Part, Table, Warnings
from oarlock.errors import DataError, listed

Opener: TypeAlias = Callable[[Path, ReadOptions], AbstractContextManager[Table]]

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_PARQUET = re.compile(r".*\.(parquet|parq|pq)", re.IGNORECASE)
_JSON = re.compile(r".*\.(json|jsonl|ndjson)(\.gz)?", re.IGNORECASE)
_DELIMITED = re.compile(r".*\.[ct]sv(\.gz)?", re.IGNORECASE)
_PART = re.compile(r"part[-_.](\w-)?\d+.*|\d+\.part|\d{6}_\d+|.*-\d+-of-\d+.*")
_SERIAL = re.compile(r"[0-9a-f][0-9a-f-]{7,}|\d+")  # a UUID, or a number
# These keep the files of earlier versions, and only their log says which still count.
_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/version-hint.text": "Iceberg"}


def _is_part(file: Path, folder: Path) -> bool:
    if _PARQUET.fullmatch(file.name):
        return True
    is_table = _JSON.fullmatch(file.name) or _DELIMITED.fullmatch(file.name)
    if _PART.fullmatch(file.name):
        return bool(is_table) or file.suffix in ("", ".part")
    return bool(is_table and _keys(file, folder))


def _keys(file: Path, folder: Path) -> dict[str, str]:
    pairs = (name.partition("=") for name in file.parent.relative_to(folder).parts)
    return {
        unquote(key): "" if value == _NO_VALUE else unquote(value)
        for key, sign, value in pairs
        if key and sign
    }


def part_files(folder: Path, files: Sequence[Path]) -> list[Path]:
    """The files that are parts of a table, in order; none if the folder holds other data."""
    data = [file for file in files if not _is_bookkeeping(file.parts[len(folder.parts) :])]
    parts = [file for file in data if _is_part(file, folder)]
    if 2 * len(parts) < len(data):
        return []

    def order(file: Path) -> list[str | int]:  # part 10 comes after part 2
        pieces = re.split(r"([0-9]+)", file.as_posix())
        return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]

    return sorted(parts, key=order)


def _is_bookkeeping(names: Sequence[str]) -> bool:
    """Whether it is _SUCCESS, _metadata or the like, or lies in _temporary."""
    return any(name.startswith("_") and "=" not in name for name in names)


def _require_one_table(folder: Path, files: list[Path]) -> None:
    for log, kind in _LOGS.items():
        if os.path.exists(folder / log):
            raise DataError(
                f"{folder}: this is a {kind} table, whose files may hold rows that were deleted "
                "or changed since. Export it as plain Parquet."
            )
    tables: dict[object, str] = {}
    for file in files:
        path = file.relative_to(folder)
        places = tuple(name for name in path.parent.parts if "=" not in name)
        is_written_whole = _keys(file, folder) or file.name.startswith("part")
        name = "" if is_written_whole else _SERIAL.sub("", file.name)
        tables.setdefault((places, name), path.parts[0])
    if len(tables) > 1:
        raise DataError(
            f"{folder}: this folder holds several tables: {listed(tables.values())}. Name one "
            "of them, or give the parts of each a folder of their own."
        )


def read_parts(
    folder: Path, files: list[Path], options: ReadOptions, warnings: Warnings, open_part: Opener
) -> Table:
    """The table of a folder's part files, each of which `open_part` opens."""
    _require_one_table(folder, files)
    keys = list(dict.fromkeys(key for file in files for key in _keys(file, folder)))
    filled = [file for file in files if not _is_empty(file)]
    if not filled:
        raise DataError(f"{folder}: all of its part files are empty.")
    part_options = dataclasses.replace(
        options,
        column_names=[name for name in options.column_names if name not in keys],
        inputs=[name for name in options.inputs if name not in keys],
    )
    # The largest shows best whether they have a header.
    with open_part(max(filled, key=os.path.getsize), part_options) as largest:
        if largest.names == numbered(len(largest.names)):
            part_options = dataclasses.replace(
                part_options, header=False, column_names=largest.names
            )
        elif _DELIMITED.fullmatch(filled[0].name) and not part_options.column_names:
            part_options = dataclasses.replace(part_options, header=True)
    names = _all_names(filled, largest, part_options, open_part)
    # The keys come first, so that the last column is the one that was last in the parts.
    names = [key for key in keys if key not in names] + names

    def parts() -> Iterator[Part]:
        for file in filled:
            with open_part(file, part_options) as table:
                yield from _parts_of(table, names, _keys(file, folder))
                for message in table.warnings.messages():
                    warnings.add(message.replace(str(file), ""), message)

    return Table(
        str(folder),
        names,
        _coalesced(parts()),
        options,
        warnings,
        folder.parent,
        has_lines=largest.has_lines,
        files=files,
        parser_type=largest.parser_type,
        separator=largest.separator,
        nameless=largest.nameless,
        open_again=lambda: read_parts(folder, files, options, Warnings(), open_part),
    )


def _is_empty(file: Path) -> bool:
    """Whether a part has no rows, as Spark writes for an idle task. gzip makes 20 bytes of it."""
    return file.stat().st_size <= (20 if file.suffix == ".gz" else 0)


def _all_names(
    files: list[Path], largest: Table, options: ReadOptions, open_part: Opener
) -> list[str]:
    """The columns of all parts. JSON leaves out what is null, and Parquet may gain a column."""
    names = dict.fromkeys(largest.names)
    for file in files:
        with open_part(file, options) as table:
            if _DELIMITED.fullmatch(file.name) and set(table.names) != set(largest.names):
                raise DataError(
                    f"{file}: its columns are {listed(table.names)}, but those of {largest.name} "
                    f"are {listed(largest.names)}. Give every part the same header."
                )
            names = dict.fromkeys(name for name in table.names if name not in names) | names
    return list(names)


def _parts_of(table: Table, names: list[str], keys: dict[str, str]) -> Iterator[Part]:
    for chunk in table:
        own = dict(zip(table.names, chunk.columns, strict=True))
        columns = [
            own[name] if name in own else [keys.get(name, "")] * len(chunk) for name in names
        ]
        yield columns, [chunk.place(row) for row in range(len(chunk))]


def _coalesced(parts: Iterable[Part]) -> Iterator[Part]:
    """Joins small parts, since the first chunk settles decimal marks and orders of dates."""
    waiting: list[Part] = []
    rows = 0
    for part in parts:
        waiting.append(part)
        rows += len(part[1])
        if rows >= CHUNK_ROWS:
            yield _joined(waiting)
            waiting = []
            rows = 0
    if waiting:
        yield _joined(waiting)


def _joined(parts: list[Part]) -> Part:
    columns = zip(*(columns for columns, _ in parts), strict=True)
    places = [place for _, places in parts for place in places]
    return [_joined_cells(pieces) for pieces in columns], places


def _joined_cells(pieces: Sequence[Cells]) -> Cells:
    """One column of its pieces. Different types meet as text, which keeps every digit."""
    types = {piece.dtype if isinstance(piece, np.ndarray) else list for piece in pieces}
    if len(types) == 1 and isinstance(pieces[0], np.ndarray):
        return np.concatenate(pieces)
    lists = (as_texts(piece) if isinstance(piece, np.ndarray) else piece for piece in pieces)
    return list(itertools.chain.from_iterable(lists))
