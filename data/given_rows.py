"""Rows as a Python program gives them, in any of the usual forms, and the Table that they make."""

from __future__ import annotations

import datetime
import itertools
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from PIL import Image

from oarlock.data.cells import Cells, is_missing, is_single
from oarlock.data.frames import (
    ColumnReader,
    GivenColumn,
    as_frame,
    frame_columns,
    given_column,
    index_levels,
    is_of_pandas,
    reader_of,
)
from oarlock.data.spelling import column_key
from oarlock.data.table import Table
from oarlock.data.value_types import zone_of
from oarlock.errors import DataError

NAME = "the data"
_FILE = {"bytes", "path"}  # how Hugging Face datasets hold an image
_FORMS = "Give a DataFrame, a dict of columns, a list of dicts, or a path."


def is_path(rows: object) -> bool:
    return isinstance(rows, str | os.PathLike)


@dataclass
class GivenRows:
    """Some columns by name, and the DataFrame that they are from, if any.

    A plain list or an array has no names, and no columns until `named` has given it some.
    """

    columns: dict[str, ColumnReader] = field(default_factory=dict)
    frame: Any = None
    index: Any = None  # of a DataFrame or a Series of pandas
    plain: Cells | None = None
    plain_name: str = "value"  # or that of the Series that it is
    name: str = NAME  # in messages

    @classmethod
    def of(cls, rows: Any, name: str = NAME) -> GivenRows:
        """Takes a DataFrame, a dict of columns or of one row, a list of dicts, or a plain list."""
        if isinstance(rows, GivenRows):
            return rows
        index = rows.index if is_of_pandas(rows) else None
        if (frame := as_frame(rows)) is not None:
            return cls(_by_text(frame_columns(frame), name), frame, index, name=name)
        if isinstance(rows, np.ndarray) and rows.dtype.names:
            rows = {key: rows[key] for key in rows.dtype.names}
        if isinstance(rows, Mapping) and all(map(is_single, rows.values())):
            rows = [rows]
        if isinstance(rows, Mapping):
            return cls._of_columns(rows, name)
        if is_single(rows) or isinstance(rows, set | frozenset):
            raise DataError(f"{name}: a {type(rows).__name__} is not rows. {_FORMS}")
        values = given_column(rows).values
        values = values if isinstance(values, np.ndarray | list) else list(values)
        if len(values) and isinstance(values[0], Mapping) and values[0].keys() != _FILE:
            return cls._of_columns(_by_key(values, name), name)
        title = str(getattr(rows, "name", None) or cls.plain_name)
        return cls(index=index, plain=values, plain_name=title, name=name)

    @classmethod
    def _of_columns(cls, columns: Mapping[Any, Any], name: str) -> GivenRows:
        readers = ((key, reader_of(values)) for key, values in columns.items())
        return cls(_by_text(readers, name), name=name)

    def width(self) -> int:
        """The number of values in each row of a plain list. It is 0 if they are single values."""
        assert self.plain is not None
        widths = [0 if is_single(row) else len(row) for row in self.plain]
        for number, width in enumerate(widths, 1):
            if width != widths[0]:
                raise DataError(
                    f"{self.name}, row {number}: it has {width or 1} values, and the first row has "
                    f"{widths[0] or 1}. Give each row a value for every column."
                )
        return widths[0] if widths else 0

    def named(self, names: Sequence[str]) -> GivenRows:
        """The same rows with these names, in order. Under one name, a plain list is one column."""
        plain = self.plain
        if plain is None:
            readers = list(self.columns.values())
        elif len(names) == 1:
            is_matrix = isinstance(plain, np.ndarray) and plain.shape[1:] == (1,)
            readers = [reader_of(np.ravel(plain) if is_matrix else plain)]
        elif isinstance(plain, np.ndarray) and plain.ndim > 1:
            readers = [reader_of(plain[:, n]) for n in range(len(names))]
        else:
            readers = [reader_of([row[n] for row in plain]) for n in range(len(names))]
        return replace(self, columns=dict(zip(names, readers, strict=True)), plain=None)

    def with_index(self, wanted: Collection[str] | None) -> GivenRows:
        """The rows with those levels of pandas' index as columns that are `wanted`, or with all."""
        levels = {
            name: reader_of(level)
            for name, level in index_levels(self.index).items()
            if name not in self.columns and (wanted is None or name in wanted)
        }
        return replace(self, columns=levels | self.columns) if levels else self

    def read(self, wanted: Collection[str] | None = None) -> dict[str, GivenColumn]:
        """The columns that may be among the `wanted`, or all. A dict's fields are `outer.inner`."""
        chosen = (name for name in self.columns if wanted is None or _may_be(name, wanted))
        spread = (_spread(name, self.columns[name](), wanted or ()) for name in chosen)
        return dict(itertools.chain.from_iterable(spread))

    def table(self, columns: Mapping[str, GivenColumn], zones: Mapping[str, str]) -> Table:
        """The table of the columns that were read, with the times of some in these zones."""
        read = {*columns, *(name.partition(".")[0] for name in columns)}
        cells = {
            name: _in_zone(each.values, zones[name]) if name in zones else each.values
            for name, each in columns.items()
        }
        samples = itertools.chain(cells.values(), (each().values for each in self.columns.values()))
        first: Any = next(samples, ())
        gaps = np.full(0 if is_single(first) else len(first), np.nan)
        # The others keep their names, for a message that offers one in place of a missing column.
        unread = {name: gaps for name in self.columns if name not in read}
        table = Table.from_columns(cells | unread, self.name)
        if self.index is not None:
            table.label_of = lambda row: self.index[row : row + 1].tolist()[0]
        return table


