"""Which decimal mark, and which order of day and month, each column of a file has.

A column is read in one way throughout. Where its cells so far leave that open, the rest of the
file is looked at, then the other columns, and then the training file.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.data.read_options import ReadOptions
from oarlock.data.sniff import dates, numbers
from oarlock.data.sniff.series_cells import written_steps

Columns = Sequence[Any]  # the cells of each column, in some of the rows
_FEW = 3  # different numbers such as 1.007; fewer may have three decimals by chance


class _Survey:
    """What each column shows, by position, as far as the file has been looked at."""

    def __init__(self, parts: Iterable[Columns], missing: Collection[str]) -> None:
        self._parts = iter(parts)
        self._missing = missing
        self.decimals: dict[int, str] = {}
        self.marks: set[str] = set()  # the decimal marks of all the columns
        self.orders: dict[int, str] = {}
        self._grouped: dict[int, set[str]] = defaultdict(set)
        self._with_hundreds: set[int] = set()

    def look_until(self, is_enough: Callable[[], object]) -> None:
        while not is_enough() and (columns := next(self._parts, None)) is not None:
            for position, cells in enumerate(columns):
                is_known = position in self.decimals or position in self.orders
                if not is_known and not isinstance(cells, np.ndarray):
                    self._look_at(position, written_texts(cells, self._missing))

    def _look_at(self, position: int, texts: list[str]) -> None:
        if order := dates.shown_order(texts):
            self.orders[position] = order
        elif 2 * sum(map(numbers.looks_like_number, texts[:9])) <= len(texts[:9]):
            return
        elif decimal := numbers.shown_decimal(texts):
            self.decimals[position] = decimal
            self.marks.add(decimal)
        else:
            if len(self._grouped[position]) < _FEW:
                self._grouped[position].update(text for text in texts if "." in text)
            if position not in self._with_hundreds and any(map(numbers.is_hundreds, texts)):
                self._with_hundreds.add(position)

    def has_thousands(self, position: int) -> bool:
        """Whether it is like 957 beside 1.007, as no program writes decimals."""
        return position in self._with_hundreds and len(self._grouped[position]) >= _FEW


def written_texts(cells: Iterable[object], missing: Collection[str]) -> list[str]:
    """The different values among the cells, but for typed numbers and what is missing."""
    texts = dict.fromkeys([cell.strip() for cell in cells if type(cell) is str])
    return [text for text in texts if text.casefold() not in missing]


class Notation:
    """The decimal marks and the orders of dates of one file, settled as it is read.

    `read_again` gives the file's parts from its start, or only the first part of a stream.
    """

    def __init__(
        self,
        options: ReadOptions,
        missing: Collection[str],
        separator: str,
        read_again: Callable[[], Iterator[Columns]],
    ) -> None:
        self._options = options
        self._missing = missing
        self._separator = separator
        self._survey = _Survey(read_again(), missing)
        self.decimals: dict[int, str] = {}  # those that are settled, by position
        self.orders: dict[int, str] = {}
        self.inferred: set[int] = set()  # those whose points only other columns make thousands

    def decimal(self, position: int, cells: Sequence[object], has_commas: bool) -> str:
        """A column's decimal mark, given its next cells. Empty while none has a point or a comma.

        Raises AmbiguousError if nothing shows it.
        """
        if position in self.decimals:
            return self.decimals[position]
        texts = written_texts(cells[:3], self._missing)  # they mostly do, and a table may be wide
        if has_commas or self._options.decimal == "," or not numbers.shown_decimal(texts):
            texts = written_texts(cells, self._missing)
        if not any("." in text or "," in text for text in texts):
            return ""
        self.decimals[position] = self._find_decimal(position, texts)
        return self.decimals[position]

    def _find_decimal(self, position: int, texts: list[str]) -> str:
        own = numbers.shown_decimal(texts)
        if given := self._options.decimal:
            is_plain = own == "." and self._separator in ("", ",") and "," not in "".join(texts)
            return "." if is_plain and not any(map(numbers.is_either, texts)) else given
        if own or not any(map(numbers.is_either, texts)):
            return own or "."
        shown = self._survey.decimals
        self._survey.look_until(lambda: position in shown or self._survey.marks == {"."})
        if position in shown:
            return shown[position]
        if any("," in text for text in texts):
            return self._of_commas()
        return self._of_points(position)

    def _of_commas(self) -> str:
        """The decimal mark of a column in which every number with a mark is like 1,234."""
        if len(others := self._survey.marks) == 1:
            return min(others)
        if not self._options.usual_decimal:
            raise numbers.AmbiguousError(numbers.EITHER_COMMA)
        return self._options.usual_decimal

    def _of_points(self, position: int) -> str:
        """The decimal mark of a column in which every number with a mark is like 1.234."""
        others = self._survey.marks
        usual = self._options.usual_decimal
        has_thousands = self._survey.has_thousands(position)
        if others == {"."} or (usual == "." and not others):
            return "."
        if self._separator in ("", ","):  # then a decimal comma is rare
            is_open = has_thousands
        elif others == {","}:
            if not has_thousands:
                self.inferred.add(position)
            return ","
        else:
            is_new = not self._options.column_names
            is_open = has_thousands or bool(others or usual) or (is_new and self._separator == ";")
        if is_open:
            raise numbers.AmbiguousError(numbers.EITHER_POINT)
        return "."

    def series_decimal(self, position: int, cells: Iterable[object]) -> str:
        """The decimal mark of the steps in a column of series. Empty while nothing shows it."""
        if position in self.decimals:
            return self.decimals[position]
        given = self._options.decimal
        usual = self._options.usual_decimal
        steps = (written_steps(cell, (given or usual) == ",") for cell in cells)
        own = next(filter(None, map(numbers.shown_decimal, steps)), "")
        # A program writes its lists with points, whatever it does with its other numbers.
        if decimal := "." if own == "." else given or own:
            self.decimals[position] = decimal
        return decimal or usual

    def date_order(self, position: int, cells: Iterable[object]) -> str:
        """One of DATE_ORDERS, given a column's next cells. Empty while nothing shows it."""
        if position not in self.orders:
            texts = written_texts(cells, self._missing)
            if not (order := self._options.date_order or self._find_order(position, texts)):
                return ""
            self.orders[position] = order
        return self.orders[position]

    def _find_order(self, position: int, texts: list[str]) -> str:
        if own := dates.shown_order(texts):
            return own
        if not (open_date := next(filter(dates.is_either, texts), None)):
            return ""
        shown = self._survey.orders
        self._survey.look_until(lambda: position in shown)
        if position in shown:
            return shown[position]
        if len(others := set(shown.values())) == 1:
            return others.pop()
        return self._options.usual_date_order or dates.customary_order(open_date)
