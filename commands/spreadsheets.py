"""Tables as CSV or TSV, in which no spreadsheet finds a formula, whatever separator it assumes."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Sequence
from typing import IO

from oarlock.system.escapes import visible

_SIGNS = r"[-+=@\uff0d\uff0b\uff1d\uff20]"  # and their full-width forms
_NUMBER = r"[-+](?:(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?)?"  # or a sign alone
_BREAKS = r";|\t\r\n\x0b\x0c\x85\u2028\u2029"  # where a cell or a row may be taken to end
_SKIPPED = r" \x01-\x08\x0e-\x1f\xa0\u200b\u3000\ufeff"  # a spreadsheet may drop these in front


class TableWriter:
    """Writes rows, with a quote in front of whatever would start a formula."""

    def __init__(self, stream: IO[str], separator: str) -> None:
        self._stream = stream
        self._is_terminal = stream.isatty()
        # The csv module quotes only the line ends that it writes itself, so it is given both.
        self._rows = csv.writer(self, delimiter=separator, lineterminator="\r\n")
        breaks = _BREAKS if separator == "," else _BREAKS + ","
        at_start = rf"\A(?=[{_SKIPPED}\t\r\n]*(?!{_NUMBER}\Z){_SIGNS})"
        # After a separator that is not the file's own, a quote opens a cell, and is dropped too.
        further_on = rf'(?<=([{breaks}]))(?=[{_SKIPPED}"]*(?!{_NUMBER}(?:\1|\Z)){_SIGNS})'
        self._formula = re.compile(f"{at_start}|{further_on}")
        self._needs_care = re.compile(rf"{_SIGNS}|\x00").search

    def write(self, row: str) -> None:
        """Takes a row from the csv module."""
        line = row.removesuffix("\r\n") + "\n"
        self._stream.write(visible(line) if self._is_terminal else line)

    def _as_text(self, cell: str) -> str:
        if not self._needs_care(cell):
            return cell
        # Many readers refuse a NUL, and Python 3.10 cannot write one.
        return self._formula.sub("'", cell.replace("\0", ""))

    def write_titles(self, titles: Iterable[str]) -> None:
        self._rows.writerow(map(self._as_text, titles))

    def write_columns(self, columns: Iterable[Sequence[str]]) -> None:
        safe = (
            map(self._as_text, cells) if self._needs_care("".join(cells)) else cells
            for cells in columns
        )
        self._rows.writerows(zip(*safe, strict=True))