def _by_text(readers: Iterable[tuple[Any, ColumnReader]], name: str) -> dict[str, ColumnReader]:
    """The readers under the texts of their names, as pandas allows any value for one."""
    found: dict[str, ColumnReader] = {}
    for key, reader in readers:
        if found.setdefault(str(key), reader) is not reader:
            raise DataError(f"{name}: two columns are named {str(key)!r}. Rename one.")
    return found


def _by_key(records: Cells, name: str) -> dict[Any, list[Any]]:
    """The columns of a list of dicts. A key that a row lacks is a missing value."""
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise DataError(
                f"{name}, row {number}: it is a {type(record).__name__}, and the first row is a "
                "dict. Make each row a dict."
            )
    keys = dict.fromkeys(key for record in records for key in record)
    return {key: [record.get(key) for record in records] for key in keys}


def _may_be(name: str, wanted: Collection[str]) -> bool:
    if name in wanted:
        return True
    key = column_key(name)
    return any(column_key(each) == key or each.startswith(f"{name}.") for each in wanted)


def _spread(
    name: str, column: GivenColumn, wanted: Collection[str]
) -> Iterator[tuple[str, GivenColumn]]:
    """The column with its pictures as arrays or, if it holds dicts, a column for each key."""
    values = column.values
    if is_single(values) or (isinstance(values, np.ndarray) and values.dtype != object):
        yield name, column
        return
    values = list(values)
    kinds = set(map(type, values))
    if any(issubclass(kind, Image.Image) for kind in kinds):
        values = [_pixels(each) if isinstance(each, Image.Image) else each for each in values]
    # Rows that have no value for a key still have its column.
    inner = [] if name in wanted else [each for each in wanted if each.startswith(f"{name}.")]
    if dict not in kinds and not (inner and kinds == {type(None)}):
        yield name, GivenColumn(values, column.categories, column.is_ordered)
        return
    records: list[Any] = [{} if is_single(each) and is_missing(each) else each for each in values]
    fields = _by_key(records, f"column {name!r}")
    if fields.keys() == _FILE:
        yield name, GivenColumn([each.get("bytes") or each.get("path") for each in records])
        return
    yield from ((each, GivenColumn([None] * len(values))) for each in inner)
    for key, own in fields.items():
        yield from _spread(f"{name}.{key}", GivenColumn(own), wanted)


def _pixels(image: Image.Image) -> Any:
    is_plain = image.mode in ("L", "RGB", "RGBA", "I;16", "I", "F")
    return np.asarray(image if is_plain else image.convert("RGB"))


def _in_zone(values: Cells, name: str) -> Cells:
    """The values, with each time that has a zone on this one's clock."""
    if is_single(values) or (isinstance(values, np.ndarray) and values.dtype != object):
        return values
    zone = zone_of(name)
    return [
        each.astimezone(zone) if isinstance(each, datetime.datetime) and each.tzinfo else each
        for each in values
    ]
