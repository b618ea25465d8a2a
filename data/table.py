"""What every reader makes of its files: named columns of cells, a chunk of rows at a time."""

from __future__ import annotations

import contextlib
import functools
import gc
import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
import numpy.typing as npt

from oarlock.data.cells import dates, numbers
from oarlock.data.cells.lists import written_list
from oarlock.data.cells.names import column_key
from oarlock.data.cells.series import SeriesParser
from oarlock.data.hints import Hints
from oarlock.data.image_files import ImageFiles
from oarlock.data.notes import Notes
from oarlock.errors import DataError, suggest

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
_TOTALS = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


@dataclass
class Table:
    """It can be read once."""

    name: str
    names: list[str]
    parts: Iterable[Part]
    hints: Hints
    notes: Notes = field(default_factory=Notes)
    folder: Path = Path()  # where its paths start
    kind: str = "table"
    has_lines: bool = True  # or else rows
    files: Sequence[Path] = ()  # those that it is read from
    # Typed numbers, and those between commas, have no points between their thousands.
    points_are_decimal: bool = True

    def __post_init__(self) -> None:
        self.missing = frozenset(("", *(value.casefold() for value in self.hints.missing_values)))
        self._parts = iter(self.parts)
        self._positions: dict[str, int] = {}
        self._settled: dict[tuple[str, str], str] = {}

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
        """The position of a column, by its name or else by its number."""
        alike = [i for i, own in enumerate(self.names) if own == name] or [
            i
            for i, own in enumerate(self.names)
            if column_key(own) == column_key(name) != "" and not name.lstrip("-").isdigit()
        ]
        if len(alike) > 1:
            raise DataError(
                f"{self.name}: columns {alike[0] + 1} and {alike[1] + 1} are both named {name!r}. "
                "Rename one."
            )
        is_number = name.removeprefix("-").isdecimal() and name not in self.hints.column_names
        if not alike and is_number and 1 <= abs(int(name)) <= len(self.names):
            return int(name) - 1 if int(name) > 0 else len(self.names) + int(name)
        return alike[0] if alike else None

    def position(self, name: str) -> int:
        if name not in self._positions:
            if (found := self.find(name)) is None:
                others = [
                    own for own in self.names if own not in self.hints.column_names
                ] or self.names
                hint = (
                    f"There are {len(self.names)}."
                    if name.lstrip("-").isdigit()
                    else suggest(name, others)
                )
                raise DataError(f"{self.name}: it has no column {name!r}. {hint}")
            self._positions[name] = found
        return self._positions[name]

    def _sample(self, position: int) -> list[str]:
        cells = self.head.columns[position]
        if isinstance(cells, np.ndarray):
            return []
        distinct = (cell for cell in dict.fromkeys(c for c in cells if isinstance(c, str)))
        return [
            cell
            for cell in itertools.islice(distinct, 500)
            if cell.strip().casefold() not in self.missing
        ]

    @functools.cached_property
    def _decimal_votes(self) -> Counter[str]:
        samples = (self._sample(position)[:50] for position in range(len(self.names)))
        numeric = (cells for cells in samples if all(map(numbers.looks_like_number, cells)))
        return numbers.decimal_votes(itertools.chain.from_iterable(numeric))

    def decimal(self, name: str) -> str:
        """A column's decimal mark. Empty if nothing shows it."""
        if ("decimal", name) not in self._settled:
            self._settled["decimal", name] = self._find_decimal(name)
        return self._settled["decimal", name]

    def _find_decimal(self, name: str) -> str:
        """As told, else by its own cells, by the other columns', or by the training file."""
        cells, hints = self._sample(self.position(name)), self.hints
        has_commas = any("," in cell for cell in cells)
        pointed = next((cell.strip() for cell in cells if "." in cell), None)
        if pointed and not has_commas and self.points_are_decimal:
            return "."
        if known := hints.decimal or _winner(numbers.decimal_votes(cells)):
            return known
        others = _winner(self._decimal_votes)
        if has_commas:
            return others or hints.usual_decimal
        if pointed and (others or hints.usual_decimal) == ",":
            found = f"{self.name}: column {name!r}: {pointed!r}"
            if not others:
                raise DataError(
                    f"{found} may have a decimal point or, like the training file, a point "
                    "between thousands. Give --decimal . or --decimal ,"
                )
            self.notes.add(
                ("thousands", name),
                f"{found} is read as thousands, since other columns have decimal commas. "
                "--decimal settles that.",
            )
        return others

    def date_order(self, name: str) -> str:
        if ("order", name) not in self._settled:
            self._settled["order", name] = (
                self.hints.date_order
                or _winner(dates.order_votes(set(self.head.texts(name))))
                or self.hints.usual_date_order
            )
        return self._settled["order", name]

    def settled(self, what: str) -> set[str]:
        """The decimal marks, or the orders of dates, that its columns turned out to have."""
        return {value for (kind, _), value in self._settled.items() if kind == what and value}


