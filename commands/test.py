"""`oarlock test`."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from oarlock.commands.inputs import open_kernels, open_model
from oarlock.commands.result_text import table
from oarlock.errors import Error
from oarlock.model.outputs import protect_run
from oarlock.model.resolved import ResolvedConfig
from oarlock.model.run_files import run_named_by
from oarlock.report.score_text import score
from oarlock.system.ranks import ALONE, Ranks
from oarlock.system.shells import quoted
from oarlock.trainer.evaluation import Evaluation, evaluate_model

_MOST_CLASSES = 50
_MOST_IN_MATRIX = 25
_MOST_LEADS = 12
_WIDEST_EXAMPLE = 48


def test(
    model: str,
    data: Path | None,
    overrides: Sequence[str],
    label_map: Mapping[str, str],
    read_overrides: Mapping[str, Any],
    as_json: bool,
    device: str,
    threads: int | None,
    parameters: Path | None = None,
    ranks: Ranks = ALONE,
) -> None:
    resolved, weights = open_model(model, overrides, parameters, ranks)
    protect_run(resolved, None)
    resolved.graph.require_objective()
    evaluation = evaluate_model(
        resolved,
        weights,
        data or _own_test_data(model, resolved),
        label_map=label_map,
        read_overrides=read_overrides,
        open_kernels=functools.partial(open_kernels, device, threads, ranks),
    )
    if not ranks.is_first:
        return
    print(json.dumps(evaluation.scores | evaluation.details) if as_json else _text(evaluation))


def _own_test_data(model: str, resolved: ResolvedConfig) -> Path:
    """The default for DATA: the model's data.test."""
    stored = resolved.config.data.test
    source = resolved.source.name
    if os.path.exists(stored):
        return Path(stored)
    if stored:
        problem = f"its data.test, {stored}, is not there"
    elif source.endswith(".safetensors") and not run_named_by(Path(source)):
        problem = "it has no data.test: a model file does not record where its data was"
    else:
        problem = "it has no data.test"
    raise Error(f"{model}: {problem}. Name the data: oarlock test {quoted(Path(model))} FILE")


def _text(evaluation: Evaluation) -> str:
    scores, details = evaluation
    rows = [("samples", str(scores["samples"]), "")]
    for key, value in scores.items():
        if key != "samples":
            rows.append((key, score(key, value), _baseline(key, details)))
    parts = [table(rows, "<<<")]
    for key in details:
        if key.startswith("entities"):
            parts.append(_scores_table(key.replace("entities", "entity", 1), details[key]))
        elif key.startswith("leads"):
            parts.append(_forecast_table("lead", _some_leads(details[key])))
        elif key.startswith("worst_series"):
            parts.append(_forecast_table("worst series", details[key]))
        elif key == "examples":
            cells = [_shown(map(_shortened, each.values())) for each in details[key]]
            parts.append(table([("input", "truth", "prediction"), *cells], "<<<"))
        elif key.startswith("classes"):
            parts += _by_class(key.removeprefix("classes"), details)
    return "\n\n".join(parts)


def _baseline(key: str, details: Mapping[str, Any]) -> str:
    value = details.get(f"baseline_{key}")
    if value is None:
        return ""
    rule = details.get(f"baseline/{key}", details.get("baseline"))
    return f"baseline {score(key, value)}: {rule}"


def _shown(names: Iterable[str]) -> list[str]:
    return [name if name.isprintable() and name.strip() else repr(name) for name in names]


def _shortened(text: str) -> str:
    return text if len(text) <= _WIDEST_EXAMPLE else f"{text[: _WIDEST_EXAMPLE - 3]}..."


def _scores_table(title: str, by_name: Mapping[str, Mapping[str, float]]) -> str:
    rows = [
        (name, f"{own['samples']:,}", *(f"{own[key]:.2%}" for key in ("precision", "recall", "f1")))
        for name, own in zip(_shown(by_name), by_name.values(), strict=True)
    ]
    header = (title, "samples", "precision", "recall", "f1")
    text = table([header, *rows[:_MOST_CLASSES]], "<>>>>")
    if len(rows) > _MOST_CLASSES:
        text += f"\n{len(rows) - _MOST_CLASSES:,} more classes are in the output of --json."
    return text


def _some_leads(by_lead: Mapping[str, Any]) -> dict[str, Any]:
    """The first, the last, and some evenly between them."""
    leads = list(by_lead)
    places = {round(n * (len(leads) - 1) / (_MOST_LEADS - 1)) for n in range(_MOST_LEADS)}
    return {leads[place]: by_lead[leads[place]] for place in sorted(places)}


def _forecast_table(title: str, by_name: Mapping[str, Mapping[str, float]]) -> str:
    rows = [
        (name, *(score(key, value) for key, value in own.items()))
        for name, own in zip(_shown(by_name), by_name.values(), strict=True)
    ]
    header = (title, "mase", "naive", "rmse")[: len(rows[0])]
    return table([header, *rows], "<" + ">" * (len(header) - 1))


def _by_class(suffix: str, details: Mapping[str, Any]) -> Iterator[str]:
    """The table of scores for each class, and the confusion matrix if it is small."""
    classes = details[f"classes{suffix}"]
    names = _shown(classes)
    yield _scores_table(f"class{suffix}", classes)

    confusion = details.get(f"confusion{suffix}")
    if confusion and len(names) <= _MOST_IN_MATRIX:
        titles = ("true \\ predicted", *(name[:12] for name in names))
        cells = [(name, *map(str, row)) for name, row in zip(names, confusion, strict=True)]
        yield table([titles, *cells], "<" + ">" * len(names))
