"""The plots of a model on held-out data: against the truth, by its sureness, and over time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from oarlock.data.dataset import Dataset
from oarlock.data.forecast.samples import ForecastSamples
from oarlock.data.forecast.windows import Windows
from oarlock.kernels.types import Array
from oarlock.model.decoding import as_array
from oarlock.model.forecasting import forecast_of, with_bounds
from oarlock.model.heads import Head
from oarlock.model.resolved import ResolvedConfig
from oarlock.report.charts import Chart, Line, chart, colour
from oarlock.runtime.engine import Engine, Request
from oarlock.values.ragged import rows_of

INTERVAL = 0.9
_MOST_DOTS = 500
_MOST_SAMPLES = 5000
_MOST_PLOTS = 4
_MOST_SERIES = 12
_BINS = 10
_FEWEST_IN_A_BIN = 20
_GREY = "#8b949e"


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.4g}"


def _points(xs: Array, ys: Array) -> list[tuple[float, float]]:
    known = ~np.isnan(ys)
    return list(zip(xs[known].tolist(), ys[known].tolist(), strict=True))


def _diagonal(low: float, high: float) -> Line:
    return Line("exactly right", _GREY, [(low, low), (high, high)], is_dashed=True)


def _against_truth(head: Head, predicted: Array, truth: Array) -> Iterator[Chart]:
    stride = len(truth) // _MOST_DOTS + 1
    columns = (as_array(head, each[::stride]).T for each in (truth, predicted))
    for name, wanted, own in zip(head.target_info.columns, *columns, strict=False):
        lines = [
            _diagonal(wanted.min(), wanted.max()),
            Line("", colour(0), _points(wanted, own), shape="dots"),
        ]
        yield chart(f"{name}: predicted against true", lines, _number, "true", _number)


def _calibration(head: Head, probabilities: Array, labels: Array) -> Chart:
    """By its probability, how often a prediction is right, or the second of two classes is."""
    if probabilities.shape[1] == 2:
        chances, hits = probabilities[:, 1], labels == 1
        what = f"how often it is {(head.target_info.classes or '01')[1]!r}"
    else:
        chances, hits = probabilities.max(1), probabilities.argmax(1) == labels
        what = "how often it is right"
    bins = np.array_split(np.argsort(chances), min(max(len(hits) // _FEWEST_IN_A_BIN, 1), _BINS))
    points = [(float(chances[each].mean()), float(hits[each].mean())) for each in bins]
    lines = [_diagonal(0, 1), Line("calibration", colour(0), points)]
    return chart(f"Calibration: {what}", lines, "{:.0%}".format, "probability", "{:.0%}".format)


def prediction_plots(
    resolved: ResolvedConfig, engine: Engine, dataset: Dataset, heads: list[Head]
) -> list[Chart]:
    """A plot of each of the first few numbers or classes that are predicted for each row."""
    graph = engine.graph
    samples = dataset.samples()[:: len(dataset) // _MOST_SAMPLES + 1]
    parts = np.array_split(samples, max(len(samples) // resolved.config.training.batch_size, 1))
    plots: list[Chart] = []
    for head in heads:
        label = head.cost.inputs[1] if head.cost else ""
        is_by_row = head.value not in graph.sequences and len(graph.values[head.value].shape) == 1
        has_units = head.kind == "numbers" and bool(head.target_info.means)
        if not (label in graph.data and is_by_row and (has_units or head.kind == "classes")):
            continue
        request = Request((head.value, label))
        plans = (engine.forward(dataset.batch(part), request) for part in parts)
        found = [[rows_of(plan.result(name)) for name in request.fetch] for plan in plans]
        predicted, truth = map(np.concatenate, zip(*found, strict=True))
        if has_units:
            plots += _against_truth(head, predicted, truth)
        else:
            plots.append(_calibration(head, predicted, truth.ravel()))
    return plots[:_MOST_PLOTS]


def forecast_plots(engine: Engine, samples: ForecastSamples, head: Head) -> Iterator[Chart]:
    """For an even choice of the series, the first held-out forecast beside the true values."""
    panel = samples.panel
    layout = panel.layout
    firsts = samples.origins[np.unique(panel.owners[samples.origins], return_index=True)[1]]
    chosen = np.linspace(
        0, len(firsts) - 1, min(max(_MOST_SERIES // layout.targets, 1), len(firsts))
    )
    windows = Windows(panel, firsts[chosen.astype(int)])
    forecasts = with_bounds(head, windows, forecast_of(engine, head.value, windows))
    leads = np.arange(1, layout.horizon + 1)
    shown = min(layout.window, max(3 * layout.horizon, 2 * layout.season, 24))
    for origin, owner, own in zip(windows.origins, windows.owners, forecasts, strict=True):
        steps = np.arange(max(origin - shown, panel.starts[owner]), origin + layout.horizon)
        (time,) = panel.history.spelled(panel.times[[origin - 1]])
        for position, name in enumerate(layout.target.columns):
            values, *bounds = own[position].T
            truth = _points(steps - origin + 1, panel.values[steps, position])
            last = [point for point in truth if point[0] == 0]
            lines = [
                Line("true", "#1d2329", truth),
                Line("forecast", colour(0), last + _points(leads, values)),
            ]
            if bounds:
                edge = last + _points(leads, bounds[0]) + _points(leads, bounds[1])[::-1]
                lines.insert(0, Line(f"{INTERVAL:.0%} interval", colour(0), edge, shape="area"))
            title = ", ".join([*panel.series[owner].names, name])
            yield chart(
                title, lines, _number, f"steps after {time}" if layout.data.time_column else "steps"
            )
