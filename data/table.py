"""What every reader makes of its files: named columns of cells, a chunk of rows at a time."""

from __future__ import annotations

import contextlib
import functools
import gc
import itertools
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
import numpy.typing as npt

from oarlock.data.column_index import ColumnIndex
from oarlock.data.images.lookup import ImageFiles
from oarlock.data.notes import Warnings
from oarlock.data.read_options import ReadOptions
from oarlock.data.sniff import dates, numbers
from oarlock.data.sniff.lists import written_list
from oarlock.data.sniff.notation import Notation
from oarlock.data.sniff.series_cells import SeriesParser
from oarlock.errors import DataError

Cells: TypeAlias = (
    "Sequence[Any] | npt.NDArray[Any]"  # texts, lists, arrays; or an array of numbers
)
Part: TypeAlias = (
    "tuple[Sequence[Cells], Sequence[int | str]]"  # columns, and each row's line or file
)
Floats: TypeAlias = npt.NDArray[np.float64]
Parsed = TypeVar("Parsed")

CHUNK_ROWS = 4096
_LARGEST = float(np.finfo(np.float32).max)
_KEPT = (str, list)
_TOTALS = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


class TypedNumber(str):
    """The text of a number that the file holds as one. Its point is a decimal point."""

    __slots__ = ()


@dataclass
class Table:
    """The named columns of a file, which come in chunks of rows. It can be read once."""

    name: str
    names: list[str]
    parts: Iterable[Part]
    options: ReadOptions
    notes: Warnings = field(default_factory=Warnings)
    folder: Path = Path()  # where its paths start
    kind: str = "table"
    has_lines: bool = True  # or else rows
    files: Sequence[Path] = ()  # those that it is read from
    points_are_decimal: bool = True  # its numbers are typed, though its cells may be plain texts
    separator: str = ""  # between its cells, in a text file
    nameless: Collection[str] = ()  # the columns whose header cell is empty
    # The same table from its start, to look ahead in. A stream has none.
    open_again: Callable[[], Table] | None = None

    def __post_init__(self) -> None:
        self.missing = frozenset(("", *(value.casefold() for value in self.options.missing_values)))
        self.no_number = self.missing | numbers.NO_NUMBER
        self.missing_numbers = numbers.missing_numbers(self.missing)
        self.notation = Notation(self.options, self.no_number, self.separator, self._read_again)
        self._parts = iter(self.parts)
        self._index = ColumnIndex(self.name, self.names, self.options.column_names)

    def _read_again(self) -> Iterator[Sequence[Cells]]:
        for chunk in self.open_again() if self.open_again else [self.head]:
            yield chunk.columns

    @functools.cached_property
    def head(self) -> Chunk:
        return Chunk(self, *next(self._parts, ([[] for _ in self.names], [])))

    @functools.cached_property
    def image_files(self) -> ImageFiles:
        """The images beside the table, which its cells may name."""
        return ImageFiles(self.folder, self.name)

    def __iter__(self) -> Iterator[Chunk]:
        first = [self.head] if len(self.head) else []
        return itertools.chain(first, (Chunk(self, *part) for part in self._parts))

    def find(self, name: str) -> int | None:
        """The position of a column: by its name, by another spelling of that, or by its number."""
        return self._index.find(name)

    def position(self, name: str) -> int:
        """As `find`, but raises DataError for a column that is not there."""
        return self._index.position(name)

    def settled(self, what: str) -> set[str]:
        """The marks ("decimal"), or the orders of dates ("order"), that its columns have shown."""
        found = self.notation.decimals if what == "decimal" else self.notation.orders
        return set(found.values())


