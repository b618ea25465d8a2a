"""The cell parsers that the readers of files hand to their tables."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

import numpy as np

from oarlock.data.cells import CellError, Cells, Floats, TypedNumber, plain_numbers
from oarlock.data.sniff import dates, lists, numbers
from oarlock.data.sniff.notation import Notation
from oarlock.data.sniff.series_cells import SeriesParser
from oarlock.data.table import NOT_A_DATE, NOT_A_NUMBER, CellParser, Chunk, Table
from oarlock.errors import DataError

_TOTALS = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_FEWEST_STEPS = 4  # of a series that is not in brackets


class SniffingParser(CellParser):
    """Reads cells as people and programs write them: 1.234,5 kg, 31/1/24, NA, `[1, 2]`.

    It is for a file whose numbers are typed, such as Parquet, and whose strings may be anything.
    """

    points_are_decimal = True

    def __init__(self, table: Table) -> None:
        self._table = table
        self.missing = frozenset(("", *map(str.casefold, table.options.missing_values)))
        self.no_number = self.missing | numbers.NO_NUMBER
        self.missing_numbers = numbers.missing_numbers(self.missing)
        self._notation = Notation(table.options, self.no_number, table.separator, self._read_again)

    def _read_again(self) -> Iterator[Sequence[Cells]]:
        table = self._table
        for chunk in table.open_again() if table.open_again else [table.head]:
            yield chunk.columns

    def numbers(self, chunk: Chunk, name: str, unit: str) -> Floats:
        try:
            texts = cast("Sequence[str]", chunk.cells(name))
            joined = "".join(texts)
        except TypeError:
            texts = chunk.texts(name)
            joined = "".join(texts)
        decimal = self._decimal(chunk, name, joined)
        if decimal == ",":
            texts = [t.replace(".", ",") if type(t) is TypedNumber else t for t in texts]
        # Python takes 1_0 for 10, and knows no thousands.
        if "_" not in joined and not (decimal == "," and "." in joined):
            pointed = [text.replace(",", ".") for text in texts] if decimal == "," else texts
            if (values := plain_numbers(pointed, self.no_number)) is not None:
                return values
        return chunk.parse_texts(
            name, texts, lambda text: numbers.parse_number(text, decimal, unit), NOT_A_NUMBER
        )

    def _decimal(self, chunk: Chunk, name: str, joined: str) -> str:
        """A column's decimal mark, given all its text in this chunk."""
        if "," not in joined and ("." not in joined or self.points_are_decimal):
            return ""
        position = self._table.position(name)
        cells = chunk.cells(name)
        try:
            listed = cells.tolist() if isinstance(cells, np.ndarray) else cells
            decimal = self._notation.decimal(position, listed, "," in joined)
        except numbers.AmbiguousError as error:
            raise DataError(_about_ambiguous(chunk, name, str(error))) from None
        if position in self._notation.inferred:
            self._notation.inferred.remove(position)
            problem = (
                "is read as thousands, since other columns have decimal commas. --decimal settles "
                "that (in a config, data.decimal)."
            )
            self._table.warnings.add("thousands", _about_ambiguous(chunk, name, problem))
        return decimal

    def dates(self, chunk: Chunk, name: str, in_utc: bool) -> Floats:
        texts = chunk.texts(name)
        order = self._notation.date_order(self._table.position(name), texts)
        return chunk.parse_texts(
            name, texts, lambda text: dates.parse_date(text, order, in_utc), NOT_A_DATE
        )

    def series(self, chunk: Chunk, name: str) -> list[Floats]:
        decimal = self._notation.series_decimal(self._table.position(name), chunk.cells(name))
        return chunk.parse_cells(name, SeriesParser(self.no_number, decimal).parse)

    def written_list(self, text: str) -> list[Any] | None:
        return lists.written_list(text)

    def is_number(self, text: str) -> bool:
        return numbers.looks_like_number(text)

    def is_date(self, text: str) -> bool:
        return dates.looks_like_date(text)

    def is_series(self, text: str) -> bool:
        if text[:1] + text[-1:] in ("(]", "[)"):  # an interval, as pandas' and R's cut write it
            return False
        try:
            items = lists.series_items(text, has_decimal_comma=False)
        except CellError:  # if it is one, reading it says what is wrong
            return text.startswith("[") and self.is_number(text.strip("[ ").partition(" ")[0])
        steps = [x for each in items[:50] for x in (each if isinstance(each, list) else [each])]
        count = sum(map(numbers.looks_like_number, steps))
        if text.startswith("["):
            return count >= len(steps) / 2
        if text.startswith("("):  # a tuple, such as a latitude and a longitude
            return count == len(steps) >= 2
        return count >= max(_FEWEST_STEPS, 0.8 * len(steps))

    def common_unit(self, texts: Iterable[str]) -> str:
        return numbers.common_unit(texts)

    def ends_in_totals(self, chunk: Chunk) -> bool:
        if len(chunk) < 3 or self._table.kind != "table":
            return False
        filled = (c for c in chunk.columns if isinstance(c[-1], str) and c[-1].strip())
        first = next(filled, [""])
        if not _TOTALS.fullmatch(first[-1].strip()):
            return False
        # A word that other rows have too makes it a row like them.
        words = (c for c in filled if any(map(str.isalpha, c[-1])))
        worded = (c for c in words if c[-1].strip().casefold() not in self.no_number)
        return not any(map(_recurs, [first, *worded]))

    def settled(self) -> dict[str, str]:
        fields = {}
        if set(self._notation.decimals.values()) == {","}:
            fields["decimal"] = ","
        if len(orders := set(self._notation.orders.values())) == 1:
            fields["date_order"] = orders.pop()
        return fields


class TextFileParser(SniffingParser):
    """The parser for a file whose numbers are text too, so that 1.500 may be fifteen hundred."""

    points_are_decimal = False


def _about_ambiguous(chunk: Chunk, name: str, problem: str) -> str:
    row = [numbers.is_either(text) for text in chunk.texts(name)].index(True)
    return chunk.about(row, name, problem)


def _recurs(cells: Cells) -> bool:
    """Whether the last cell's text is also that of an earlier one."""
    return any(isinstance(cell, str) and cell.strip() == cells[-1].strip() for cell in cells[:-1])
