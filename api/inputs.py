"""Turns the rows that a program gives into a table with the columns that one model reads."""

from __future__ import annotations

import functools
from pathlib import Path

from oarlock.data.given_rows import GivenRows
from oarlock.data.table import TableSource
from oarlock.errors import DataError, listed
from oarlock.model.predictor import TablePredictor


class ModelInputs:
    """What a model reads of a table: which columns, in which order, and in which time zones."""

    def __init__(self, predictor: TablePredictor) -> None:
        self._predictor = predictor
        data = self._data = predictor.resolved.config.data
        self._zones = {each.column: each.time_zone for each in data.column_types if each.time_zone}
        self._pairs = [entry.pair_column for entry in data.columns if entry.pair_column]

    @functools.cached_property
    def _inputs(self) -> list[str]:
        if self._data.HasField("forecast"):
            return list(self._data.column_names)
        return self._predictor.reader.inputs()

    @functools.cached_property
    def _wanted(self) -> frozenset[str] | None:
        """The columns that it may look at; None for any, as when it finds some by position."""
        data = self._data
        if not data.columns:
            return None
        names = {*self._inputs, *self._pairs, *filter(None, (data.time_column, data.group_column))}
        is_by_position = any(name.lstrip("-").isdecimal() for name in names - {*data.column_names})
        return None if is_by_position else frozenset(names)

    def source(self, rows: GivenRows | Path) -> TableSource:
        """What the model is to read."""
        if isinstance(rows, Path):
            return rows
        rows = self._named(rows).with_index(self._wanted or ())
        return rows.table(rows.read(self._wanted), self._zones)

    def _named(self, rows: GivenRows) -> GivenRows:
        """The rows with the model's names, if they have none of their own."""
        if rows.plain is not None:
            return rows.named(self._names_for_list(rows))
        count = len(rows.columns)
        # pandas numbers the columns of a file with no header from 0, and Oarlock from 1.
        is_numbered = "0" in rows.columns and list(rows.columns) == list(map(str, range(count)))
        if is_numbered and self._data.column_names[:1] == ["1"]:
            return rows.named(self._names_for(count, rows))
        return rows

    def _names_for_list(self, rows: GivenRows) -> list[str]:
        assert rows.plain is not None
        if self._data.HasField("forecast") and not rows.width():  # the values of one series
            return list(self._predictor.heads[0].target_info.columns[:1])
        if len(rows.plain) and len(self._inputs) > 1:
            return self._names_for(rows.width(), rows)
        if self._pairs and len(rows.plain) and rows.width() == 2:
            return [*self._inputs, *self._pairs]
        return self._inputs

    def _names_for(self, count: int, rows: GivenRows) -> list[str]:
        """The names of so many columns: those that training had, with or without the targets."""
        names = list(self._data.column_names)
        targets = {name for head in self._predictor.heads for name in head.target_info.columns}
        for choice in (names, [each for each in names if each not in targets], self._inputs):
            if len(choice) == count:
                return choice
        raise DataError(
            f"{rows.name}: each row has {count or 1} values with no names, and the model reads "
            f"{listed(map(repr, self._inputs))}. Give a DataFrame, or dicts with those keys."
        )
