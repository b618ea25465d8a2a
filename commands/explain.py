"""`oarlock explain`."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from oarlock.commands.inputs import open_kernels, open_model
from oarlock.commands.result_text import table
from oarlock.errors import Error
from oarlock.model.outputs import protect_run
from oarlock.report.score_text import score
from oarlock.trainer.datasets import read_for
from oarlock.trainer.held_out import HeldOut, NoHeldOutDataError, held_out
from oarlock.trainer.importance import Importance, importance_of, why_no_importance

_LONGEST_BAR = 30


def explain(
    model: str,
    data: Path | None,
    overrides: Sequence[str],
    read_overrides: Mapping[str, Any],
    as_json: bool,
    device: str,
    threads: int | None,
) -> None:
    resolved, weights = open_model(model, overrides)
    protect_run(resolved, None)
    if problem := why_no_importance(resolved):
        raise Error(f"{model} cannot be explained: {problem}")
    try:
        if data:
            scored = HeldOut(read_for(resolved, data, read_overrides), weights, data)
        else:
            scored = held_out(resolved, weights)
    except NoHeldOutDataError as error:
        raise Error(f"{model}: {error} Name the data: oarlock explain {model} FILE") from None
    engine = resolved.start(open_kernels(device, threads), scored.weights)
    found = importance_of(resolved, engine, scored.dataset)
    if as_json:
        print(
            json.dumps(
                {"metric": found.metric, "score": found.score, "importance": found.by_column}
            )
        )
    else:
        print(_text(found, scored.about))


def _text(found: Importance, about: str) -> str:
    largest = max([*found.by_column.values(), 1e-30])
    rows = [
        (name, f"{rise:+.3g}", "#" * round(_LONGEST_BAR * rise / largest))
        for name, rise in found.by_column.items()
    ]
    title = (
        f"On {about}, {found.metric} is {score(found.metric, found.score)}. Shuffling a column "
        "adds this to it:"
    )
    return f"{title}\n{table([('column', found.metric, ''), *rows], '<><')}"
