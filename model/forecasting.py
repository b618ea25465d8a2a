"""Forecasts of a trained model: the next steps of each series, or each row of a table."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oarlock.data.cells import Floats
from oarlock.data.dataset import Dataset, Indexes
from oarlock.data.encoders.base import TargetInfo
from oarlock.data.forecast.history import History, TimeSeries, read_history, remembered
from oarlock.data.forecast.layout import AHEAD, ForecastLayout
from oarlock.data.forecast.panel import Panel
from oarlock.data.forecast.rows import Key
from oarlock.data.forecast.samples import ForecastSamples
from oarlock.data.forecast.windows import Windows
from oarlock.data.table import TableSource
from oarlock.errors import DataError, Error, RunError, listed
from oarlock.model.decoding import Columns, DecodedColumn, Piece, digits_for, objects
from oarlock.model.heads import Head
from oarlock.model.intervals import fit_errors, margins
from oarlock.model.prediction_table import kept_apart
from oarlock.model.preprocessing import open_pipeline
from oarlock.model.resolved import ResolvedConfig
from oarlock.proto.trainer_config_pb2 import ErrorFit
from oarlock.runtime.engine import Engine, Request
from oarlock.values.ragged import rows_of

_ERRORS_AT_A_KNOT = 30
_MOST_STEPS = 100_000
_log = logging.getLogger(__name__)


def forecast_of(engine: Engine, value: str, windows: Windows) -> Floats:
    """What the layer `value` forecasts, in the targets' units: [origins, targets, horizon]."""
    feed = {name: windows.inputs[name] for name in engine.graph.data_for([value])}
    with engine.lock:
        output = rows_of(engine.forward(feed, Request((value,))).result(value))
    if not np.isfinite(output).all():
        raise RunError("the model gives NaN. Look for a value far from the training data's.")
    return windows.restored(output)


