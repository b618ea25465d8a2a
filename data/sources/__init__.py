"""A reader for each format, and `open_table`, which picks one by content and not by name."""

from __future__ import annotations

import contextlib
import gzip
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from oarlock.data.file_kinds import GZIP_START, is_image
from oarlock.data.lines import Lines
from oarlock.data.read_options import ReadOptions
from oarlock.data.sources import arrays, folders, parquet, sheets
from oarlock.data.sources.conll import has_whole_sentences, is_conll, read_conll
from oarlock.data.sources.delimited import is_table_of_texts, read_delimited
from oarlock.data.sources.idx import is_idx
from oarlock.data.sources.labelled_lines import (
    is_fasttext,
    is_labelled,
    read_fasttext,
    read_labelled_lines,
)
from oarlock.data.sources.records import is_json, read_records
from oarlock.data.sources.series import is_series, read_series
from oarlock.data.table import Table, TableSource, Warnings
from oarlock.errors import DataError
from oarlock.system.files import open_bytes, read_bytes
from oarlock.system.npz import NPY_START
from oarlock.system.read_files import reading_data

STANDARD_INPUT = Path("-")
TEXT_FORMATS = {
    "csv": read_delimited,
    "jsonl": read_records,
    "conll": read_conll,
    "ts": read_series,
    "lines": folders.read_lines,
    "fasttext": read_fasttext,
    "labelled": read_labelled_lines,
}


@contextlib.contextmanager
def open_table(source: TableSource, options: ReadOptions) -> Iterator[Table]:
    """The table in a file, a folder or memory. Its files must not change while they are read."""
    if isinstance(source, Table):
        yield source.with_options(options)
        return
    path = source
    with reading_data([path]), contextlib.ExitStack() as stack:
        table = stack.enter_context(_opened(path, options))
        stack.enter_context(reading_data(table.files))
        if path != STANDARD_INPUT and (path.is_file() or path.is_dir()):
            table.open_again = lambda: stack.enter_context(_opened(path, options))
        yield table


@contextlib.contextmanager
def _opened(path: Path, options: ReadOptions) -> Iterator[Table]:
    warnings = Warnings()
    is_piped = path == STANDARD_INPUT
    if path.is_dir() and not is_piped:
        yield folders.read_folder(path, options, warnings, open_table)
    elif path.is_file() and not is_piped and is_image(path):
        yield folders.read_images(path.parent, [path], options, warnings)
    elif path.is_file() and not is_piped and (read := _binary_reader(path)):
        yield _from_file(read(path, options, warnings), path)
    else:
        with (
            contextlib.nullcontext(sys.stdin.buffer)
            if is_piped
            else open_bytes(path, DataError) as stream
        ):
            name = "standard input" if is_piped else str(path)
            lines = Lines(stream, name, options.encoding, warnings, options.usual_encoding)
            lines.skip(options.skip_rows)
            yield _from_file(
                TEXT_FORMATS[_text_format(lines, options)](lines, options, warnings), path
            )


def _from_file(table: Table, path: Path) -> Table:
    table.folder = path.parent
    table.files = table.files or [path]
    return table


def _binary_reader(path: Path) -> Callable[[Path, ReadOptions, Warnings], Table] | None:
    start = read_bytes(path, DataError, limit=8)
    if start.startswith(GZIP_START):
        with contextlib.suppress(OSError, EOFError, zlib.error), gzip.open(path) as file:
            start = file.read(4)
        return arrays.read_idx_pair if is_idx(start) else None
    if start.startswith(b"PK\3\4"):
        with contextlib.suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            if any(name.startswith("xl/") for name in names):
                return sheets.read_workbook
            if not any(name.endswith(".npy") for name in names):
                raise DataError(
                    f"{path}: unpack this archive; or save the table in it as CSV or .xlsx."
                )
        return arrays.read_archive
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError(f"{path}: this is an old or a locked workbook. Save it as .xlsx or CSV.")
    if start.startswith(b"PAR1") and not start[4:].decode("latin-1").isprintable():
        return parquet.read_parquet
    if start.startswith(NPY_START):
        return arrays.read_matrix
    return arrays.read_idx_pair if is_idx(start) else None


def _text_format(lines: Lines, options: ReadOptions) -> str:
    head = lines.head
    name = lines.name.lower().removesuffix(".gz")
    if options.format == "conll" and not is_json(head):
        return "lines" if options.is_text and has_whole_sentences(head, options) else "conll"
    if options.format not in ("", "conll"):
        return options.format
    if is_json(head) or name.endswith((".jsonl", ".ndjson")):
        return "jsonl"
    if name.endswith(".json") and "".join(head[:3]).lstrip().startswith("["):
        return "jsonl"
    if is_series(head):
        return "ts"
    if name.endswith(".conllu") and not options.column_names:
        return "conll"
    is_named_so = name.endswith((".csv", ".tsv"))
    if not options.separator and options.header is None:
        if is_fasttext(head):
            return "fasttext"
        if not is_named_so and is_labelled(head, options) and not is_conll(head, False):
            return "labelled"
    if options.is_text and not options.separator and options.header is None:
        return "csv" if is_table_of_texts(head, options, is_named_so) else "lines"
    is_new = not (options.separator or options.column_names)
    return "conll" if is_new and is_conll(head, needs_chunk_tags=is_named_so) else "csv"