@dataclass
class Chunk:
    """Some rows of a table, by column. `places` has each row's line, number or file."""

    table: Table
    columns: Sequence[Cells]
    places: Sequence[int | str]
    _texts: dict[str, list[str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.places)

    def where(self, chosen: npt.NDArray[np.bool_]) -> Chunk:
        if chosen.all():
            return self
        flags = chosen.tolist()
        columns = [
            c[chosen] if isinstance(c, np.ndarray) else list(itertools.compress(c, flags))
            for c in self.columns
        ]
        return Chunk(self.table, columns, list(itertools.compress(self.places, flags)))

    def without_totals(self) -> Chunk:
        """For the last chunk of a file."""
        if not self._ends_in_totals():
            return self
        last = len(self) - 1
        self.table.notes.add(
            "totals", f"{self.place(last)}: this is a row of totals, and is skipped."
        )
        return self.where(np.arange(len(self)) < last)

    def _ends_in_totals(self) -> bool:
        if len(self) < 3 or self.table.kind != "table":
            return False
        filled = (c for c in self.columns if isinstance(c[-1], str) and c[-1].strip())
        first = next(filled, [""])
        if not _TOTALS.fullmatch(first[-1].strip()):
            return False
        # A word that other rows have too makes it a row like them.
        words = (c for c in filled if any(map(str.isalpha, c[-1])))
        worded = (c for c in words if c[-1].strip().casefold() not in self.table.no_number)
        return not any(map(_recurs, [first, *worded]))

    def place(self, row: int) -> str:
        place = self.places[row]
        if isinstance(place, str):
            return place
        return (
            f"{self.table.name}:{place}"
            if self.table.has_lines
            else f"{self.table.name}, row {place}"
        )

    def about(self, row: int, name: str, problem: str) -> str:
        value = self.texts(name)[row]
        return (
            f"{self.place(row)}: column {name!r}: {value[:60] + '...' * (len(value) > 60)!r} "
            f"{problem}"
        )

    def note(self, kind: str, name: str, rows: npt.NDArray[np.bool_], problem: str) -> None:
        if rows.any():
            self.table.notes.add(
                (kind, name), self.about(int(rows.argmax()), name, problem), int(rows.sum())
            )

    def cells(self, name: str) -> Cells:
        return self.columns[self.table.position(name)]

    def texts(self, name: str) -> list[str]:
        if name not in self._texts:
            cells = self.cells(name)
            if isinstance(cells, np.ndarray) and cells.ndim == 1:
                found = [
                    text.removesuffix(".0") if text != "nan" else ""
                    for text in cells.astype(str).tolist()
                ]
            else:
                try:
                    found = list(map(str.strip, cells))
                except TypeError:
                    found = [as_text(cell).strip() for cell in cells]
            self._texts[name] = found
        return self._texts[name]

    def blanks(self, name: str) -> npt.NDArray[np.bool_]:
        """Where a column has no value."""
        texts = self.texts(name)
        missing = {text for text in set(texts) if text.casefold() in self.table.missing}
        return (
            np.array([text in missing for text in texts]) if missing else np.zeros(len(texts), bool)
        )

    def numbers(self, name: str, unit: str = "") -> Floats:
        """A column's numbers, with NaN where one is missing."""
        cells = self.cells(name)
        if isinstance(cells, np.ndarray) and cells.ndim == 1 and cells.dtype.kind in "biuf":
            values = cells.astype(np.float64)
            if np.isinf(values).any():
                values = self._written_numbers(name, unit)
        else:
            values = self._written_numbers(name, unit)
        if self.table.missing_numbers:
            values[np.isin(values, self.table.missing_numbers)] = np.nan
        if (huge := abs(values) > _LARGEST).any():
            raise DataError(
                self.about(int(huge.argmax()), name, "is too large. Correct or empty it.")
            )
        return values

    def _written_numbers(self, name: str, unit: str) -> Floats:
        cells = self.cells(name)
        try:
            texts = cast("Sequence[str]", cells)
            joined = "".join(texts)
        except TypeError:
            texts = self.texts(name)
            joined = "".join(texts)
        decimal = self._decimal(name, joined)
        if decimal == ",":
            texts = [t.replace(".", ",") if type(t) is TypedNumber else t for t in texts]
        # Python takes 1_0 for 10, and knows no thousands.
        if "_" not in joined and not (decimal == "," and "." in joined):
            pointed = [text.replace(",", ".") for text in texts] if decimal == "," else texts
            if (values := _plain_numbers(pointed, self.table.no_number)) is not None:
                return values
        return self._parsed(
            name,
            texts,
            lambda text: numbers.parse_number(text, decimal, unit),
            f"is not a number. Correct it; or {numbers.LIST_IT}",
        )

    def _decimal(self, name: str, joined: str) -> str:
        """A column's decimal mark, given all its text in this chunk."""
        table = self.table
        if "," not in joined and ("." not in joined or table.points_are_decimal):
            return ""
        position = table.position(name)
        cells = self.cells(name)
        try:
            listed = cells.tolist() if isinstance(cells, np.ndarray) else cells
            decimal = table.notation.decimal(position, listed, "," in joined)
        except numbers.AmbiguousError as error:
            raise DataError(self._about_either(name, str(error))) from None
        if position in table.notation.inferred:
            table.notation.inferred.remove(position)
            why = "is read as thousands, since other columns have decimal commas."
            table.notes.add("thousands", self._about_either(name, f"{why} --decimal settles that."))
        return decimal

    def _about_either(self, name: str, problem: str) -> str:
        row = [numbers.is_either(text) for text in self.texts(name)].index(True)
        return self.about(row, name, problem)

    def series(self, name: str) -> list[Floats]:
        """Each cell's series of numbers, as [steps, channels], with NaN for a missing step."""
        table = self.table
        decimal = table.notation.series_decimal(table.position(name), self.cells(name))
        return self._each_cell(name, SeriesParser(table.no_number, decimal).parse)

    def lists(self, name: str, separator: str | None = None) -> list[list[str]]:
        """Each cell's items: those of a list, even one written as text, or else between separators.

        With no separator, a text is cut at spaces. None or NaN in a list is an empty item.
        """

        def items(cell: object) -> list[str]:
            if isinstance(cell, list | tuple | np.ndarray):
                return [as_text(item) for item in cell]
            text = as_text(cell).strip()
            if (written := written_list(text)) is not None:
                return [as_text(item) for item in written]
            return [item.strip() for item in text.split(separator or None)] if text else []

        return self._each_cell(name, items)

    def _each_cell(self, name: str, parse: Callable[[Any], Parsed]) -> list[Parsed]:
        found: list[Parsed] = []
        try:
            for cell in self.cells(name):
                found.append(parse(cell))
        except numbers.CellError as error:
            raise DataError(self.about(len(found), name, str(error))) from None
        return found

    def dates(self, name: str, in_utc: bool = False) -> Floats:
        """A column's dates in seconds since 1970, with NaN where one is missing."""
        texts = self.texts(name)
        order = self.table.notation.date_order(self.table.position(name), texts)
        problem = "is not a date. Write it as 2024-01-31, with or without a time."
        return self._parsed(
            name, texts, lambda text: dates.parse_date(text, order, in_utc), problem
        )

    def _parsed(
        self, name: str, texts: Sequence[str], parse: Callable[[str], float], problem: str
    ) -> Floats:
        values = dict.fromkeys(texts, math.nan)
        for text in values:
            try:
                if text.strip().casefold() not in self.table.no_number:
                    values[text] = parse(text.strip())
            except ValueError as error:
                reason = str(error) if isinstance(error, numbers.CellError) else problem
                raise DataError(self.about(list(texts).index(text), name, reason)) from None
        return np.array([values[text] for text in texts])


def _plain_numbers(texts: Sequence[str], missing: Collection[str]) -> Floats | None:
    """The quick way. None unless each text is missing, or a finite number as Python writes it."""
    try:
        values = np.array([text or "nan" for text in texts] if "" in texts else texts, np.float64)
    except ValueError:
        known = ["nan" if text.strip().casefold() in missing else text for text in texts]
        try:
            values = np.array(known, np.float64)
        except ValueError:
            return None
    return None if np.isinf(values).any() else values


def _recurs(cells: Cells) -> bool:
    """Whether the last cell's text is also that of an earlier one."""
    return any(isinstance(cell, str) and cell.strip() == cells[-1].strip() for cell in cells[:-1])


def as_text(cell: object) -> str:
    if isinstance(cell, list | tuple | np.ndarray):
        return " ".join(map(as_text, cell))
    if isinstance(cell, bool):
        return str(cell).lower()
    return "" if cell is None or cell != cell else str(cell)


def as_cell(value: object) -> Any:
    """A typed value as a table holds it: a list stays one, and the rest is text."""
    if type(value) is float and value == value:
        return TypedNumber(value)
    return value if isinstance(value, _KEPT) else as_text(value)


def in_parts(
    rows: Iterable[tuple[Sequence[Any], int | str]], is_waiting: Callable[[], bool] | None = None
) -> Iterator[Part]:
    """Gathers rows, each with its place. A part also ends where a stream pauses."""
    remaining = iter(rows)
    while True:
        cells: list[Sequence[Any]] = []
        places: list[int | str] = []
        with _without_collection():
            for row, place in remaining:
                cells.append(row)
                places.append(place)
                is_full = len(cells) == (CHUNK_ROWS if len(row) <= 256 else CHUNK_ROWS // 8)
                if is_full or (is_waiting and is_waiting()):
                    break
            columns = list(zip(*cells, strict=True))
            del cells
        if not places:
            return
        yield columns, places


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """Thousands of new lists set off the garbage collector again and again, and none is garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