def fit_leads(engine: Engine, value: str, validation: Dataset, size: int) -> Iterator[ErrorFit]:
    """For each target, the errors on the validation samples by their lead."""
    assert isinstance(validation, ForecastSamples)
    samples = validation.samples()
    parts = np.array_split(samples, max(len(samples) // size, 1))
    errors = np.concatenate(
        [
            (batch.truths - forecast_of(engine, value, batch.windows)) / batch.windows.error_units()
            for batch in map(validation.batch, parts)
        ]
    )
    for own in errors.transpose(1, 0, 2):
        is_known = ~np.isnan(own)
        leads = np.nonzero(is_known)[1].astype(float) + 1
        yield fit_errors(leads, own[is_known], _ERRORS_AT_A_KNOT)


def with_bounds(head: Head, windows: Windows, forecasts: Floats) -> Floats:
    """The forecasts and, if the head has intervals, their lower and upper ends, on a last axis."""
    if not head.interval:
        return forecasts[..., None]
    leads = np.arange(1.0, forecasts.shape[2] + 1)
    below, above = np.stack([margins(fit, leads, head.interval) for fit in head.errors], 1)
    units = windows.error_units()
    lower = np.maximum(forecasts - below * units, windows.panel.floors[windows.owners][..., None])
    return np.stack([forecasts, lower, forecasts + above * units], -1)


class Forecaster:
    """A model with data.forecast. `engine_for` gives an engine that suits so many samples."""

    def __init__(
        self,
        resolved: ResolvedConfig,
        heads: Sequence[Head],
        engine_for: Callable[[int], Engine],
        batch_size: int,
    ) -> None:
        if not resolved.config.data.HasField("forecast"):
            is_older = any(entry.type == "window" for entry in resolved.config.data.columns)
            fix = "It predicts one row at a time, with `oarlock predict`. " if is_older else ""
            raise Error(
                f"{resolved.source.name}: its config has no data.forecast. {fix}For a model that "
                "has, run `oarlock init --task forecast`."
            )
        if heads[0].kind != "numbers":
            raise Error("a forecast gives only its prediction. Remove --layer.")
        self._layout = ForecastLayout(open_pipeline(resolved.as_config))
        self._heads = [each for each in heads if each.kind == "numbers"]
        self._engine_for = engine_for
        self._batch_size = batch_size

    def _at(self, panel: Panel, origins: Indexes, leads: slice) -> list[Floats]:
        """Each head's forecasts, as [origins, targets, leads, 1 or 3]."""
        engine = self._engine_for(len(origins))
        found: list[list[Floats]] = [[] for _ in self._heads]
        for part in np.array_split(origins, -(-len(origins) // self._batch_size)):
            windows = Windows(panel, part)
            for head, own in zip(self._heads, found, strict=True):
                forecasts = forecast_of(engine, head.value, windows)
                own.append(with_bounds(head, windows, forecasts)[:, :, leads])
        return list(map(np.concatenate, found))

    def _rolled(self, panel: Panel, owners: Indexes, steps: int) -> list[Floats]:
        """So many steps after some series' ends. Past the horizon, forecasts stand for values."""
        horizon = self._layout.horizon
        if steps > horizon:
            if self._heads[0].interval:
                raise Error(
                    f"the model's intervals reach {horizon} steps ahead, and this needs {steps}. "
                    f"Remove --interval, or train with --horizon {steps}."
                )
            _log.warning(
                "the model's horizon is %d, so later steps are forecast from its own forecasts.",
                horizon,
            )
        return self._fill(panel, owners, steps)

    def _fill(self, panel: Panel, owners: Indexes, steps: int) -> list[Floats]:
        """Forecasts so many steps after the series' ends, and lets them stand for values."""
        horizon = self._layout.horizon
        blocks = []
        for done in range(0, steps, horizon):
            origins = panel.ends[owners] + done
            blocks.append(self._at(panel, origins, slice(None)))
            values = blocks[-1][0][..., 0].transpose(0, 2, 1)
            panel.filled[origins[:, None] + np.arange(horizon)] = values
        return [np.concatenate(each, 2)[:, :, :steps] for each in zip(*blocks, strict=True)]

    def _columns(self, forecasts: Sequence[Floats]) -> Columns:
        """The columns of each head's forecasts, which are [rows, targets, 1 or 3]."""
        columns: Columns = {}
        for head, own in zip(self._heads, forecasts, strict=True):
            of_head = f"_{head.name}" if columns else ""
            for position, name in enumerate(self._layout.target.columns):
                suffix = of_head + (f"_{name}" if position else "")
                titles = (f"{title}{suffix}" for title in ("prediction", "lower", "upper"))
                for title, values in zip(titles, own[:, position].T, strict=False):
                    columns[title] = DecodedColumn(values, digits_for(head.target_info))
        return columns

    def forecast(
        self,
        history: TableSource | None,
        steps: int | None,
        future: TableSource | None,
        read_options: Mapping[str, Any],
    ) -> Piece:
        """The next steps of each series in `history`, or else of each that the model remembers."""
        layout = self._layout
        steps = steps or layout.horizon
        if steps > _MOST_STEPS:
            raise Error(f"--steps is {steps:,}, and a forecast has at most {_MOST_STEPS:,}.")
        known = remembered(layout)
        if history is not None:
            known = read_history(layout, history, read_options).after(known)
        if not known.series:
            raise Error("this model remembers no series. Name a file with their history.")
        if empty := [each for each in known.series.values() if not len(each.observed().times)]:
            raise DataError(f"{history}: {_named(empty[0])} has no value to forecast from.")
        if future is not None:
            known = self._with_future(known, future, read_options)
        panel = Panel(known, steps + layout.horizon)
        panel.warn_of_leaps()
        owners = self._with_known_rows(panel, steps, future)
        forecasts = self._rolled(panel, owners, steps)
        rows = [
            each.transpose(0, 2, 1, 3).reshape(len(owners) * steps, layout.targets, -1)
            for each in forecasts
        ]
        predicted = self._columns(rows)
        names = {
            title: _given_back(title, [panel.series[owner].names[n] for owner in owners], steps)
            for n, title in enumerate(layout.config.groups)
        }
        if title := layout.data.time_column:
            times = panel.times[panel.ends[owners][:, None] + np.arange(steps)].ravel()
            names[title] = _given_back(title, known.spelled(times))
            if (step := layout.clock.step).is_of_dates:
                names[title] = names[title]._replace(seconds=times, are_in_utc=step.is_within_a_day)
        else:
            names["step" if "step" not in names else "step_ahead"] = DecodedColumn(
                np.tile(np.arange(1, steps + 1), len(owners))
            )
        return Piece(kept_apart(names, predicted) | predicted, len(owners) * steps, is_last=True)

    def _with_future(
        self, known: History, source: TableSource, read_options: Mapping[str, Any]
    ) -> History:
        """The series, with the rows of `source` that come after their last values."""
        if not self._layout.encoders(AHEAD):
            raise Error(
                "--future is for a model with --known columns, and this has none. Remove it."
            )
        future = read_history(self._layout, source, read_options, is_future=True)
        pattern = next(iter(future.series))
        joined = dict(known.series)
        for key, own in known.series.items():
            wanted: Key = tuple(
                theirs if theirs is None else mine
                for mine, theirs in zip(key, pattern, strict=True)
            )
            if later := future.series.get(wanted):
                end = own.observed().times[-1]
                if not self._layout.data.time_column:
                    later = replace(later, times=end + 1 + later.times)
                joined[key] = own.then(later.where(later.times > end))
        return replace(known, series=joined, place=future.place)

    def _with_known_rows(self, panel: Panel, steps: int, future: TableSource | None) -> Indexes:
        """The series to forecast. Each needs a row for each step, if any column is known ahead."""
        columns = [name for each in self._layout.encoders(AHEAD) for name in each.columns]
        has_rows = panel.has_row[panel.ends[:, None] + np.arange(steps)] | (not columns)
        last_times = panel.times[panel.ends - 1]
        has_ended = ~has_rows.any(1) & (last_times < last_times.max()) & has_rows.any()
        if not (are_whole := has_rows.all(1) | has_ended).all():
            owner = int(are_whole.argmin())
            lead = int(has_rows[owner].argmin())
            (time,) = panel.history.spelled(panel.times[[panel.ends[owner] + lead]])
            when = f"at {time!r}" if self._layout.data.time_column else f"{lead + 1} steps ahead"
            fix = f"Add its row to {future}" if future else "Give it with --future FILE"
            shorter = f", or give --steps {lead}" if lead else ""
            raise DataError(
                f"the model needs {listed(map(repr, columns))} for {_named(panel.series[owner])} "
                f"{when}. {fix}{shorter}."
            )
        if has_ended.any():
            titles = listed(repr(panel.series[owner].title) for owner in np.flatnonzero(has_ended))
            _log.warning(
                "these ended before the others and have no future rows, so they are left out: %s.",
                titles,
            )
        return np.flatnonzero(~has_ended)

    def predict_rows(
        self, data: TableSource, keep: Sequence[str], read_options: Mapping[str, Any]
    ) -> Piece:
        """The forecast of each row, from what was known a whole horizon before it."""
        layout = self._layout
        history = read_history(layout, data, read_options, needs_values=False, keep=keep)
        panel = Panel(history.after(remembered(layout)), 2 * layout.horizon)
        panel.warn_of_leaps()
        rows = np.concatenate([each.rows for each in panel.series])
        steps = np.concatenate(panel.steps)[rows >= 0][np.argsort(rows[rows >= 0])]
        owners = panel.owners[steps]
        origins = steps - (layout.horizon - 1)
        has_history = (origins > panel.starts[owners]) & (panel.ends > panel.starts)[owners]
        beyond = np.where(has_history, origins - panel.ends[owners], 0)
        for owner in np.unique(owners[beyond > 0]):
            self._fill(panel, np.array([owner]), beyond[owners == owner].max())
        forecasts = self._without_history(panel, owners)
        if has_history.any():
            found = self._at(panel, origins[has_history], slice(-1, None))
            for whole, own in zip(forecasts, found, strict=True):
                whole[has_history] = own[:, :, 0]
        if not has_history.all():
            _log.warning(
                "%s: this row has no value %d or more steps before it, so a mean stands in. "
                "(%s in all)",
                history.place(int(has_history.argmin())),
                layout.horizon,
                f"{(~has_history).sum():,}",
            )
        if (beyond > 0).any():
            self._note_beyond(history.place(int((beyond > 0).argmax())))
        predicted = self._columns(forecasts)
        kept = {name: DecodedColumn(objects(cells)) for name, cells in history.kept.items()}
        return Piece(kept_apart(kept, predicted) | predicted, len(steps), is_last=True)

    def no_rows(self) -> Piece:
        """The columns of `predict_rows`, for data that has no rows."""
        shapes = [(0, self._layout.targets, 3 if each.interval else 1) for each in self._heads]
        return Piece(self._columns([np.zeros(shape) for shape in shapes]), 0, is_last=True)

    def _note_beyond(self, place: str) -> None:
        horizon = self._layout.horizon
        problem = f"{place}: this row is past the model's horizon, {horizon}, from the last value"
        if self._heads[0].interval:
            raise Error(f"{problem}, where it has no intervals. Remove --interval, or the row.")
        _log.warning("%s, so it is forecast from the model's own forecasts.", problem)

    def _without_history(self, panel: Panel, owners: Indexes) -> list[Floats]:
        """For each head, what stands in where nothing is known: the mean of the training data."""
        fits = self._layout.target.entry.fitted
        values = np.array([[fit.mean, np.nan, np.nan] for fit in fits])
        return [
            np.tile(values[:, : 3 if each.interval else 1], (len(owners), 1, 1))
            for each in self._heads
        ]


def _given_back(title: str, texts: Sequence[str], repeats: int = 1) -> DecodedColumn:
    """A column of the data, with each of these cells so many times."""
    labels_of = TargetInfo([title], list(dict.fromkeys(texts)))
    return DecodedColumn(objects(texts).repeat(repeats), labels_of=labels_of)


def _named(series: TimeSeries) -> str:
    return f"the series {series.title!r}" if series.names else "the series"
