"""The part of the page that is about one run: its layers, and its results on held-out data."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from oarlock.errors import Error
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.model.opening import open_any
from oarlock.model.resolved import ResolvedConfig
from oarlock.report.charts import bar, sparkline
from oarlock.report.drawing import svg
from oarlock.report.markup import Html, joined, note, table, tag
from oarlock.report.numbers import score
from oarlock.report.records import Record
from oarlock.report.samples import Scored, sample_sections
from oarlock.trainer.datasets import read_for, read_run_data
from oarlock.trainer.metrics.scores import Scores, evaluate
from oarlock.trainer.timing import time_steps

_SEQUENCE_LENGTH, _MOST_IN_MATRIX = 50, 40
_log = logging.getLogger(__name__)


class _NoDataError(Error):
    """Says why a run has no data to be judged on, in words that hold no path."""


def details(record: Record, kernels: Kernels, data: Path | None) -> Iterator[Html]:
    resolved, weights, _ = open_any(record.path)
    assert weights is not None
    drawing = tag("div", Html(svg(resolved.graph)), class_="network")
    yield tag("h3", "The network, its gradients and its time")
    yield tag(
        "div", drawing, tag("div", *_layers(record, resolved, kernels, weights)), class_="wraps"
    )
    try:
        scored, about = _data(resolved, data, record.progress().get("data"))
    except _NoDataError as error:
        yield note(f"Its mistakes are not shown: {error}")
        return
    except Error as error:
        if data:
            raise
        _log.warning("%s", error)  # it names paths, so it stays out of the page
        yield note(
            "Its mistakes are not shown: its data cannot be read. Name other data with --data."
        )
        return
    scores = Scores(resolved, in_full=True)
    result = evaluate(resolved, resolved.start(kernels, weights), scored.dataset, scores)
    found = scores.details()
    yield tag("h3", f"On {about}")
    baselines = {key: value for key, value in found.items() if key.startswith("baseline_")}
    yield table(
        [key.replace("_", " ") for key in (*result, *baselines)],
        [[f"{v:,}" if k == "samples" else score(k, v) for k, v in (result | baselines).items()]],
    )
    for key in (key for key in found if key.startswith("confusion")):
        yield _confusion(
            found[key.replace("confusion", "classes", 1)], found[key], key.partition("/")[2]
        )
    if not resolved.config.data.HasField("text"):  # a running text has no samples
        yield from sample_sections(resolved, kernels, weights, scored)  # type: ignore[misc]


def _data(
    resolved: ResolvedConfig, given: Path | None, fingerprint: int | None
) -> tuple[Scored, str]:
    """Validation data comes first, since looking at test data leads to choices made by it."""
    files = resolved.config.data
    if given is None and files.validation and os.path.exists(files.train):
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
) -> Iterator[Html]:
    timing, gradients = (
        time_steps(resolved, kernels, (_SEQUENCE_LENGTH,) * 2, weights),
        record.gradients(),
    )
    times = {each.name: each.forward_ms + each.backward_ms for each in timing.layers}
    times["(update)"], rows = timing.update_ms, []
    for name, ms in times.items():
        sizes = gradients.get(name)
        gradient = [f"{sizes[-1]:.2g}", sparkline(sizes)] if sizes else ["", ""]
        rows.append(
            [name, *gradient, f"{ms:.3f}", tag("td", bar(ms / max(times.values())), class_="left")]
        )
    yield table(["layer", "gradient", "by pass", "ms a step", ""], rows)
    length = f", in sequences of {_SEQUENCE_LENGTH}" * bool(resolved.graph.sequences)
    yield note(
        "A gradient is the root mean square over the layer's parameters, in the last batch of a "
        f"pass. The times were taken for this page, on made-up data{length}."
    )


def _confusion(
    classes: Mapping[str, Mapping[str, Any]], counts: list[list[int]], cost: str
) -> Html:
    names, title = list(classes), tag("h3", "The confusion matrix" + f" of {cost}" * bool(cost))
    if len(names) > _MOST_IN_MATRIX:
        pairs = [(n, i, j) for i, row in enumerate(counts) for j, n in enumerate(row) if i != j]
        commonest = sorted(filter(lambda pair: pair[0], pairs), reverse=True)[:_MOST_IN_MATRIX]
        rows = ([names[i], names[j], f"{n:,}"] for n, i, j in commonest)
        return joined([title, table(["truth", "predicted as", "samples"], rows)])

    def cell(i: int, j: int) -> Html:
        share, rgb = counts[i][j] / max(sum(counts[i]), 1), "0,158,115" if i == j else "213,94,0"
        shade = f"background:rgba({rgb},{0.6 * share**0.5:.2f})"
        return tag("td", f"{counts[i][j]:,}" if counts[i][j] else "", style=shade)

    lines = (
        [name, *(cell(i, j) for j in range(len(names))), f"{classes[name]['recall']:.0%}"]
        for i, name in enumerate(names)
    )
    return joined([title, table(["truth \\ predicted", *names, "recall"], lines, "matrix")])
