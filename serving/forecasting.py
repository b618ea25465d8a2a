"""POST /forecast, and POST /predict of a forecaster.

A few rows that are far apart in time can stand for much work, so that is counted first.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.api.results import LabelTypes
from oarlock.data.forecast.history import History, read_history, remembered
from oarlock.data.forecast.layout import AHEAD, ForecastLayout
from oarlock.data.table import Table
from oarlock.model.decoding import Piece
from oarlock.model.predictor import TablePredictor
from oarlock.serving.columns import InputColumn, forecast_columns
from oarlock.serving.endpoint import Endpoint, Job, whole_number
from oarlock.serving.json_text import json_rows
from oarlock.serving.limits import Limits
from oarlock.serving.predicting import Predict
from oarlock.serving.refusal import Refusal, too_large
from oarlock.serving.rows import RowReader, table_of
from oarlock.serving.schemas import rows_schema

# For each of --max-steps, over all the series of a request:
_FORECAST_STEPS = 100  # the steps that are forecast
_SPANNED_STEPS = 1000  # those from each one's first row to its last
_MIDNIGHT = "T00:00:00"


class _Asked(NamedTuple):
    history: Table | None
    steps: int
    future: Table | None


def _steps_between(layout: ForecastLayout, first: float, last: float) -> float:
    step = layout.clock.step
    if step.unit == "row" or not layout.data.time_column:
        return 0  # each row is one step, whatever its time
    if step.unit == "months":
        return float(layout.clock.positions(np.array([first, last]))[-1])
    return (last - first) / step.size


def _require_total(steps: float, most: int, what: str) -> None:
    if steps > most:
        problem = f"the series {what} {steps:,.0f} steps in all, and the most is {most:,}"
        raise too_large(problem, "--max-steps")


def _require_span(history: History, limits: Limits, until: float = -np.inf) -> None:
    """Refuses series that are too long from their first rows to their last, or to `until`."""
    spans = (
        _steps_between(history.layout, each.times[0], max(each.times[-1], until))
        for each in history.series.values()
    )
    _require_total(sum(spans), _SPANNED_STEPS * limits.steps, "span")


def _with_next_row(layout: ForecastLayout, memory: History) -> list[InputColumn]:
    """The columns, whose examples make the next row of a series that the model remembers."""
    examples: dict[str, Any] = {}
    if series := next(iter(memory.series.values()), None):
        examples = dict(zip(layout.config.groups, series.names, strict=True))
        times = series.observed().times
        time = layout.clock.times(times, layout.clock.positions(times)[-1] + 2)[-1]
        if layout.clock.step.is_of_dates:
            spelled = str(np.datetime64(int(time), "s")).removesuffix(_MIDNIGHT)
            examples[layout.data.time_column] = spelled
        elif layout.clock.step.unit == "number":
            examples[layout.data.time_column] = float(time)
    columns = forecast_columns(layout)
    return [each._replace(example=examples.get(each.name, each.example)) for each in columns]


class PredictSeries(Predict):
    """The forecast of each row, from the request's earlier rows and what the model remembers."""

    def __init__(self, predictor: TablePredictor, layout: ForecastLayout, limits: Limits) -> None:
        self._memory = remembered(layout)
        super().__init__(predictor, _with_next_row(layout, self._memory), limits)

    def answer(self, jobs: Sequence[Job]) -> list[Any]:
        layout = self._memory.layout
        table = table_of([job.content for job in jobs])
        history = read_history(layout, table, {}, needs_values=False).after(self._memory)
        _require_span(history, self._limits)
        total = 0.0
        for series in history.series.values():
            if len(known := series.observed().times):
                steps = _steps_between(layout, known[-1], series.times[-1])
                if steps > (most := self._limits.steps):
                    problem = f"it is over {most:,} steps after the last value (serve --max-steps)."
                    row = int(series.rows[-1]) + 1
                    raise Refusal.of_row("rows", row, layout.data.time_column, problem)
                total += steps
        _require_total(total, _FORECAST_STEPS * self._limits.steps, "need")
        return super().answer(jobs)


class Forecast(Endpoint):
    """The next steps of each series, with the columns of `oarlock forecast`."""

    path = "/forecast"
    summary = "Forecast the next steps of each series"
    answer_key = "forecasts"

    def __init__(self, predictor: TablePredictor, layout: ForecastLayout, limits: Limits) -> None:
        self.predictor = predictor
        self._layout = layout
        self._limits = limits
        self._memory = remembered(layout)
        self.columns = _with_next_row(layout, self._memory)
        history = [each._replace(is_required=True) for each in self.columns]
        missing = layout.data.missing_values
        self._readers = {"history": RowReader(history, missing, limits)}
        self.example = {}
        if layout.encoders(AHEAD):
            future = [
                each._replace(is_required=each.name not in layout.config.groups)
                for each in self.columns
                if each.is_required
            ]
            self._readers["future"] = RowReader(future, missing, limits)
            row = {each.name: each.example for each in future if each.is_required}
            self.example = {"steps": 1, "future": [row]}
        self.fields = {
            "steps": {"type": "integer", "minimum": 1, "maximum": limits.steps},
            **{key: rows_schema(each.columns, limits) for key, each in self._readers.items()},
        }

    def read(self, body: Mapping[str, Any]) -> Job:
        most = self._limits.steps
        steps = whole_number(body, "steps", min(self._layout.horizon, most))
        if steps > most:
            raise too_large(f'"steps" is {steps:,}, and the most is {most:,}', "--max-steps")
        asked = _Asked(self._table(body, "history"), steps, self._table(body, "future"))
        return Job(self, asked, 1, None)

    def _table(self, body: Mapping[str, Any], key: str) -> Table | None:
        if body.get(key) is None:
            return None
        checked = self._readers[key].read(body[key], key)
        if not checked.rows:
            raise Refusal(f'"{key}" has no rows. Give some, or leave it out.')
        return table_of([checked], key)

    def answer(self, jobs: Sequence[Job]) -> list[Any]:
        (job,) = jobs
        history, steps, future = job.content
        known = self._memory
        if history is not None:
            known = read_history(self._layout, history, {}).after(known)
        _require_total(len(known.series) * steps, _FORECAST_STEPS * self._limits.steps, "need")
        until = -np.inf
        if future is not None:
            later = read_history(self._layout, future, {}, is_future=True)
            until = max(each.times[-1] for each in later.series.values())
            _require_total(
                len(known.series) * max(len(each.times) for each in later.series.values()),
                _SPANNED_STEPS * self._limits.steps,
                "span",
            )
        _require_span(known, self._limits, until)
        return self._rows(self.predictor.forecast(history, steps, future))

    def _rows(self, piece: Piece) -> list[dict[str, Any]]:
        data = self._layout.data
        rows = json_rows(piece, LabelTypes(data.column_types))  # each request has its own labels
        step = self._layout.clock.step
        if data.time_column and step.is_of_dates and not step.is_within_a_day:
            title = next(key for key, own in piece.columns.items() if own.seconds is not None)
            for row in rows:
                if isinstance(row[title], str):
                    row[title] = row[title].removesuffix(_MIDNIGHT)
        return rows
