"""CoNLL: a token on each line, and a blank line after each sentence. A row is a sentence."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from oarlock.data.hints import Hints
from oarlock.data.notes import Notes
from oarlock.data.sources.header import numbered
from oarlock.data.sources.lines import Lines
from oarlock.data.table import Table, in_parts
from oarlock.errors import DataError

_NOTE = re.compile(r"-DOCSTART-|# \S+ = |# new(doc|par)")


def _cells(line: str) -> list[str]:
    # Not str.split, which also cuts at a no-break space.
    parts = (
        part.strip(" ") for part in line[:-1].split("\t" if "\t" in line.strip(" \t\n") else " ")
    )
    return [part.strip("\t") for part in parts if part.strip("\t")]


def _widths(head: list[str]) -> Counter[int]:
    return Counter(len(_cells(line)) for line in head if not _NOTE.match(line))


def is_conll(head: list[str]) -> bool:
    widths, inner = _widths(head), "".join(head).strip()
    breaks, tokens = len(re.findall(r"\n[ \t]*\n", inner)), widths.total() - widths.pop(0, 0)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    return width > 1 and count >= 0.95 * tokens and 2 <= breaks <= tokens / 2


def read_conll(lines: Lines, hints: Hints, notes: Notes) -> Table:
    widths = _widths(lines.head)
    del widths[0]
    if not widths:
        raise DataError(f"{lines.name}: the file holds no tokens.")
    width = widths.most_common(1)[0][0]

    def sentences() -> Iterator[tuple[list[list[str]], int]]:
        tokens: list[list[str]] = []
        start = 0
        for cells in (_cells(line) for line in lines if not _NOTE.match(line)):
            if len(cells) == width:  # even if it starts with #, which is a token in newspaper text
                start = start if tokens else lines.count
                tokens.append(cells)
            elif cells and not cells[0].startswith("#"):
                raise DataError(
                    f"{lines.name}:{lines.count}: this line has {len(cells)} columns, and the "
                    "others "
                    f"have {width}. A line is one token, and a blank line ends a sentence."
                )
            elif tokens and not cells:
                yield list(map(list, zip(*tokens, strict=True))), start
                tokens = []
        if tokens:
            yield list(map(list, zip(*tokens, strict=True))), start

    parts = in_parts(sentences(), lines.is_waiting if lines.is_stream else None)
    return Table(lines.name, numbered(width), parts, hints, notes, kind="conll")
