"""The report's page: what it says of all the runs together, and writing it."""

from __future__ import annotations

import functools
import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import markupsafe

from oarlock.errors import Error
from oarlock.kernels.reference import Kernels
from oarlock.proto.diff import differences
from oarlock.report.charts import Chart, Line, chart, colour, sparkline
from oarlock.report.details import details_of
from oarlock.report.run_records import Record, read_records
from oarlock.report.score_text import duration, score
from oarlock.system.writing import claim_output, reporting, write_atomically

_MOST_DETAILED, _MOST_SETTINGS, _MOST_COLUMNS = 3, 60, 20
_MINOR = re.compile(r"pass|step|seconds|learning_rate|top_.*|precision|recall|pr_auc|mae|r2")
_log = logging.getLogger(__name__)


class _Summary(NamedTuple):
    """One run's row of the overview."""

    name: str
    colour: str
    best_pass: str
    time: str
    scores: list[str]


def write_report(runs: Sequence[Path], output: Path, data: Path | None, kernels: Kernels) -> None:
    """Writes one web page about some runs or sweeps. `data` is where to look for mistakes."""
    if output.suffix.lower() not in (".html", ".htm"):
        raise Error(f"{output}: the report is a web page. End its name in .html.")
    claim_output(output)
    page = _page(read_records(runs), data, kernels)
    with reporting(output):
        write_atomically(output, page.encode())


def _page(records: Sequence[Record], data: Path | None, kernels: Kernels) -> str:
    held_out = (f"validation_{name}" for name in _metrics(records))
    keys = [key for key in held_out if any(key in each.best for each in records)]
    summaries = [_summary(each, colour(i), ["cost", *keys]) for i, each in enumerate(records)]
    detailed = []
    for index in _best_first(records)[:_MOST_DETAILED]:
        _log.info("Looking into %s.", records[index].name)
        detailed.append((summaries[index], details_of(records[index], kernels, data)))
    return _template().render(
        runs=summaries,
        score_titles=["training cost", *(key.replace("_", " ", 1) for key in keys)],
        charts=_charts(records),
        settings=_differing_settings(records),
        most_settings=_MOST_SETTINGS,
        most_columns=_MOST_COLUMNS,
        detailed=detailed,
        sparkline=sparkline,
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    return environment.get_template("page.html.jinja")


def _printable(value: object) -> object:
    """A user's text with a replacement mark for each control character, which escaping leaves."""
    if not isinstance(value, str) or isinstance(value, markupsafe.Markup):
        return value
    return "".join(
        c if c.isprintable() or c in "\t\n" or unicodedata.category(c) == "Zs" else "\ufffd"
        for c in value.replace("\r\n", "\n")
    )


def _metrics(records: Sequence[Record]) -> list[str]:
    """The names of the metrics that are worth a column and a chart."""
    keys = (key.removeprefix("validation_") for each in records for key in each.history[-1])
    chosen = {each.config.training.best_by for each in records}
    return [key for key in dict.fromkeys(keys) if key in chosen or not _MINOR.fullmatch(key)]


def _summary(record: Record, own_colour: str, keys: Sequence[str]) -> _Summary:
    best = record.best
    seconds = sum(row.get("seconds", 0) for row in record.history)
    scores = [score(k.removeprefix("validation_"), best[k]) if k in best else "" for k in keys]
    best_pass = f"{best['pass']} of {len(record.history)}"
    return _Summary(record.name, own_colour, best_pass, duration(seconds), scores)


def _best_first(records: Sequence[Record]) -> list[int]:
    """The runs' places by score, if one metric ranks them all, and otherwise as they came."""
    places = list(range(len(records)))
    if len({each.ranking for each in records}) == 1:
        places.sort(key=lambda place: records[place].loss(records[place].best))
    return places


def _tick_label(metric: str, value: float) -> str:
    if "%" in score(metric, 0):
        return re.sub(r"\.?0*%", "%", score(metric, value), count=1)
    return f"{value:.4g}"


def _charts(records: Sequence[Record]) -> Iterator[Chart]:
    for metric in [*_metrics(records), "learning_rate"]:
        lines = [
            Line(
                f"{each.name}, {part}",
                colour(index),
                [(row["pass"], row[key]) for row in each.history if key in row],
                is_dashed=part == "training" and metric != "learning_rate",
            )
            for index, each in enumerate(records)
            for part, key in (("training", metric), ("validation", f"validation_{metric}"))
            if key in each.history[-1]
        ]
        if lines:
            yield chart(metric.replace("_", " "), lines, functools.partial(_tick_label, metric))


def _differing_settings(records: Sequence[Record]) -> dict[str, list[str]]:
    """Each chosen setting that differs, with its value in each run. The layers' come last."""
    found = differences([each.config for each in records])
    keys = sorted(found, key=lambda key: key.startswith(("model.", "data.columns.")))
    return {key: found[key] for key in keys if ".fitted." not in key}
