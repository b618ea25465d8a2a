"""The part of the page that is about one run: its layers, and its results on held-out data."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from oarlock.data.forecast.samples import ForecastSamples
from oarlock.errors import Error
from oarlock.graph.predictions import predictions_of
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.model.heads import heads_of, predicts_next_token, with_intervals
from oarlock.model.opening import open_any
from oarlock.model.resolved import ResolvedConfig
from oarlock.report.charts import Chart
from oarlock.report.drawing import svg
from oarlock.report.plots import INTERVAL, forecast_plots, prediction_plots
from oarlock.report.run_records import Record
from oarlock.report.samples import SampleSection, sample_sections
from oarlock.report.score_text import score
from oarlock.runtime.engine import Engine
from oarlock.trainer.datasets import read_for
from oarlock.trainer.held_out import HeldOut, NoHeldOutDataError, held_out
from oarlock.trainer.importance import Importance, importance_of, input_columns, why_no_importance
from oarlock.trainer.metrics.scores import Scores, evaluate
from oarlock.trainer.timing import time_steps

_SEQUENCE_LENGTH, _MOST_IN_MATRIX = 50, 40
_log = logging.getLogger(__name__)


class LayerRow(NamedTuple):
    """One layer's gradient after each pass, and its time in a step."""

    name: str
    gradients: list[float]
    ms: float
    share: float  # of the slowest layer's time


class Confusion(NamedTuple):
    """A confusion matrix, with a row for each true class."""

    cost: str  # empty for the first
    classes: list[str]
    counts: list[list[int]]

    @property
    def is_large(self) -> bool:
        return len(self.classes) > _MOST_IN_MATRIX

    def commonest_mistakes(self) -> list[tuple[int, str, str]]:
        """The count, the truth and the prediction of each."""
        mistakes = [
            (count, self.classes[i], self.classes[j])
            for i, row in enumerate(self.counts)
            for j, count in enumerate(row)
            if count and i != j
        ]
        return sorted(mistakes, reverse=True)[:_MOST_IN_MATRIX]


class HeldOutResults(NamedTuple):
    """What a model does on data that it was not trained on."""

    about: str  # which data
    scores: dict[str, str]
    matrices: list[Confusion]
    sections: Sequence[SampleSection] = ()
    plots: Sequence[Chart] = ()
    forecasts: Sequence[Chart] = ()
    importance: Importance | None = None


class RunDetails(NamedTuple):
    """All that the page shows of one run."""

    drawing: str  # SVG
    layers: list[LayerRow]
    sequence_length: int  # of the batches that were timed; 0 without sequences
    results: HeldOutResults | None = None
    why_no_results: str = ""


def details_of(record: Record, kernels: Kernels, data: Path | None) -> RunDetails:
    """Times a run's model, and scores it on `data` or else on its own held-out data."""
    resolved, weights, _ = open_any(record.path)
    assert weights is not None
    layers = _layers(record, resolved, kernels, weights)
    length = _SEQUENCE_LENGTH if resolved.graph.sequences else 0
    details = RunDetails(svg(resolved.graph), layers, length)
    try:
        scored = (
            HeldOut(read_for(resolved, data), weights, data)
            if data
            else held_out(resolved, weights)
        )
    except NoHeldOutDataError as error:
        return details._replace(why_no_results=f"{error} Name other data with --data.")
    except Error as error:
        if data:
            raise
        _log.warning("%s", error)  # it names paths, so it stays out of the page
        problem = "its data cannot be read. Name other data with --data."
        return details._replace(why_no_results=problem)
    return details._replace(results=_results(resolved, kernels, scored))


def _results(resolved: ResolvedConfig, kernels: Kernels, scored: HeldOut) -> HeldOutResults:
    dataset = scored.dataset
    scores = Scores(resolved, in_full=True)
    engine = resolved.start(kernels, scored.weights)
    values = evaluate(resolved, engine, dataset, scores)
    found = scores.details()
    values |= {key: value for key, value in found.items() if key.startswith("baseline_")}
    texts = {key.replace("_", " "): score(key, value) for key, value in values.items()}
    texts["samples"] = f"{values['samples']:,}"
    matrices = [
        Confusion(
            key.partition("/")[2], list(found[key.replace("confusion", "classes", 1)]), counts
        )
        for key, counts in found.items()
        if key.startswith("confusion")
    ]
    results = HeldOutResults(scored.about, texts, matrices)
    has_heads = any(each.cost for each in predictions_of(resolved.graph)[1])
    if predicts_next_token(resolved) or not has_heads:  # it has no one answer for a sample
        return results
    if len(dataset) > 1 and not why_no_importance(resolved) and len(input_columns(resolved)) > 1:
        results = results._replace(importance=importance_of(resolved, engine, dataset))
    graph, heads = heads_of(resolved)
    engine = Engine(graph, kernels, 0, scored.weights)
    if isinstance(dataset, ForecastSamples):
        fits = {each.layer: each.errors for each in resolved.config.calibration.heads}
        head = with_intervals(heads, fits, INTERVAL)[0] if fits else heads[0]
        return results._replace(forecasts=list(forecast_plots(engine, dataset, head)))
    return results._replace(
        plots=prediction_plots(resolved, engine, dataset, heads),
        sections=sample_sections(resolved, engine, heads, scored),
    )


def _layers(
    record: Record, resolved: ResolvedConfig, kernels: Kernels, weights: Mapping[str, Array]
) -> list[LayerRow]:
    timing = time_steps(resolved, kernels, (_SEQUENCE_LENGTH,) * 2, weights)
    times = {each.name: each.forward_ms + each.backward_ms for each in timing.layers}
    times["(update)"] = timing.update_ms
    gradients = record.gradients()
    slowest = max(times.values())
    return [LayerRow(name, gradients.get(name, []), ms, ms / slowest) for name, ms in times.items()]
