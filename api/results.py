"""Predictions for a program: labels in their own type, as arrays or as the caller's DataFrame."""

from __future__ import annotations

import copy
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from oarlock.data.encoders.base import TargetInfo
from oarlock.data.encoders.text import UNKNOWN_TAG
from oarlock.data.frames import is_of_pandas
from oarlock.data.value_types import DATE, DATETIME, TEXT, type_shown_by, typed, typed_times
from oarlock.kernels.types import Array
from oarlock.model.decoding import DecodedColumn, Piece, objects
from oarlock.proto.trainer_config_pb2 import ColumnType

_HAS_ZONE = re.compile(r":\d\d.*([+-]\d\d:?\d\d|Z)$")


class TypedColumn(NamedTuple):
    """One column of predictions, with an entry for each row."""

    values: Array
    categories: Array | None = None  # set if its labels were categorical
    is_ordered: bool = False


class _Labels(NamedTuple):
    """The values that the classes of one column stand for."""

    values: Array
    positions: Mapping[str, int]  # by the name of the class
    categories: Array | None
    is_ordered: bool

    def of(self, names: Iterable[str]) -> Array:
        return self.values[[self.positions[name] for name in names]]


class LabelTypes:
    """Gives labels the types that their columns had. Those of a file get what their texts spell."""

    def __init__(self, types: Iterable[ColumnType]) -> None:
        self._types = {each.column: each for each in types}
        self._known: dict[tuple[str, ...], _Labels] = {}

    def columns(self, pieces: Sequence[Piece]) -> dict[str, TypedColumn]:
        """The typed columns of all the pieces, one after another."""
        joined = {}
        for title in pieces[0].columns:
            parts = [self._typed(piece.columns[title]) for piece in pieces]
            values = np.concatenate([each.values for each in parts])
            joined[title] = TypedColumn(values, parts[0].categories, parts[0].is_ordered)
        return joined

    def classes(self, info: TargetInfo) -> Array:
        """The value of each class of a target."""
        return self._labels(info).values

    def _typed(self, column: DecodedColumn) -> TypedColumn:
        info = column.labels_of
        if info is None or len(info.columns) != 1:
            return TypedColumn(column.array())
        if column.seconds is not None and (own := self._type_of_times(info)):
            return TypedColumn(typed_times(column.seconds, own, column.are_in_utc))
        labels = self._labels(info)
        try:
            if column.label_separator is not None:
                values = objects(labels.of(row).tolist() for row in column.values)
            else:
                values = labels.of(column.values)
        except KeyError:  # the model has more outputs than its target has classes
            return TypedColumn(column.array())
        if column.lengths is not None or column.label_separator is not None:
            return TypedColumn(column._replace(values=values).array())
        return TypedColumn(values, labels.categories, labels.is_ordered)

    def _type_of_times(self, info: TargetInfo) -> ColumnType | None:
        """The type of a column of dates, unless it had them as texts or as numbers."""
        own = copy.copy(self._types.get(info.columns[0], ColumnType()))
        if not own.type and type_shown_by(info.classes) == TEXT:
            own.type = DATETIME
            own.time_zone = "UTC" if _HAS_ZONE.search(info.classes[0]) else ""
        return own if own.type in (DATE, DATETIME) else None

    def _labels(self, info: TargetInfo) -> _Labels:
        key = tuple(info.columns)
        if key not in self._known:
            own = copy.copy(self._types.get(key[0], ColumnType()))
            known = ["" if name == UNKNOWN_TAG else name for name in info.classes]
            if not own.HasField("type"):
                own.type = type_shown_by(known)
            count = len(known)
            both = typed([*(info.classes if own.type == TEXT else known), *own.categories], own)
            categories = None
            if own.categories:  # further training may have added classes
                listed = [*both[count:], *both[:count]]
                categories = np.array(list(dict.fromkeys(listed)), both.dtype)
            positions = {name: position for position, name in enumerate(info.classes)}
            self._known[key] = _Labels(both[:count], positions, categories, own.ordered)
        return self._known[key]


def as_result(columns: Mapping[str, TypedColumn], like: Any = None, index: Any = None) -> Any:
    """A DataFrame of the same library as `like`, with pandas' `index`; or else a dict of arrays."""
    if like is None:
        return {title: each.values for title, each in columns.items()}
    if is_of_pandas(like):
        pandas = sys.modules["pandas"]
        arrays = {title: _for_pandas(each, pandas) for title, each in columns.items()}
        return pandas.DataFrame(arrays, index=index, copy=False)
    library = nw.from_native(like, eager_only=True).implementation
    series = {title: _series(title, each, library).to_native() for title, each in columns.items()}
    return nw.from_dict(series, backend=library).to_native()


def _for_pandas(column: TypedColumn, pandas: Any) -> Any:
    if column.categories is None:
        return column.values
    return pandas.Categorical(column.values, column.categories.tolist(), column.is_ordered)


def _series(title: str, column: TypedColumn, library: Any) -> nw.Series[Any]:
    values = column.values
    if values.dtype != object:
        return nw.new_series(title, values, backend=library)
    items = [each.tolist() if isinstance(each, np.ndarray) else each for each in values]
    series = nw.new_series(title, items, None if items else nw.String, backend=library)
    if column.categories is None or series.dtype != nw.String:
        return series
    if series.implementation.is_pyarrow():  # an older Arrow has no cast to a dictionary
        encoded = series.to_native().dictionary_encode()
        result: nw.Series[Any] = nw.from_native(encoded, series_only=True)
        return result
    is_enum = column.is_ordered and library.is_polars()
    return series.cast(nw.Enum(column.categories.tolist()) if is_enum else nw.Categorical)
