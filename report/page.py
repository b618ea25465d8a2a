"""The whole page, and its part that compares the runs."""

from __future__ import annotations

import functools
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from oarlock.errors import Error
from oarlock.kernels.reference import Kernels
from oarlock.proto.diff import differences
from oarlock.report.charts import Line, chart, colour
from oarlock.report.details import details
from oarlock.report.markup import Html, joined, note, table, tag
from oarlock.report.numbers import duration, score
from oarlock.report.records import Record, read_records
from oarlock.system.writing import claim_output, reporting, write_atomically

_MOST_DETAILED, _MOST_SETTINGS = 3, 60
_MINOR = re.compile(r"pass|step|seconds|learning_rate|top_.*|precision|recall|mae|r2")
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_log = logging.getLogger(__name__)


def _swatch(index: int, record: Record) -> Html:
    return joined([tag("span", class_="swatch", style=f"background:{colour(index)}"), record.name])


def _metrics(records: Sequence[Record]) -> list[str]:
    keys = (key.removeprefix("validation_") for each in records for key in each.history[-1])
    chosen = {each.config.training.best_by for each in records}
    return [key for key in dict.fromkeys(keys) if key in chosen or not _MINOR.fullmatch(key)]


def _overview(records: Sequence[Record]) -> Html:
    held_out = [f"validation_{name}" for name in _metrics(records)]
    keys = ["cost", *(key for key in held_out if any(key in each.best for each in records))]
    rows = []
    for index, each in enumerate(records):
        best, seconds = each.best, sum(row.get("seconds", 0) for row in each.history)
        scores = (score(k.removeprefix("validation_"), best[k]) if k in best else "" for k in keys)
        passes = f"{best['pass']} of {len(each.history)}"
        rows.append([_swatch(index, each), passes, duration(seconds), *scores])
    titles = ["training cost", *(key.replace("_", " ", 1) for key in keys[1:])]
    return table(["run", "best pass", "time", *titles], rows)


def _tick(metric: str, value: float) -> str:
    return (
        re.sub(r"\.?0*%", "%", score(metric, value), count=1)
        if "%" in score(metric, 0)
        else f"{value:.4g}"
    )


def _curves(records: Sequence[Record]) -> Iterator[Html]:
    for metric in [*_metrics(records), "learning_rate"]:
        lines = [
            Line(
                f"{each.name}, {part}",
                colour(index),
                [(row["pass"], row[key]) for row in each.history if key in row],
                is_dashed=key == metric != "learning_rate",
            )
            for index, each in enumerate(records)
            for part, key in (("training", metric), ("validation", f"validation_{metric}"))
            if key in each.history[-1]
        ]
        if lines:
            yield chart(metric.replace("_", " "), lines, functools.partial(_tick, metric))


def _settings(records: Sequence[Record]) -> Iterator[Html]:
    found = differences([each.config for each in records])
    keys = sorted(found, key=lambda key: key.startswith(("model.", "data.columns.")))
    chosen = {key: found[key] for key in keys if ".fitted." not in key}
    yield tag("h2", "The settings that differ")
    if not chosen:
        yield note("None do.")
    elif len(chosen) < len(records):
        rows = (
            [_swatch(i, each), *(v[i] for v in chosen.values())] for i, each in enumerate(records)
        )
        yield table(["run", *chosen], rows)
    else:
        header = ["setting", *(_swatch(i, each) for i, each in enumerate(records))]
        yield table(
            header, ([key, *values] for key, values in list(chosen.items())[:_MOST_SETTINGS])
        )
        if len(chosen) > _MOST_SETTINGS:
            yield note(f"And {len(chosen) - _MOST_SETTINGS} more.")


def _body(records: Sequence[Record], kernels: Kernels, data: Path | None) -> Iterator[Html]:
    yield from (tag("h1", "Oarlock report"), _overview(records), tag("h2", "Curves"))
    yield note("Dashed lines are training data, and solid ones validation data.")
    yield tag("div", *_curves(records), class_="wraps")
    if len(records) > 1:
        yield from _settings(records)
    detailed = list(enumerate(records))
    if len({each.ranking for each in records}) == 1:
        detailed.sort(key=lambda pair: pair[1].loss(pair[1].best))
    if len(records) > _MOST_DETAILED:
        yield note(f"{_MOST_DETAILED} runs follow in detail. For another, name it alone.")
    for index, each in detailed[:_MOST_DETAILED]:
        _log.info("Looking into %s.", each.name)
        yield tag("section", tag("h2", _swatch(index, each)), *details(each, kernels, data))


def write_report(runs: Sequence[Path], output: Path, data: Path | None, kernels: Kernels) -> None:
    if output.suffix.lower() not in (".html", ".htm"):
        raise Error(f"{output}: the report is a web page. End its name in .html.")
    claim_output(output)
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width"),
        tag("title", "Oarlock report"),
        tag("style", Html(Path(__file__).with_name("page.css").read_text("utf-8"))),
    )
    page = tag("html", head, tag("body", *_body(read_records(runs), kernels, data)), lang="en")
    with reporting(output):
        write_atomically(output, f"<!DOCTYPE html>\n{page}\n".encode())