def _winner(votes: Counter[str]) -> str:
    return max(votes, key=votes.__getitem__, default="")


@dataclass
class Chunk:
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
        for cells in self.columns:
            if isinstance(cells[-1], str) and (last := cells[-1].strip()):
                recurs = any(isinstance(cell, str) and cell.strip() == last for cell in cells[:-1])
                return bool(_TOTALS.fullmatch(last)) and not recurs
        return False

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
        """NaN where one is missing."""
        values = self._plain_numbers(name)
        if values is None:
            decimal = self.table.decimal(name)

            def parse(text: str) -> float:
                return (
                    math.nan
                    if text.casefold() in numbers.NO_NUMBER
                    else numbers.parse_number(text, decimal, unit)
                )

            fix = (
                "Correct it; or if it stands for no value, list it in data.missing_values (init "
                "--missing)."
            )
            values = self._parsed(name, parse, f"is not a number. {fix}")
        if (huge := abs(values) > _LARGEST).any():
            raise DataError(
                self.about(int(huge.argmax()), name, "is too large. Correct or empty it.")
            )
        return values

    def _plain_numbers(self, name: str) -> Floats | None:
        cells, table = self.cells(name), self.table
        try:
            if not isinstance(cells, np.ndarray):
                if "_" in "".join(cells) or table.decimal(name) == ",":  # Python takes 1_0 for 10
                    return None
                cells = [cell if cell else "nan" for cell in cells] if "" in cells else cells
            values = np.array(cells, np.float64)
        except (ValueError, TypeError):
            return None
        marks = [
            float(text)
            for text in table.missing
            if text.lstrip("-").replace(".", "", 1).isdecimal()
        ]
        return np.where(np.isin(values, marks), np.nan, values) if values.ndim == 1 else None

    def series(self, name: str) -> list[Floats]:
        """Each cell's series of numbers, as [steps, channels], with NaN for a missing step."""
        hints = self.table.hints
        parser = SeriesParser(self.table.missing, hints.decimal, hints.usual_decimal)
        return self._each_cell(name, parser.parse)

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
        order = self.table.date_order(name)
        problem = "is not a date. Write it as 2024-01-31, with or without a time."
        return self._parsed(name, lambda text: dates.parse_date(text, order, in_utc), problem)

    def _parsed(self, name: str, parse: Callable[[str], float], problem: str) -> Floats:
        texts = self.texts(name)
        values = dict.fromkeys(texts, math.nan)
        for text in values:
            try:
                if text.casefold() not in self.table.missing:
                    values[text] = parse(text)
            except ValueError as error:
                reason = str(error) if isinstance(error, numbers.CellError) else problem
                raise DataError(self.about(texts.index(text), name, reason)) from None
        return np.array([values[text] for text in texts])


def as_text(cell: object) -> str:
    if isinstance(cell, list | tuple | np.ndarray):
        return " ".join(map(as_text, cell))
    if isinstance(cell, bool):
        return str(cell).lower()
    return "" if cell is None or cell != cell else str(cell)


def as_cell(value: object) -> Any:
    """A typed value as a table holds it: a list stays one, and the rest is text."""
    return value if isinstance(value, list) else as_text(value)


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
