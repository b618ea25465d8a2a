"""Columns of plain text. They never wrap or cut a name, so that they read the same in a log."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from oarlock.commands.streams import one_line


def table(rows: Iterable[Sequence[str]], align: str) -> str:
    """`align` has a < or > for each column."""
    rows = [list(map(one_line, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(row, align, widths, strict=True)
        ).rstrip()
        for row in rows
    )
