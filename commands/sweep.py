"""`oarlock sweep`."""

from __future__ import annotations

import functools
import json
import logging
from collections.abc import Sequence
from pathlib import Path

from oarlock.commands import streams
from oarlock.commands.inputs import open_kernels
from oarlock.commands.result_text import table
from oarlock.errors import RunError
from oarlock.report.progress import progress_display
from oarlock.report.score_text import score
from oarlock.system.ranks import ALONE, Ranks
from oarlock.system.shells import quoted
from oarlock.trainer.sweep import search

_log = logging.getLogger(__name__)


def sweep(
    config: str,
    settings: Sequence[str],
    save_dir: Path | None,
    resume: bool,
    init_model_path: Path | None,
    as_json: bool,
    device: str,
    threads: int | None,
    ranks: Ranks = ALONE,
) -> None:
    with progress_display(terminal=streams.terminal()) as display:
        ranking = search.sweep(
            config,
            settings,
            save_dir,
            resume=resume,
            initial=init_model_path,
            watchers=[display],
            open_kernels=functools.partial(open_kernels, device, threads, ranks),
            ranks=ranks,
        )
    if ranking is None:
        return
    if as_json:
        print(json.dumps({"ranked_by": f"validation_{ranking.metric}", "runs": ranking.runs}))
    else:
        print(_text(ranking))
    if "error" in ranking.runs[0]:
        raise RunError("every run diverged.")
    _log.info("To compare them: oarlock report %s", quoted(ranking.folder))


def _text(ranking: search.Ranking) -> str:
    _, metric, varied, runs = ranking
    usual = (name for name in ("accuracy", "rmse", "cost") if f"validation_{name}" in runs[0])
    shown = list(dict.fromkeys([metric, *usual]))
    rows = [("rank", "run", *varied, "best pass", *(f"validation {name}" for name in shown))]
    for rank, each in enumerate(runs, 1):
        scores = (
            score(name, each[key]) if (key := f"validation_{name}") in each else ""
            for name in shown
        )
        values = (each["settings"][key] for key in varied)
        rows.append((str(rank), each["run"], *values, str(each.get("pass", "diverged")), *scores))
    return table(rows, "><" + "<" * len(varied) + ">" * (1 + len(shown)))
