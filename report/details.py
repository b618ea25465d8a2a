"""The part of the page that is about one run: its layers, and its results on held-out data."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from oarlock.errors import Error
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.model.heads import predicts_next_token
from oarlock.model.opening import open_any
from oarlock.model.resolved import ResolvedConfig
from oarlock.report.drawing import svg
from oarlock.report.run_records import Record
from oarlock.report.samples import SampleSection, Scored, sample_sections
from oarlock.report.score_text import score
from oarlock.trainer.datasets import read_for, read_run_data
from oarlock.trainer.metrics.scores import Scores, evaluate
from oarlock.trainer.timing import time_steps

_SEQUENCE_LENGTH, _MOST_IN_MATRIX = 50, 40
_log = logging.getLogger(__name__)


class _NoDataError(Error):
    """The reason that a run has no data to be scored on, in words that hold no path."""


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
    sections: list[SampleSection]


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
        scored, about = _data(resolved, data, record.progress().get("data"))
    except _NoDataError as error:
        return details._replace(why_no_results=str(error))
    except Error as error:
        if data:
            raise
        _log.warning("%s", error)  # it names paths, so it stays out of the page
        problem = "its data cannot be read. Name other data with --data."
        return details._replace(why_no_results=problem)
    return details._replace(results=_results(resolved, kernels, weights, scored, about))


def _results(
    resolved: ResolvedConfig,
    kernels: Kernels,
    weights: Mapping[str, Array],
    scored: Scored,
    about: str,
) -> HeldOutResults:
    scores = Scores(resolved, in_full=True)
    values = evaluate(resolved, resolved.start(kernels, weights), scored.dataset, scores)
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
    if predicts_next_token(resolved):  # it has no one answer for a sample
        return HeldOutResults(about, texts, matrices, [])
    sections = sample_sections(resolved, kernels, weights, scored)
    return HeldOutResults(about, texts, matrices, sections)


def _data(
    resolved: ResolvedConfig, given: Path | None, fingerprint: int | None
) -> tuple[Scored, str]:
    """The data to score a run on, and what to call it.

    Validation data comes first, since looking at test data leads to choices made by it.
    """
    files = resolved.config.data
    is_refit = resolved.config.training.refit
    if given is None and is_refit and not os.path.exists(files.test):
        raise _NoDataError("it was refit on its validation rows. Name other data with --data.")
    if given is None and files.validation and os.path.exists(files.train) and not is_refit:
        train, validation, _ = read_run_data(resolved, with_test=False)[1]
        if not validation or fingerprint not in (None, train.fingerprint()):
            raise _NoDataError(
                f"{Path(files.train).name} has changed since. Name other data with --data."
            )
        path = Path(files.train)
        return Scored(validation, path, True), f"the validation part of {path.name}"
    if given is None and not os.path.exists(files.test):
        raise _NoDataError("it has no validation or test data at hand. Name some with --data.")
    path = given or Path(files.test)
    return Scored(read_for(resolved, path), path, False), path.name


def _layers(
    record: Record, resolved: ResolvedConfig, kernels: Kernels, weights: Mapping[str, Array]
) -> list[LayerRow]:
    timing = time_steps(resolved, kernels, (_SEQUENCE_LENGTH,) * 2, weights)
    times = {each.name: each.forward_ms + each.backward_ms for each in timing.layers}
    times["(update)"] = timing.update_ms
    gradients = record.gradients()
    slowest = max(times.values())
    return [LayerRow(name, gradients.get(name, []), ms, ms / slowest) for name, ms in times.items()]
