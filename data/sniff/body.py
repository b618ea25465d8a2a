"""The rows of a table that are data, and what is said of the others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from oarlock.data.read_options import ReadOptions
from oarlock.data.sniff.header import Layout, Row
from oarlock.data.table import Warnings
from oarlock.errors import DataError


def body(
    rows: Iterable[tuple[list[str], int]],
    layout: Layout,
    name: str,
    options: ReadOptions,
    warnings: Warnings,
) -> Iterator[tuple[list[str], int]]:
    """The rows of data, each with its line, all as wide as the header."""
    width = len(layout.names)
    remaining = iter(rows)
    _skip_top(remaining, layout, name, warnings)
    blanks: list[tuple[list[str], int]] = []  # both wait to see whether any data follows
    footer: list[tuple[list[str], int]] = []
    for row, line in remaining:
        if _is_blank(row):
            if options.is_unlabelled and (width == 1 or len(row) > 1):
                blanks.append(([""], line))
            continue
        if len(row) == 1 and width > 1 and (row == ["```"] or " " in row[0].strip()):
            footer.append((row, line))
            continue
        if footer or (len(row) != width and (len(row) < width or not _is_blank(row[width:]))):
            row, line = footer[0] if footer else (row, line)
            raise DataError(
                f"{name}:{line}: this row has {len(row)} cells, and the table has {width} columns. "
                "Put quotes around a cell that holds the separator, or name that with --separator "
                "or data.separator."
            )
        if blanks:
            if width == 1:
                yield from blanks
            else:
                message = f"{name}:{blanks[0][1]}: this row is empty, and gets no prediction."
                warnings.add("empty", message, len(blanks))
            blanks = []
        yield (row if len(row) == width else row[:width]), line
    for row, line in footer:
        _warn_of_skipped(row, f"{name}:{line}", "stands below the table", warnings)


def _is_blank(row: Row) -> bool:
    return not (row and row[0].strip()) and not "".join(row).strip()


def _warn_of_skipped(row: Row, place: str, what: str, warnings: Warnings) -> None:
    if not row[0].startswith("```"):
        warnings.add(what, f"{place}: {' '.join(row).strip()[:40]!r} {what}, and is skipped.")


def _skip_top(
    rows: Iterator[tuple[list[str], int]], layout: Layout, name: str, warnings: Warnings
) -> None:
    kinds = ["stands above the table"] * layout.skipped
    if layout.has_header:
        kinds += [""] * layout.header_rows
    if layout.has_units:
        kinds.append("looks like a second header")
    filled = (each for each in rows if not _is_blank(each[0]))
    for what, (row, line) in zip(kinds, filled, strict=False):
        if what:
            _warn_of_skipped(row, f"{name}:{line}", what, warnings)
