"""The rows that `fit` is given, with the types that their columns have."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from oarlock.data.frames import GivenColumn
from oarlock.data.given_rows import GivenRows
from oarlock.data.table import Table
from oarlock.data.value_types import TEXT, type_of
from oarlock.errors import DataError
from oarlock.proto import DataConfig
from oarlock.proto.trainer_config_pb2 import ColumnType
from oarlock.scaffold.options import InitOptions
from oarlock.scaffold.survey import Survey


class TrainingRows:
    """A table to train on. Its texts and categories are declared so, and not left to a guess."""

    def __init__(self, rows: GivenRows, options: InitOptions) -> None:
        given = _with_columns(rows, options)
        self._columns = given.read()
        self._types = {name: type_of(name, column) for name, column in self._columns.items()}
        self.zones = {name: own.time_zone for name, own in self._types.items() if own.time_zone}
        self.table = given.table(self._columns, self.zones)
        declared = {name: self._declared(name, column) for name, column in self._columns.items()}
        self.table.declared = {name: kind for name, kind in declared.items() if kind}

    def column_types(self, data: DataConfig, found: Survey) -> Iterator[ColumnType]:
        """What a model has to know of the types: those that it gives back, and any time zones."""
        given_back = {*(each.name for each in found.targets), *data.forecast.groups}
        if data.HasField("forecast"):
            given_back.add(data.time_column)
        for name, column in self._columns.items():
            if name in given_back:
                yield type_of(name, column, is_label=True)
            elif name in self.zones:
                yield self._types[name]

    def _declared(self, name: str, column: GivenColumn) -> str:
        kind = self._types[name].type
        if column.categories is not None or kind == "bool":
            return "category"
        return TEXT if kind == TEXT else ""


def table_to_score(rows: Any, options: InitOptions, zones: Mapping[str, str]) -> Table:
    """The table of some test rows, with its times in the zones of the training rows."""
    given = _with_columns(GivenRows.of(rows, "the test data"), options)
    return given.table(given.read(), zones)


def _with_columns(given: GivenRows, options: InitOptions) -> GivenRows:
    """The rows with names, and with the part of pandas' index that the options call for."""
    if given.plain is not None:
        if not len(given.plain):
            raise DataError(f"{given.name}: it has no rows.")
        numbers = list(map(str, range(given.width())))  # as pandas would name the columns
        given = given.named(numbers or [given.plain_name])
    is_forecast = options.task == "forecast" or options.horizon or options.window
    if is_forecast or len(given.columns) == 1:
        return given.with_index(None)
    return given.with_index({*options.targets, *options.groups, *options.types, options.time or ""})
