"""`oarlock sweep`: a run for each point of a grid, and their ranking."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from oarlock.commands.inputs import open_kernels
from oarlock.commands.sweep_runs import Desk, logging_to_desk, open_point, train_runs
from oarlock.commands.text import table
from oarlock.errors import Error, RunError
from oarlock.model.resolved import ResolvedConfig, prepare
from oarlock.model.run_files import SWEEP_NAME
from oarlock.report.numbers import score
from oarlock.system.ranks import ALONE, Ranks
from oarlock.trainer.datasets import read_run_data
from oarlock.trainer.loop import checked_best_by
from oarlock.trainer.metrics.scores import Scores, as_loss
from oarlock.trainer.mpi.consistency import require_agreement
from oarlock.trainer.mpi.rpc import office_of
from oarlock.trainer.run_folder import claim_folder
from oarlock.trainer.sweep import Point, grid, run_folders

_log = logging.getLogger(__name__)


def _metric(jobs: Iterable[ResolvedConfig]) -> str:
    """What to rank by. Costs can be compared only if they are the same kind of cost."""
    chosen = set()
    costs = set()
    shared = ["accuracy", "rmse"]
    for resolved in jobs:
        scores = Scores(resolved, in_full=True)
        graph = resolved.graph
        chosen.add(checked_best_by(resolved, scores, has_validation=True))
        costs.add(str([node.config for node in graph.needed_for(graph.objective) if node.is_cost]))
        shared = [name for name in shared if name in scores.names()]
    metric = chosen.pop() if len(chosen) == 1 else "cost"
    if metric != "cost" or len(costs) == 1:
        return metric
    if not shared:
        _log.warning("the runs have different costs. Set training.best_by to compare them.")
    return next(iter(shared), metric)


def _require_same_data(ranks: Ranks, config: str, point: Point, initial: Path | None) -> None:
    opened = ranks.from_first(lambda: open_point(config, point, initial).resolved.as_config)
    resolved, data = read_run_data(prepare(opened)._replace(ranks=ranks), with_test=False)
    require_agreement(resolved, {"training": data.train})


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
    points = grid(settings)
    is_alone = ranks.count == 1
    # A mistake in the last point is to be found before the first is trained.
    jobs = (open_point(config, point, init_model_path).resolved for point in points)
    metric = ranks.from_first(lambda: _metric(jobs))
    one_for_each_file = {point.get("data.train"): point for point in points}
    for point in () if is_alone else one_for_each_file.values():
        _require_same_data(ranks, config, point, init_model_path)
    kernels = open_kernels(device, threads, ranks)
    if not ranks.is_first:
        with (office := office_of(ranks, None)).open(), logging_to_desk(office):
            train_runs(office, kernels, is_alone)
        return
    with claim_folder(save_dir, f"{Path(config).stem}-sweep", resume) as folder:
        if resume and save_dir is None and not (folder.path / SWEEP_NAME).exists():
            raise Error(
                f"there is no sweep of {config} to resume in {folder.path.parent.absolute()}. Name "
                "its folder with --save-dir; or to start a new one, leave out --resume."
            )
        paths = run_folders(folder.path, points, resume, init_model_path)
        desk = Desk(config, init_model_path, dict(zip(paths, points, strict=True)))
        try:
            with desk.claims, (office := office_of(ranks, desk)).open():
                train_runs(office, kernels, is_alone)
        except KeyboardInterrupt:
            _log.info("To go on, add: --resume --save-dir %s", folder.path)
            raise
    results = sorted(desk.results, key=lambda each: each["run"])
    varied = desk.varied
    key = f"validation_{metric}"
    results.sort(key=lambda each: as_loss(metric, each[key]) if key in each else float("inf"))
    print(
        json.dumps({"ranked_by": key, "runs": results})
        if as_json
        else _ranking(results, varied, metric)
    )
    if "error" in results[0]:
        raise RunError("every run diverged.")
    _log.info("To compare them: oarlock report %s", folder.path)


def _ranking(results: Sequence[dict[str, Any]], varied: Sequence[str], metric: str) -> str:
    usual = (name for name in ("accuracy", "rmse", "cost") if f"validation_{name}" in results[0])
    shown = list(dict.fromkeys([metric, *usual]))
    rows = [("rank", "run", *varied, "best pass", *(f"validation {name}" for name in shown))]
    for rank, each in enumerate(results, 1):
        scores = (
            score(name, each[key]) if (key := f"validation_{name}") in each else ""
            for name in shown
        )
        values = (each["settings"][key] for key in varied)
        rows.append((str(rank), each["run"], *values, str(each.get("pass", "diverged")), *scores))
    return table(rows, "><" + "<" * len(varied) + ">" * (1 + len(shown)))
