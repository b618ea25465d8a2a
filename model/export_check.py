"""Runs an exported model in onnxruntime and in Oarlock, on the same synthetic raw data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.data.dataset import Column
from oarlock.data.encoders.base import Encoder
from oarlock.data.encoders.quantiles import Quantiles
from oarlock.data.encoders.scaling import ColumnScales
from oarlock.data.encoders.series import LagWindow
from oarlock.data.forecast.clock import HOUR, WEEK
from oarlock.data.forecast.history import History, TimeSeries
from oarlock.data.forecast.layout import AHEAD, HISTORY, PAST, ForecastLayout
from oarlock.data.forecast.panel import Panel
from oarlock.data.forecast.windows import Windows
from oarlock.data.read_options import ReadOptions
from oarlock.data.table import Table
from oarlock.errors import RunError
from oarlock.graph.graph import Graph
from oarlock.interop.onnx import OnnxOutput
from oarlock.interop.onnx.columns import NUMERIC, raw_type, raw_width
from oarlock.interop.onnx.forecast import TIMES
from oarlock.kernels.reference import ReferenceKernels
from oarlock.kernels.types import Array
from oarlock.model.forecasting import forecast_of
from oarlock.model.preprocessing import open_pipeline
from oarlock.model.resolved import ResolvedConfig
from oarlock.model.synthetic import fitting_lengths, synthetic_batch
from oarlock.runtime.engine import Engine, Request
from oarlock.values.ragged import Ragged, rows_of

TOLERANCE = 1e-4  # of the largest output, or of 1
_SAMPLES = 3
_LENGTHS = (1, 6)


def _raw(encoder: Encoder, rows: int, rng: np.random.Generator) -> Array:
    """Random raw values that suit an encoder's fitted columns."""
    entry = encoder.entry
    width = raw_width(entry, encoder.role.is_sequence)
    if entry.type == "labels":
        return rng.integers(2, size=(rows, width))
    if entry.type == "category":
        return rng.integers(-1, [len(fit.values) for fit in entry.fitted], (rows, width))
    fits = list(entry.fitted) * (width // len(entry.fitted))
    values = rng.normal([fit.mean for fit in fits], [fit.spread for fit in fits], (rows, width))
    values = np.sign(values) * np.expm1(abs(values)) if entry.log else values
    values[0, [fit.has_missing for fit in fits]] = np.nan
    if entry.type == "date":
        return values.round().clip(-2e9, 4e9)
    return values.astype(raw_type([entry]))


def _encoded(encoder: Encoder, raw: Array) -> Array:
    """Raw values as Oarlock is fed them: by the encoder itself, if it takes one row at a time."""
    entry = encoder.entry
    cells = list[Any](raw.T)
    if entry.type == "labels":
        return raw
    if entry.type == "series" or isinstance(encoder, LagWindow):
        steps = raw.reshape(-1, len(entry.fitted)).astype(float)
        steps = np.sign(steps) * np.log1p(abs(steps)) if entry.log else steps
        return (
            ColumnScales(entry)
            .standardized(steps, flags=entry.type == "series")
            .reshape(len(raw), -1)
        )
    if entry.type == "category":
        cells = [
            [fit.values[i] if i >= 0 else "\0" for i in own]
            for fit, own in zip(entry.fitted, cells, strict=True)
        ]
    elif entry.type == "date":
        cells = [["" if np.isnan(s) else str(np.datetime64(int(s), "s")) for s in cells[0]]]
    table = Table("made-up data", list(encoder.columns), [(cells, range(len(raw)))], ReadOptions())
    return np.asarray(encoder.encode(table.head))


def padded(column: Column) -> Array:
    """Sequences as [N, T, ...], padded with zeros. Any other column stays as it is."""
    if not isinstance(column, Ragged):
        return column
    shape = len(column), max(column.lengths.max(), 1), *column.values.shape[1:]
    array = np.zeros(shape, column.values.dtype)
    array[np.arange(shape[1]) < column.lengths[:, None]] = column.values
    return array


def _feeds(
    resolved: ResolvedConfig, graph: Graph, names: Sequence[str]
) -> tuple[dict[str, Column], dict[str, Array]]:
    """The same samples twice: as Oarlock's feed, and as the exported model's raw inputs."""
    rng = np.random.default_rng(0)
    theirs = {}
    numbers: dict[str, list[Array]] = {}  # the raw ones, by layer
    ours = {
        n: c
        for n, c in synthetic_batch(graph, _SAMPLES, rng, fitting_lengths(graph, _LENGTHS)).items()
        if n in graph.data_for(names)
    }
    encoders = (
        open_pipeline(resolved.as_config, ours).encoders if resolved.config.data.columns else []
    )
    for name, column in ours.items():
        given = rows_of(column)
        if own := [e for e in encoders if e.entry.layer == name and e.entry.type in NUMERIC]:
            parts = [_raw(each, len(given), rng) for each in own]
            numbers[name] = [
                raw for e, raw in zip(own, parts, strict=True) if e.entry.type == "number"
            ]
            given = np.hstack(parts)
            values = np.column_stack(list(map(_encoded, own, parts)))
            given = (
                given[:, 0]
                if graph.data[name].ids
                else given.astype(raw_type([e.entry for e in own]))
            )
            ours[name] = Ragged(values, column.lengths) if isinstance(column, Ragged) else values
        if isinstance(column, Ragged):
            theirs[f"{name}.lengths"] = column.lengths
        theirs[name] = padded(
            Ragged(given, column.lengths) if isinstance(column, Ragged) else given
        )
    for each in (each for each in encoders if isinstance(each, Quantiles)):
        ours[each.entry.layer] = _encoded(each, np.hstack(numbers[each.layer_of_numbers]))
        del theirs[each.entry.layer]
    return ours, theirs


def _made_up_windows(layout: ForecastLayout) -> tuple[Windows, dict[str, Array]]:
    """The window of one series, and the same as the exported model's raw inputs."""
    rng = np.random.default_rng(0)
    steps = layout.window + layout.horizon
    fits = layout.target.entry.fitted
    values = rng.normal(
        [fit.mean for fit in fits], [fit.spread for fit in fits], (steps, len(fits))
    )
    values = np.where([fit.never_negative for fit in fits], abs(values), values)
    values[0, [not fit.never_negative for fit in fits]] = -abs(values).max()  # so it has no floor
    values[layout.window :] = np.nan
    raw = {}
    encoded = {}
    for layer in (AHEAD, PAST):
        parts = [_raw(each, steps, rng) for each in layout.encoders(layer)]
        raw[layer] = np.hstack([np.zeros((steps, 0)), *parts])
        encoded[layer] = np.hstack(
            [np.zeros((steps, 0)), *map(_encoded, layout.encoders(layer), parts)]
        )
    start = next(
        each for each in HOUR * np.arange(WEEK // HOUR) if layout.clock.is_open(np.array([each]))[0]
    )
    times = layout.clock.times(np.array([float(start)]), steps)
    series = TimeSeries((), times, values, encoded[AHEAD], encoded[PAST], np.arange(steps))
    windows = Windows(Panel(History(layout, {(): series}), 0), np.array([layout.window]))
    theirs = {
        HISTORY: values[: layout.window],
        AHEAD: raw[AHEAD],
        PAST: raw[PAST][layout.window - layout.past_window : layout.window],
        TIMES: times[layout.window :],
    }
    return windows, {name: each[None].astype(float) for name, each in theirs.items()}


def _difference(found: Array, wanted: Column, output: OnnxOutput) -> float:
    """The largest difference in one output, relative to its size."""
    if isinstance(wanted, Ragged):  # ids are -1 in the padding, and where CTC gives no label
        is_real = (
            found >= 0
            if found.dtype.kind == "i"
            else np.arange(found.shape[1]) < wanted.lengths[:, None]
        )
        found = found[is_real]
        wanted = wanted.values
    if output.means:
        wanted = wanted.astype(float) * output.spreads + output.means
    if found.size != wanted.size:
        return np.inf
    is_finite = np.isfinite(wanted := wanted.reshape(found.shape))  # the data may not suit it
    scale = 1 if found.dtype.kind == "i" else abs(wanted[is_finite]).max(initial=1)
    return float(np.nan_to_num(abs(found - wanted)[is_finite], nan=np.inf).max(initial=0) / scale)


def check_export(
    runtime: Any,
    content: bytes,
    resolved: ResolvedConfig,
    graph: Graph,
    weights: Mapping[str, Array],
    outputs: Sequence[OnnxOutput],
    layout: ForecastLayout | None = None,
) -> float:
    """The largest difference between onnxruntime and Oarlock, or an error if that is too large."""
    names = tuple(each.value for each in outputs)
    engine = Engine(graph, ReferenceKernels(np.float64), 0, weights)
    wanted: list[Column]
    if layout:
        windows, theirs = _made_up_windows(layout)
        wanted = [forecast_of(engine, name, windows).transpose(0, 2, 1) for name in names]
        outputs = [each._replace(means=()) for each in outputs]
    else:
        ours, theirs = _feeds(resolved, graph, names)
        wanted = list(map(engine.forward(ours, Request(names)).result, names))
    options = runtime.SessionOptions()
    options.log_severity_level = 4
    try:
        session = runtime.InferenceSession(content, options, ["CPUExecutionProvider"])
        results = session.run(None, {each.name: theirs[each.name] for each in session.get_inputs()})
    except Exception as error:  # its kinds share no base
        raise RunError(
            f"onnxruntime cannot run the export, so it is not written: {error}"
        ) from None
    worst = 0.0
    for found, own, output in zip(results, wanted, outputs, strict=True):
        if (difference := _difference(found, own, output)) > TOLERANCE:
            raise RunError(
                f"in onnxruntime, {output.name!r} differs from Oarlock's by {difference:.2g}, so "
                "the export is not written."
            )
        worst = max(worst, difference)
    return worst
