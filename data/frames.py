"""The columns of pandas, Polars and Arrow, which narwhals reads without importing any of them."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from oarlock.data.cells import Cells
from oarlock.errors import DataError

_FEW_ROWS = 32
_OF_OBJECTS = ("object", "str", "string")  # types of pandas


class GivenColumn(NamedTuple):
    """The values of one column, as a NumPy array or as Python's own."""

    values: Cells
    categories: Sequence[Any] | None = None  # set if it is categorical; empty if it lists none
    is_ordered: bool = False


# Reads a column. That waits until it is wanted, as the others may be many, or of any type.
ColumnReader = Callable[[], GivenColumn]


def _library_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def as_frame(rows: Any, name: str) -> nw.DataFrame[Any] | None:
    """The frame that `rows` is, or None. A lazy one is computed."""
    if type(rows) in (dict, list, np.ndarray):
        return None
    if _library_of(rows) == "pyarrow" and type(rows).__name__ == "RecordBatch":
        rows = sys.modules["pyarrow"].table(rows)
    try:
        frame = nw.from_native(rows, pass_through=True)
    except nw.exceptions.DuplicateError:
        names = list(getattr(rows, "column_names", rows.columns))
        twice = next(each for each in names if names.count(each) > 1)
        raise DataError(f"{name}: two columns are named {twice!r}. Rename one.") from None
    if isinstance(frame, nw.LazyFrame):
        return frame.collect()
    return frame if isinstance(frame, nw.DataFrame) else None


def frame_columns(frame: nw.DataFrame[Any]) -> dict[Any, ColumnReader]:
    """The reader of each of a frame's columns, by its name."""

    def whole(name: Any) -> GivenColumn:
        return _of_series(frame.get_column(name))

    native = frame.to_native()
    if not frame.implementation.is_pandas() or len(native) > _FEW_ROWS:
        return {name: functools.partial(whole, name) for name in frame.columns}
    # Making a Series of each column would take longer than predicting so few rows.
    cells = native.to_numpy(object)

    def of_cells(position: int, name: Any, dtype: Any) -> GivenColumn:
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            return GivenColumn(cells[:, position].astype(dtype))
        return GivenColumn(cells[:, position]) if dtype.name in _OF_OBJECTS else whole(name)

    columns = enumerate(zip(frame.columns, native.dtypes.tolist(), strict=True))
    return {name: functools.partial(of_cells, n, name, dtype) for n, (name, dtype) in columns}


def given_column(values: Any) -> GivenColumn:
    """The column that a series, an array or a list holds."""
    if type(values) is list:
        return GivenColumn(values)
    library = _library_of(values)
    if (
        library == "pandas"
        and not nw.dependencies.is_pandas_series(values)
        and np.ndim(values) == 1
    ):
        values = sys.modules["pandas"].Series(values)  # an index, or an array of its own
    elif library == "pyarrow" and isinstance(values, sys.modules["pyarrow"].Array):
        values = sys.modules["pyarrow"].chunked_array([values])
    if library not in ("builtins", "numpy"):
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
