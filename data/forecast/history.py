"""The series of a file, and the ends of those that a model remembers."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from oarlock.data.cells import Floats
from oarlock.data.dataset import Indexes
from oarlock.data.forecast.layout import AHEAD, PAST, ForecastLayout
from oarlock.data.forecast.rows import Key, SeriesRows, key_of
from oarlock.data.forecast.times import spelled
from oarlock.data.sources import open_table
from oarlock.data.table import CHUNK_ROWS, Chunk, Table, TableSource
from oarlock.errors import DataError
from oarlock.proto import DataConfig

MEMORY = "series.json"  # the asset of a model that has the end of each series
_ARRAYS = ("times", "values", "known", "past")


@dataclass
class TimeSeries:
    """The rows of one series, in time order."""

    names: tuple[str, ...]  # its values in the group columns
    times: Floats
    values: Floats  # [rows, targets], in their own units, with NaN where there is none
    known: Floats  # [rows, size], encoded
    past: Floats
    rows: Indexes  # each one's place in the file; -1 for one that is remembered
    # What training saw of it, for each target; None for a new series.
    scales: Floats | None = None  # the mean error of the seasonal naive forecast
    ranges: Floats | None = None  # the lowest values, and then the highest
    trained_until: float = -np.inf

    @property
    def title(self) -> str:
        return ", ".join(self.names)

    def where(self, chosen: Any) -> TimeSeries:
        """The same series with only some of its rows."""
        arrays: dict[str, Any] = {key: getattr(self, key)[chosen] for key in (*_ARRAYS, "rows")}
        return replace(self, **arrays)

    def observed(self) -> TimeSeries:
        """The series up to its last row that has a value."""
        has_value = np.flatnonzero(~np.isnan(self.values).all(1))
        return self.where(slice(has_value[-1] + 1 if len(has_value) else 0))

    def then(self, later: TimeSeries) -> TimeSeries:
        """Its rows from before those of `later`, and then these."""
        before = self.where(self.times < later.times[0]) if len(later.times) else self
        keys = (*_ARRAYS, "rows")
        joined: dict[str, Any] = {
            key: np.concatenate([getattr(before, key), getattr(later, key)]) for key in keys
        }
        return replace(self, **joined)


@dataclass
class History:
    """Some series, and how their times are written."""

    layout: ForecastLayout
    series: dict[Key, TimeSeries]
    example: str = ""  # a cell of the time column
    day_order: str = ""
    place: Callable[[int], str] = lambda row: "the model"  # where a row of the file is
    kept: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the cells of some columns

    def spelled(self, times: Floats) -> list[str]:
        return spelled(times.tolist(), self.example, self.layout.clock.step, self.day_order)

    def after(self, memory: History) -> History:
        """Its series, each with what the model remembers of the time just before."""
        joined = {}
        for key, own in self.series.items():
            joined[key] = own
            if earlier := memory.series.get(key):
                whole = replace(earlier.then(own), names=own.names)
                is_before = whole.rows < 0
                joined[key] = whole if self._goes_on(whole, is_before) else whole.where(~is_before)
        return replace(self, series=joined)

    def _goes_on(self, whole: TimeSeries, is_remembered: Any) -> bool:
        """Whether the file's first row is near enough for its window to reach the model's rows."""
        if not (self.layout.data.time_column and is_remembered.any()):
            return False
        last = is_remembered.sum() - 1
        gap = np.ptp(self.layout.clock.positions(whole.times[last : last + 2]))
        return bool(gap <= self.layout.window + self.layout.horizon)


def _chunks(table: Table) -> Iterator[Chunk]:
    for chunk in table:
        yield chunk.without_totals() if len(chunk) < CHUNK_ROWS else chunk


def _encoded(layout: ForecastLayout, layer: str, chunk: Chunk, are_wanted: Any) -> Floats:
    """A layer's values for each row. Those that are not wanted need not be in the file."""
    values = np.full((len(chunk), layout.row_size(layer)), np.nan)
    if values.size and len(rows := chunk.where(are_wanted)):
        values[are_wanted] = np.hstack(
            [np.asarray(each.encode(rows)) for each in layout.encoders(layer)]
        )
    return values


def read_history(
    layout: ForecastLayout,
    source: TableSource,
    overrides: Mapping[str, Any],
    *,
    is_training_file: bool = False,
    is_future: bool = False,
    needs_values: bool = True,
    keep: Sequence[str] = (),
) -> History:
    """The series of a table.

    Of a table that `is_future`, only the known columns are read, and it may lack group columns.
    """
    data = layout.data
    options = layout.pipeline.read_options(is_training_file, **overrides)
    parts: list[tuple[Floats, Floats, Floats]] = []
    with open_table(source, options) as table:
        groups = [n for n in data.forecast.groups if not is_future or table.find(n) is not None]
        rows = SeriesRows(table, groups, data.time_column, layout.clock.step)
        has_values = any(table.find(name) is not None for name in layout.target.columns)
        reads_values = not is_future and (needs_values or has_values)
        kept: dict[str, list[str]] = {table.names[table.position(name)]: [] for name in keep}
        for chunk in _chunks(table):
            rows.add(chunk)
            values = np.full((len(chunk), layout.targets), np.nan)
            if reads_values:
                values = layout.target.values(chunk)
            known = _encoded(layout, AHEAD, chunk, np.ones(len(chunk), bool))
            parts.append((values, known, _encoded(layout, PAST, chunk, ~np.isnan(values).all(1))))
            for name, cells in kept.items():
                cells += chunk.texts(name)
    columns = [np.concatenate(each) for each in zip(*parts, strict=True)]
    found = {}
    for names, own, times in rows.series():
        # A column that a future lacks has the name None, which fits any series.
        given = dict(zip(groups, key_of(names), strict=True))
        key: Any = tuple(map(given.get, data.forecast.groups))
        found[key] = TimeSeries(
            names, times, columns[0][own], columns[1][own], columns[2][own], own
        )
    if not found:
        raise DataError(f"{table.name}: it has no rows.")
    table.warnings.report()
    return History(layout, found, rows.example, rows.day_order, rows.place, kept)


def remember(history: History, data: DataConfig) -> None:
    """Stores the end of each series in the config, with any rows that await their values."""
    layout = history.layout
    ends = []
    for each in history.series.values():
        start = max(len(each.observed().times) - layout.window - layout.horizon, 0)
        own = each.where(slice(start, None))
        arrays = (*_ARRAYS, "scales", "ranges")
        ends.append({"names": own.names} | {key: getattr(own, key).tolist() for key in arrays})
    text = json.dumps({"example": history.example, "day_order": history.day_order, "series": ends})
    del data.assets[:]
    data.assets.add(name=MEMORY, text=text)


def remembered(layout: ForecastLayout) -> History:
    """What `remember` has stored. A config that was never trained has no series."""
    texts = [each.text for each in layout.data.assets if each.name == MEMORY]
    if not texts:
        return History(layout, {})
    stored = json.loads(texts[0])
    found = {}
    for each in stored["series"]:
        arrays: dict[str, Any] = {
            key: np.array(value, float) for key, value in each.items() if key != "names"
        }
        own = TimeSeries(tuple(each["names"]), rows=np.full(len(each["times"]), -1), **arrays)
        if layout.data.time_column:
            own.trained_until = own.observed().times[-1]
        found[key_of(own.names)] = own
    return History(layout, found, stored["example"], stored["day_order"])
