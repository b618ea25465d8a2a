"""The X, y and sample_weight of an estimator: checked as scikit-learn does, and made named rows."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    column_or_1d,
    validate_data,
)

from oarlock.data.cells import is_missing
from oarlock.data.frames import ColumnReader, GivenColumn, as_frame, given_column, reader_of
from oarlock.data.given_rows import GivenRows
from oarlock.data.value_types import type_of
from oarlock.errors import DataError
from oarlock.kernels.types import Array

_NAME = "X"


def features(estimator: Any, X: Any, reset: bool) -> GivenRows:
    """The columns of X. With `reset` the estimator notes them, and otherwise they must match."""
    if as_frame(X) is not None:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return GivenRows(GivenRows.of(X, _NAME).columns, name=_NAME)
    if texts := _texts(X):
        X = np.array(texts, object)[:, None]
    elif isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, object)  # NumPy would make texts of the numbers beside a text
    array = validate_data(estimator, X, reset=reset, dtype=None, ensure_all_finite=False)
    readers = {f"x{n}": reader_of(_as_numbers(column)) for n, column in enumerate(array.T)}
    return GivenRows(readers, name=_NAME)


def _texts(X: Any) -> list[Any]:
    """The items of a list or a series of texts; none for anything else."""
    if not (isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1):
        return []
    values = given_column(X).values
    return list(values) if any(isinstance(each, str) for each in values) else []


def _as_numbers(column: Array) -> Array:
    """A column of objects as numbers, unless it has texts or dates."""
    if column.dtype != object or any(isinstance(v, str) or hasattr(v, "year") for v in column):
        return column
    return np.array([np.nan if is_missing(each) else float(each) for each in column])


def numeric_columns(inputs: GivenRows) -> list[str]:
    """The names of the columns that are typed as numbers."""
    plain = {name: each for name, each in inputs.read().items() if each.categories is None}
    kinds = {name: type_of(name, column).type for name, column in plain.items()}
    return [name for name, kind in kinds.items() if kind.startswith(("int", "uint", "float"))]


def targets(estimator: Any, X: Any, y: Any, are_numbers: bool) -> Array:
    """y as an array with no gaps. Only numbers may have several columns."""
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    dtype = np.float64 if are_numbers else None
    checked: Array = check_array(y, ensure_2d=False, dtype=dtype, input_name="y")
    check_consistent_length(X, checked)
    if len(checked) < 2:
        raise DataError("X has 1 sample, which is too few to train on.")
    return checked if are_numbers else column_or_1d(checked, warn=True)


def row_weights(sample_weight: Any, count: int) -> Array | None:
    """The weights of so many rows, or None if all count alike."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((), (count,)):
        raise DataError(f"sample_weight has the shape {weights.shape}, and X has {count} rows.")
    weights = np.broadcast_to(weights, count)
    if (wrong := ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(wrong.argmax())
        raise DataError(f"sample_weight, row {row + 1}: it is {weights[row]}. Give 0 or more.")
    if not weights.any():
        raise DataError("every sample_weight is zero, so there is nothing to train on.")
    return weights


def training_rows(
    inputs: GivenRows, y: Array, weights: Array | None
) -> tuple[GivenRows, list[str], str | None]:
    """X, y and the weights side by side, with the names of the targets and of any weight."""
    columns = dict(inputs.columns)

    def add(name: str, values: Array) -> str:
        while name in columns:
            name += "_"
        columns[name] = reader_of(values)
        return name

    names = [add(f"y{n}" if y.shape[1] > 1 else "y", own) for n, own in enumerate(y.T)]
    if weights is None:
        return GivenRows(columns, name=_NAME), names, None
    counts = weights > 0
    weight = None
    if np.ptp(weights[counts]):  # their mean is made 1, so that their unit does not matter
        weight = add("weight", weights / weights[counts].mean())
    if not counts.all():  # such rows must not shape the scales or the classes either
        columns = {name: functools.partial(_only, own, counts) for name, own in columns.items()}
    return GivenRows(columns, name=_NAME), names, weight


def _only(reader: ColumnReader, chosen: Array) -> GivenColumn:
    column = reader()
    if isinstance(column.values, np.ndarray):
        return column._replace(values=column.values[chosen])
    return column._replace(values=[column.values[row] for row in np.flatnonzero(chosen).tolist()])
