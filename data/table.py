"""The table that all data comes as: named columns of cells, a chunk of rows at a time.

Nothing here guesses. The reader of a file hands its table a parser from `sniff/`, which does.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import logging
import math
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
import numpy.typing as npt

from oarlock.data.cells import (
    LARGEST_NUMBER,
    LIST_IT,
    CellError,
    Cells,
    Floats,
    TypedFlag,
    as_text,
    as_texts,
    column_cells,
    is_single,
    iso_seconds,
    plain_numbers,
)
from oarlock.data.column_index import ColumnIndex
from oarlock.data.images.lookup import ImageFiles
from oarlock.data.read_options import ReadOptions
from oarlock.data.spelling import USUALLY_MISSING
from oarlock.errors import DataError

# Some rows: their columns, and each row's line, number or file.
Part: TypeAlias = "tuple[Sequence[Cells], Sequence[int | str]]"
Parsed = TypeVar("Parsed")

CHUNK_ROWS = 4096
NOT_A_NUMBER = f"is not a number. Correct it; or {LIST_IT}"
NOT_A_DATE = "is not a date. Write it as 2024-01-31, with or without a time."
_LONGEST_QUOTED = 60  # characters of a cell, in a message
_log = logging.getLogger(__name__)


class Warnings:
    """What a user should know of a table. Each kind is said once, with how often it happened."""

    def __init__(self) -> None:
        self._first: dict[object, str] = {}
        self._counts: Counter[object] = Counter()

    def add(self, kind: object, message: str, count: int = 1) -> None:
        """Counts a warning. One about a column has the kind (topic, column)."""
        self._first.setdefault(kind, message)
        self._counts[kind] += count

    def messages(self, without: Collection[str] = ()) -> list[str]:
        """The first message of each kind, but for the topics in `without`."""
        messages = []
        for kind, message in self._first.items():
            if isinstance(kind, tuple) and kind[0] in without:
                continue
            count = self._counts[kind]
            messages.append(f"{message} ({count:,} in all)" if count > 1 else message)
        return messages

    def report(self) -> None:
        for message in self.messages():
            _log.warning("%s", message)


class CellParser:
    """Reads the cells of one table as numbers, dates, series and lists.

    This one takes typed values as they are. The subclass in `sniff/` reads what people write.
    """

    def __init__(self, table: Table) -> None:
        listed = table.options.missing_values
        if listed == USUALLY_MISSING:  # the user named none, and in typed data "NA" is a text
            listed = ()
        self.missing = frozenset(("", *map(str.casefold, listed)))
        self.no_number = self.missing  # what is missing where a number or a date belongs
        self.missing_numbers = [float(text) for text in listed if self.is_number(text)]

    def numbers(self, chunk: Chunk, name: str, unit: str) -> Floats:
        """The values of a column that is not an array of finite numbers."""
        texts = chunk.texts(name)
        if "True" in texts or "False" in texts:
            texts = [
                str(int(text == "True")) if isinstance(cell, TypedFlag) else text
                for text, cell in zip(texts, chunk.cells(name), strict=True)
            ]
        values = plain_numbers(texts, self.no_number)
        if values is None or "_" in "".join(texts):
            return chunk.parse_texts(name, texts, _finite_number, NOT_A_NUMBER)
        return values

    def dates(self, chunk: Chunk, name: str, in_utc: bool) -> Floats:
        parse = functools.partial(iso_seconds, in_utc=in_utc)
        return chunk.parse_texts(name, chunk.texts(name), parse, NOT_A_DATE)

    def series(self, chunk: Chunk, name: str) -> list[Floats]:
        return chunk.parse_cells(name, self._steps)

    def _steps(self, cell: object) -> Floats:
        if isinstance(cell, str) and cell.casefold() in self.missing:
            return np.zeros((0, 1))
        try:
            steps = np.array(cell, np.float64, ndmin=1)
        except (ValueError, TypeError, OverflowError):
            raise CellError("is not a list of numbers, nor a list of such lists.") from None
        if steps.ndim > 2:
            raise CellError("has more axes than steps and channels.")
        if (abs(steps) > LARGEST_NUMBER).any():
            raise CellError("has a step that is too large. Correct it, or write NaN.")
        steps[np.isin(steps, self.missing_numbers)] = np.nan
        return steps[:, None] if steps.ndim == 1 else steps

    def written_list(self, text: str) -> list[Any] | None:
        """The list that a text spells, or None."""
        return None

    def is_number(self, text: str) -> bool:
        with contextlib.suppress(ValueError):
            return math.isfinite(_finite_number(text))
        return False

    def is_date(self, text: str) -> bool:
        with contextlib.suppress(ValueError):
            return math.isfinite(iso_seconds(text))
        return False

    def is_series(self, text: str) -> bool:
        return False

    def common_unit(self, texts: Iterable[str]) -> str:
        """What most of these numbers have before or after them, such as $ or kg."""
        return ""

    def ends_in_totals(self, chunk: Chunk) -> bool:
        return False

    def settled(self) -> dict[str, str]:
        """The fields of the data section that the cells have shown, for later files to go by."""
        return {}


def _is_of_numbers(cells: Cells) -> bool:
    return isinstance(cells, np.ndarray) and cells.ndim == 1 and cells.dtype.kind in "biuf"


def _finite_number(text: str) -> float:
    if "_" in text:  # Python takes 1_0 for 10
        raise ValueError(text)
    if math.isinf(value := float(text)):
        raise CellError(f"is infinite. Correct it; or {LIST_IT}")
    return value


@dataclass(repr=False)
class Table:
    """Named columns, which come in chunks of rows, so that no file need fit in memory.

    `sources.open_table` makes one of a file or a folder, and it can be iterated over once.
    `from_columns` makes one of values in memory, and it can be read any number of times.

    >>> table = Table.from_columns({"size": [1.5, None], "colour": ["red", "NA"]})
    >>> [(chunk.numbers("size").tolist(), chunk.texts("colour")) for chunk in table]
    [([1.5, nan], ['red', 'NA'])]
    """

    name: str  # in messages
    names: list[str]  # of the columns
    parts: Iterable[Part]
    options: ReadOptions
    warnings: Warnings = field(default_factory=Warnings)
    folder: Path = Path()  # where the paths in its cells start
    kind: str = "table"  # or what its reader made it of, such as "folder" or "conll"
    has_lines: bool = True  # its places are lines of a file, and not numbers of rows
    files: Sequence[Path] = ()  # those that it is read from
    separator: str = ""  # between its cells, in a text file
    nameless: Collection[str] = ()  # the columns whose header cell is empty
    parser_type: type[CellParser] = CellParser
    is_in_memory: bool = False
    # The columns that a program has typed as "text" or as "category", whatever they look like.
    declared: Mapping[str, str] = field(default_factory=dict)
    label_of: Callable[[int], object] | None = None  # a row's label in pandas' index, by position
    # The same file from its start, for the parser to look ahead in. A stream has none.
    open_again: Callable[[], Table] | None = None

    def __post_init__(self) -> None:
        self.parser = self.parser_type(self)
        self.missing = self.parser.missing  # the texts that stand for no value, in lower case
        self._parts = iter(self.parts)
        self._index = ColumnIndex(self.name, self.names, self.options.column_names)

    @classmethod
    def from_columns(cls, columns: Mapping[str, Iterable[Any]], name: str = "the data") -> Table:
        """A table of arrays or lists, each with a value for every row.

        A value is a number, a text, a date, a list, an array, or an image's path or bytes. An array
        with more axes has one array for each row. None, NaN and "" are missing, and "NA" is not.
        """
        cells = {}
        for key, values in columns.items():
            if is_single(values):
                raise DataError(f"{name}: column {key!r} is one value. Give a list or an array.")
            if isinstance(values, np.ndarray) and values.dtype.kind == "c":
                raise DataError(f"{name}: column {key!r} is complex. Give its two parts apart.")
            cells[key] = column_cells(values)
        if not cells:
            raise DataError(f"{name}: it has no columns.")
        first = next(iter(cells))
        count = len(cells[first])
        for key, column in cells.items():
            if len(column) != count:
                raise DataError(
                    f"{name}: column {key!r} has {len(column)} rows, and {first!r} has {count}. "
                    "Give each column a value for every row."
                )
        parts = []
        for start in range(0, count, CHUNK_ROWS):
            stop = min(start + CHUNK_ROWS, count)
            pieces = [column[start:stop] for column in cells.values()]
            parts.append((pieces, range(start + 1, stop + 1)))
        names = list(map(str, cells))
        return cls(name, names, parts, ReadOptions(), has_lines=False, is_in_memory=True)

    def with_options(self, options: ReadOptions) -> Table:
        """The same table in memory, to be read with these options, and with no warnings yet."""
        if not self.is_in_memory:
            raise TypeError(f"{self.name} can be read only once. Give its path instead.")
        return dataclasses.replace(self, options=options, warnings=Warnings())

    def __str__(self) -> str:
        return self.name

    @functools.cached_property
    def head(self) -> Chunk:
        """The first chunk. Looking at it does not use it up."""
        return Chunk(self, *next(self._parts, ([[] for _ in self.names], [])))

    @functools.cached_property
    def image_files(self) -> ImageFiles:
        """The images beside the table, which its cells may name."""
        return ImageFiles(self.folder, self.name)

    def __iter__(self) -> Iterator[Chunk]:
        if self.is_in_memory:
            return (Chunk(self, *part) for part in self.parts)
        first = [self.head] if len(self.head) else []
        return itertools.chain(first, (Chunk(self, *part) for part in self._parts))

    def find(self, name: str) -> int | None:
        """The position of a column: by its name, by another spelling of that, or by its number."""
        return self._index.find(name)

    def position(self, name: str) -> int:
        """The position of a column, as `find` has it. Raises DataError if there is none."""
        return self._index.position(name)


TableSource: TypeAlias = Path | Table  # a file or a folder, or else a table in memory


@dataclass
class Chunk:
    """Some rows of a table, by column: the unit that is fitted on, encoded and predicted.

    `texts`, `numbers`, `dates`, `series` and `lists` read a column as that type, through the
    table's parser. A cell that cannot be read so raises a DataError with its place and its column.
    """

    table: Table
    columns: Sequence[Cells]
    places: Sequence[int | str]  # each row's line, number or file
    _texts: dict[str, list[str]] = field(default_factory=dict)
    _derived: dict[Hashable, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.places)

    def where(self, chosen: npt.NDArray[np.bool_]) -> Chunk:
        """The chosen rows."""
        if np.count_nonzero(chosen) == len(chosen):
            return self
        flags = chosen.tolist()
        columns = [
            c[chosen] if isinstance(c, np.ndarray) else list(itertools.compress(c, flags))
            for c in self.columns
        ]
        return Chunk(self.table, columns, list(itertools.compress(self.places, flags)))

    def without_totals(self) -> Chunk:
        """A table's last chunk without its row of totals, if the parser finds one."""
        if not self.table.parser.ends_in_totals(self):
            return self
        last = len(self) - 1
        self.table.warnings.add(
            "totals", f"{self.place(last)}: this is a row of totals, and is skipped."
        )
        return self.where(np.arange(len(self)) < last)

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        place = self.places[row]
        if isinstance(place, str):
            return place
        if self.table.has_lines:
            return f"{self.table.name}:{place}"
        label = f" (index {self.table.label_of(place - 1)!r})" if self.table.label_of else ""
        return f"{self.table.name}, row {place}{label}"

    def about(self, row: int, name: str, problem: str) -> str:
        """A message about a cell: its place, its column, its text and the problem."""
        value = self.texts(name)[row]
        if len(value) > _LONGEST_QUOTED:
            value = value[:_LONGEST_QUOTED] + "..."
        return f"{self.place(row)}: column {name!r}: {value!r} {problem}"

    def warn(self, topic: str, name: str, rows: npt.NDArray[np.bool_], problem: str) -> None:
        """Adds a warning about the marked cells of a column, if there are any."""
        if count := np.count_nonzero(rows):
            message = self.about(int(rows.argmax()), name, problem)
            self.table.warnings.add((topic, name), message, int(count))

    def cells(self, name: str) -> Cells:
        return self.columns[self.table.position(name)]

    def texts(self, name: str) -> list[str]:
        """A column's cells as texts, without spaces around them."""
        if name not in self._texts:
            cells = self.cells(name)
            if isinstance(cells, np.ndarray) and cells.ndim == 1:
                found = as_texts(cells)
            else:
                try:
                    found = list(map(str.strip, cells))
                except TypeError:
                    found = [as_text(cell).strip() for cell in cells]
            self._texts[name] = found
        return self._texts[name]

    def derived(self, key: Hashable, make: Callable[[], Parsed]) -> Parsed:
        """What `make` gives, made once for all the encoders that ask with this key."""
        if key not in self._derived:
            self._derived[key] = make()
        found: Parsed = self._derived[key]
        return found

    def blanks(self, name: str) -> npt.NDArray[np.bool_]:
        """Where a column has no value."""
        texts = self.texts(name)
        missing = {text for text in set(texts) if text.casefold() in self.table.missing}
        if not missing:
            return np.zeros(len(texts), bool)
        return np.array([text in missing for text in texts])

    def numbers(self, name: str, unit: str = "") -> Floats:
        """A column's numbers, with NaN where one is missing. `unit` is what they may carry."""
        cells = self.cells(name)
        parser = self.table.parser
        if _is_of_numbers(cells) and not np.isinf(cells).any():
            with np.errstate(invalid="ignore"):  # a signalling NaN is a missing value too
                values = np.array(cells, np.float64)
        else:
            values = parser.numbers(self, name, unit)
        if parser.missing_numbers:
            values[np.isin(values, parser.missing_numbers)] = np.nan
        if (huge := abs(values) > LARGEST_NUMBER).any():
            raise DataError(
                self.about(int(huge.argmax()), name, "is too large. Correct or empty it.")
            )
        return values

    def number_columns(self, names: Sequence[str], units: Sequence[str]) -> Floats:
        """The `numbers` of several columns, as [rows, columns]."""
        cells = [self.cells(name) for name in names]
        # Arrays are read together: for one row, each of NumPy's calls takes longer than its work.
        if all(map(_is_of_numbers, cells)) and not self.table.parser.missing_numbers:
            with np.errstate(invalid="ignore"):
                values = np.ascontiguousarray(np.array(cells, np.float64).T)
            if not (abs(values) > LARGEST_NUMBER).any():
                return values
        columns = [
            self.derived(("numbers", *each), functools.partial(self.numbers, *each))
            for each in zip(names, units, strict=True)
        ]
        return np.stack(columns, 1)

    def dates(self, name: str, in_utc: bool = False) -> Floats:
        """A column's dates in seconds since 1970, with NaN where one is missing."""
        return self.table.parser.dates(self, name, in_utc)

    def series(self, name: str) -> list[Floats]:
        """Each cell's series of numbers, as [steps, channels], with NaN for a missing step."""
        return self.table.parser.series(self, name)

    def lists(self, name: str, separator: str | None = None) -> list[list[str]]:
        """Each cell's items: those of a list, or else those of a text between separators.

        With no separator, a text is cut at spaces. None or NaN in a list is an empty item.
        """
        written_list = self.table.parser.written_list

        def items(cell: object) -> list[str]:
            if isinstance(cell, list | tuple | np.ndarray):
                return [as_text(item) for item in cell]
            text = as_text(cell).strip()
            if (written := written_list(text)) is not None:
                return [as_text(item) for item in written]
            return [item.strip() for item in text.split(separator or None)] if text else []

        return self.parse_cells(name, items)

    def parse_cells(self, name: str, parse: Callable[[Any], Parsed]) -> list[Parsed]:
        """What `parse` makes of each cell of a column. It may raise CellError."""
        found: list[Parsed] = []
        try:
            for cell in self.cells(name):
                found.append(parse(cell))
        except CellError as error:
            raise DataError(self.about(len(found), name, str(error))) from None
        return found

    def parse_texts(
        self, name: str, texts: Sequence[str], parse: Callable[[str], float], problem: str
    ) -> Floats:
        """The value of each of a column's texts. `problem` is said if `parse` raises ValueError."""
        no_number = self.table.parser.no_number
        values = dict.fromkeys(texts, math.nan)
        for text in values:
            try:
                if text.strip().casefold() not in no_number:
                    values[text] = parse(text.strip())
            except ValueError as error:
                reason = str(error) if isinstance(error, CellError) else problem
                raise DataError(self.about(list(texts).index(text), name, reason)) from None
        return np.array([values[text] for text in texts])
