"""The columns of pandas, Polars and Arrow, which narwhals reads without importing any of them."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from oarlock.data.cells import Cells

_FEW_ROWS = 32


class GivenColumn(NamedTuple):
    """The values of one column, as a NumPy array or as Python's own."""

    values: Cells
    categories: Sequence[Any] | None = None  # set if it is categorical; empty if it lists none
    is_ordered: bool = False


# Reads a column. That waits until it is wanted, as the others may be many, or of any type.
ColumnReader = Callable[[], GivenColumn]


def _library_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def is_of_pandas(rows: object) -> bool:
    """Whether it is a DataFrame or a Series of pandas."""
    return nw.dependencies.is_pandas_dataframe(rows) or nw.dependencies.is_pandas_series(rows)


def as_frame(rows: Any) -> Any:
    """The DataFrame that `rows` is, or None. A lazy one is computed."""
    if type(rows) in (dict, list, np.ndarray):
        return None
    if nw.dependencies.is_pandas_dataframe(rows) or nw.dependencies.is_pyarrow_table(rows):
        return rows
    if _library_of(rows) == "pyarrow" and type(rows).__name__ == "RecordBatch":
        return sys.modules["pyarrow"].table(rows)
    frame = nw.from_native(rows, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    return frame.to_native() if isinstance(frame, nw.DataFrame) else None


def frame_columns(frame: Any) -> Iterable[tuple[Any, ColumnReader]]:
    """The name and the reader of each of a frame's columns. A name may come twice."""
    if is_of_pandas(frame):
        return _pandas_columns(frame)
    if nw.dependencies.is_pyarrow_table(frame):
        return zip(frame.column_names, map(reader_of, frame.columns), strict=True)
    return ((each.name, reader_of(each)) for each in nw.from_native(frame).iter_columns())


def _pandas_columns(frame: Any) -> Iterable[tuple[Any, ColumnReader]]:
    # Making a Series of each column would take longer than predicting a few rows.
    cells = frame.to_numpy(object) if len(frame) <= _FEW_ROWS else None

    def read(position: int, dtype: Any) -> GivenColumn:
        if cells is not None and isinstance(dtype, np.dtype) and dtype.kind in "biufO":
            return GivenColumn(cells[:, position].astype(dtype))
        if cells is not None and dtype.name in ("str", "string"):
            return GivenColumn(cells[:, position])
        return given_column(frame.iloc[:, position])

    readers = (functools.partial(read, *each) for each in enumerate(frame.dtypes.tolist()))
    return zip(frame.columns.tolist(), readers, strict=True)


def reader_of(values: Any) -> ColumnReader:
    """The reader of a series, an array or a list."""
    return functools.partial(given_column, values)


def given_column(values: Any) -> GivenColumn:
    """The column that a series, an array or a list holds."""
    if type(values) is list:
        return GivenColumn(values)
    library = _library_of(values)
    if library == "pandas" and not is_of_pandas(values) and np.ndim(values) == 1:
        values = sys.modules["pandas"].Series(values)  # an index, or an array of its own
    elif library == "pyarrow" and isinstance(values, sys.modules["pyarrow"].Array):
        values = sys.modules["pyarrow"].chunked_array([values])
    if library not in ("builtins", "numpy", "narwhals"):
        values = nw.from_native(values, allow_series=True, pass_through=True)
    return _of_series(values) if isinstance(values, nw.Series) else GivenColumn(values)


def _of_series(series: nw.Series[Any]) -> GivenColumn:
    native = series.to_native()
    if isinstance(getattr(native, "dtype", None), np.dtype):
        return GivenColumn(native.to_numpy())
    dtype = series.dtype
    if isinstance(dtype, nw.Categorical | nw.Enum):
        is_ordered = isinstance(dtype, nw.Enum) or nw.is_ordered_categorical(series)
        return GivenColumn(series.to_list(), _categories(series), is_ordered)
    # An array would make floats of whole numbers with gaps, and drop a time's zone.
    is_whole = (dtype.is_integer() or dtype == nw.Boolean) and not series.null_count()
    is_local_time = isinstance(dtype, nw.Datetime) and not dtype.time_zone
    if is_whole or is_local_time or dtype.is_float() or isinstance(dtype, nw.Duration | nw.Array):
        return GivenColumn(series.to_numpy())
    if str(getattr(native, "dtype", "")).startswith("period"):
        return GivenColumn(native.dt.to_timestamp().to_numpy())
    return GivenColumn(series.to_list())


def _categories(series: nw.Series[Any]) -> list[Any]:
    """Those that a categorical column lists, whether or not they occur in it."""
    if isinstance(series.dtype, nw.Enum):
        return list(series.dtype.categories)
    native = series.to_native()
    if series.implementation.is_pyarrow():
        return list(native.combine_chunks().dictionary.to_pylist())
    return native.cat.categories.tolist() if series.implementation.is_pandas_like() else []


def index_levels(index: Any) -> dict[str, Any]:
    """The levels of pandas' index that can be columns: those with a name, and one of times."""
    if index is None:
        return {}
    if index.names == [None]:
        is_of_times = index.dtype.kind == "M" or str(index.dtype).startswith("period")
        return {"index": index} if is_of_times else {}
    named = ((n, name) for n, name in enumerate(index.names) if name is not None)
    return {str(name): index.get_level_values(n) for n, name in named}
