"""Parquet files, with every Arrow type. Reading them needs an extra."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.data.cells import Cells, as_cell, from_bytes
from oarlock.data.read_options import ReadOptions
from oarlock.data.sniff.parser import SniffingParser
from oarlock.data.sources.sheets import reading
from oarlock.data.table import CHUNK_ROWS, Part, Table, Warnings
from oarlock.data.value_types import texts_in_zone
from oarlock.errors import DataError
from oarlock.system.extras import import_extra

_MOST_SPREAD = 20_000  # columns that one vector or map may become
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_UNNAMED_INDEX = "__index_level_"
# pandas stores a period as its number since 1970. These are their lengths, in NumPy's units.
_PERIODS = {"Y": "Y", "A": "Y", "Q": "3M", "M": "M", "D": "D", "h": "h", "min": "m", "s": "s"}
_PERIODS |= {"H": "h", "T": "m", "S": "s"}  # as pandas wrote them before 2.2
_TENSOR = "arrow.fixed_shape_tensor"
_SPARK_VECTOR = ["type", "size", "indices", "values"]
_FILE = ["bytes", "path"]  # how Hugging Face datasets store an image or a sound

Columns = Iterator[tuple[str, Cells]]


def read_parquet(path: Path, options: ReadOptions, warnings: Warnings) -> Table:
    """The table of a Parquet file."""
    parquet = import_extra("pyarrow.parquet", "parquet", f"{path}: reading Parquet")
    arrow = import_extra("pyarrow", "parquet", f"{path}: reading Parquet")
    # Spark's INT96 times go beyond the year 2262, and nanoseconds do not.
    open_file = functools.partial(parquet.ParquetFile, path, coerce_int96_timestamp_unit="us")
    with reading(path, "Parquet"), open_file() as file:
        reader = _Reader(arrow, file, path, options)
        schema = file.schema_arrow
        empty = arrow.record_batch([arrow.nulls(0, each.type) for each in schema], schema.names)
        names = [name for name, _ in reader.columns(empty, 0)]

    def parts() -> Iterator[Part]:
        start = 0
        with reading(path, "Parquet"):
            file = open_file()
        with file:
            batches = file.iter_batches(CHUNK_ROWS)
            while True:
                with reading(path, "Parquet"):
                    if (batch := next(batches, None)) is None:
                        return
                    columns = [cells for _, cells in reader.columns(batch, start)]
                yield columns, range(start + 1, start + len(batch) + 1)
                start += len(batch)

    return Table(
        str(path), names, parts(), options, warnings, has_lines=False, parser_type=SniffingParser
    )


class _Reader:
    """Turns the Arrow columns of one file into cells.

    The fields of a struct and the keys of a map become the columns `outer.inner`, and the numbers
    of a Spark vector `outer[1]`, `outer[2]` and so on.
    """

    def __init__(self, arrow: Any, file: Any, path: Path, options: ReadOptions) -> None:
        self._arrow = arrow
        self._types = arrow.types
        self._path = path
        self._not_numeric = set(options.inputs) - set(options.numeric)
        self._read = {*options.inputs, *options.targets}
        self._numeric = set(options.numeric)
        of_pandas = file.schema_arrow.pandas_metadata or {}
        self._indexes = of_pandas.get("index_columns", [])
        as_ordinals = {*options.numeric, *options.categories}
        self._periods = {
            column["field_name"]: _PERIODS[found[1]]
            for column in of_pandas.get("columns", [])
            if (found := re.match(r"period\[(\w+)", str(column.get("numpy_type"))))
            and found[1] in _PERIODS
            and column["field_name"] not in as_ordinals
        }
        self._rows = file.metadata.num_rows
        self._keys: dict[str, dict[Any, None]] = {}
        self._widths: dict[str, int] = {}
        spread = [field.name for field in file.schema_arrow if self._spreads(field.type)]
        for batch in file.iter_batches(CHUNK_ROWS, columns=spread) if spread else ():
            for name, column in zip(batch.schema.names, batch.columns, strict=True):
                self._survey(name, column)

    def _fields(self, kind: Any) -> list[str]:
        return [field.name for field in kind] if self._types.is_struct(kind) else []

    def _spreads(self, kind: Any) -> bool:
        """Whether only its values tell which columns it becomes."""
        if self._types.is_map(kind) or self._fields(kind) == _SPARK_VECTOR:
            return True
        return self._types.is_struct(kind) and any(self._spreads(field.type) for field in kind)

    def _survey(self, name: str, column: Any) -> None:
        """Finds the keys of the maps and the widths of the vectors."""
        if self._types.is_map(column.type):
            keys = self._keys.setdefault(name, {})
            keys |= dict.fromkeys(key for row in column.to_pylist() for key, _ in row or ())
        elif self._fields(column.type) == _SPARK_VECTOR:
            _, sizes, _, values = column.flatten()
            widths = [*sizes.drop_null().to_pylist(), *values.value_lengths().drop_null().tolist()]
            self._widths[name] = max([self._widths.get(name, 0), *widths])
        elif self._types.is_struct(column.type):
            for field, inner in zip(column.type, column.flatten(), strict=True):
                self._survey(f"{name}.{field.name}", inner)
        if max(len(self._keys.get(name, ())), self._widths.get(name, 0)) > _MOST_SPREAD:
            raise DataError(
                f"{self._path}: column {name!r} has more than {_MOST_SPREAD:,} keys or numbers, "
                "and each would be a column. Save the table with fewer, or without it."
            )

    def columns(self, batch: Any, start: int) -> Columns:
        """The columns of the rows from `start` on. pandas' index comes first, as in a CSV file."""
        for index in self._indexes:
            if isinstance(index, dict) and index.get("name"):  # a range, which is not stored
                values = range(index["start"], index["stop"], index["step"])
                if len(values) == self._rows:
                    yield str(index["name"]), np.array(values[start : start + len(batch)])
        named = zip(batch.schema.names, batch.columns, strict=True)
        for name, column in sorted(named, key=lambda each: each[0] not in self._indexes):
            if name in self._periods:
                column = self._starts(column, self._periods[name])
            if not name.startswith(_UNNAMED_INDEX):
                yield from self._spread(name, column)
            elif self._types.is_timestamp(column.type) or self._types.is_date(column.type):
                is_taken = "index" in batch.schema.names or len(self._indexes) > 1
                yield from self._spread(name if is_taken else "index", column)

    def _starts(self, periods: Any, unit: str) -> Any:
        """The times at which pandas' periods begin."""
        ordinals = self._plain(periods).to_pylist()
        return self._arrow.array(np.array(ordinals, f"M8[{unit}]").astype("M8[s]"))

    def _plain(self, column: Any) -> Any:
        """The column without the wrapping of a dictionary or an extension type."""
        if self._types.is_dictionary(column.type):
            return self._plain(column.dictionary_decode())
        if not isinstance(column, self._arrow.ExtensionArray):
            return column
        if column.type.extension_name in (_TENSOR, "arrow.uuid"):
            return column
        return self._plain(column.storage)

    def _spread(self, name: str, column: Any) -> Columns:
        column = self._plain(column)
        fields = self._fields(column.type)
        is_read_by_field = any(f"{name}.{field}" in self._read for field in fields)
        if fields == _SPARK_VECTOR and not is_read_by_field:
            for number, values in enumerate(self._vectors(name, column).T, 1):
                yield f"{name}[{number}]", values
        elif sorted(fields) == _FILE and not is_read_by_field:
            files = (each or {} for each in column.to_pylist())
            yield name, [_cell(each.get("bytes") or each.get("path")) for each in files]
        elif fields:
            for field, inner in zip(fields, column.flatten(), strict=True):
                yield from self._spread(f"{name}.{field}", inner)
        elif self._types.is_map(column.type):
            rows = [dict(row or ()) for row in column.to_pylist()]
            keys = {f"{name}.{key}": key for key in self._keys.get(name, ())}
            absent = sorted(own for own in self._read - keys.keys() if own.startswith(f"{name}."))
            for own in [*keys, *absent]:
                values = [row.get(keys.get(own)) for row in rows]
                yield from self._spread(own, self._arrow.array(values, column.type.item_type))
        else:
            yield name, self._cells(name, column)

    def _vectors(self, name: str, column: Any) -> np.ndarray[Any, Any]:
        matrix = np.full((len(column), self._widths.get(name, 0)), np.nan)
        for row, vector in zip(matrix, column.to_pylist(), strict=True):
            if vector and vector["size"] is None:
                row[: len(vector["values"])] = vector["values"]
            elif vector:  # it is sparse
                row[: vector["size"]] = 0
                row[vector["indices"]] = vector["values"]
        return matrix

    def _cells(self, name: str, column: Any) -> Cells:
        types = self._types
        kind = column.type
        if types.is_duration(kind):
            if name in self._not_numeric:  # a config reads it as a time of day
                return list(map(_cell, column.to_pylist()))
            return np.asarray(_floats(column.cast("int64")) / _PER_SECOND[kind.unit])
        if types.is_floating(kind) or (types.is_integer(kind) and not column.null_count):
            return np.asarray(column.to_numpy(zero_copy_only=False))
        if types.is_decimal(kind) and kind.scale > 0:
            return _floats(column)
        if types.is_boolean(kind) and name in self._numeric:
            return _floats(column)
        if types.is_temporal(kind):  # Python's own times have no nanoseconds
            column = self._as_texts(column)
        if getattr(kind, "extension_name", "") == _TENSOR:
            return [_tensor(row, kind) for row in column.storage.to_pylist()]
        if dtype := self._pixel_type(kind):
            return [_pixels(row, dtype) for row in column.to_pylist()]
        return list(map(_cell, column.to_pylist()))

    def _as_texts(self, times: Any) -> Any:
        try:
            return times.cast("string")
        except self._arrow.ArrowInvalid:  # on Windows, Arrow may know no time zones
            if not getattr(times.type, "tz", None):
                raise
        in_utc = times.cast(self._arrow.timestamp("us"), safe=False).to_pylist()
        return self._arrow.array(texts_in_zone(in_utc, times.type.tz), "string")

    def _pixel_type(self, kind: Any) -> Any:
        """The NumPy type of lists that are nested like images: in three levels, or two of bytes."""
        depth = 0
        while hasattr(kind, "value_type"):
            kind = kind.value_type
            depth += 1
        is_number = self._types.is_integer(kind) or self._types.is_floating(kind)
        if (depth == 3 and is_number) or (depth == 2 and self._types.is_uint8(kind)):
            return kind.to_pandas_dtype()
        return None


def _floats(column: Any) -> np.ndarray[Any, Any]:
    return np.array([np.nan if each is None else float(each) for each in column.to_pylist()])


def _tensor(row: Any, kind: Any) -> Any:
    if row is None:
        return ""
    stored = np.array(row, kind.value_type.to_pandas_dtype()).reshape(kind.shape)
    return stored.transpose(kind.permutation)


def _pixels(row: Any, dtype: Any) -> Any:
    try:
        return "" if row is None else np.array(row, dtype)
    except (ValueError, TypeError):  # its lists differ in length, or have gaps
        return row


def _cell(value: object) -> Any:
    if isinstance(value, bytes):
        return from_bytes(value)
    if isinstance(value, list) and value and isinstance(value[0], bytes):
        return [from_bytes(each or b"") for each in value]
    if isinstance(value, list) and value and isinstance(value[0], Decimal):
        return [None if each is None else float(each) for each in value]
    return as_cell(value)
