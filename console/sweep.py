"""`oarlock sweep`: a run for each point of a grid, and their ranking."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from oarlock.console.commands import open_kernels
from oarlock.console.progress import progress_display
from oarlock.console.reports import score
from oarlock.console.table import table
from oarlock.errors import DivergedError, RunError
from oarlock.kernels.interface import Kernels
from oarlock.trainer.job import Job
from oarlock.trainer.metrics import Scores, as_loss
from oarlock.trainer.opening import Opened, open_any
from oarlock.trainer.passes import checked_best_by
from oarlock.trainer.run import Run
from oarlock.trainer.run_data import read_run_data
from oarlock.trainer.run_folder import claim_folder
from oarlock.trainer.sweep import Point, grid, run_folders

_log = logging.getLogger(__name__)


def _opened(config: str, point: Point, initial: Path | None) -> Opened:
    opened = open_any(config, [f"{key}={value}" for key, value in point.items()], initial=initial)
    job = opened.job
    job.require_trainable()
    job.require_training_data()
    if not job.config.data.validation:
        problem = "a sweep ranks its runs on validation data. Add --set data.validation=0.1."
        raise job.source.error(("data",), problem)
    return opened


def _metric(jobs: Iterable[Job]) -> str:
    """What to rank by. Costs can be compared only if they are the same kind of cost."""
    chosen, costs, shared = set(), set(), ["accuracy", "rmse"]
    for job in jobs:
        scores, graph = Scores(job, in_full=True), job.graph
        chosen.add(checked_best_by(job, scores, has_validation=True))
        costs.add(str([node.config for node in graph.needed_for(graph.objective) if node.is_cost]))
        shared = [name for name in shared if name in scores.names()]
    metric = chosen.pop() if len(chosen) == 1 else "cost"
    if metric != "cost" or len(costs) == 1:
        return metric
    if not shared:
        _log.warning("the runs have different costs. Set training.best_by to compare them.")
    return next(iter(shared), metric)


def _train(opened: Opened, path: Path, kernels: Kernels, initial: Path | None) -> dict[str, Any]:
    """The test data is not scored, so that no choice is made by it."""
    job, data = read_run_data(opened.job, with_test=False)
    with claim_folder(path, "", resume=True) as folder, progress_display() as progress:
        run = Run(job, data, folder, resume=True)
        weights = opened.first_weights(initial) if run.is_new else None
        try:
            best = run.train(kernels, [progress], weights).best
        except DivergedError as error:
            _log.warning("%s", error)
            return {"error": str(error)}
    return {"pass": best["pass"]} | {k: v for k, v in best.items() if k.startswith("validation_")}


def sweep(
    config: str,
    settings: Sequence[str],
    save_dir: Path | None,
    resume: bool,
    init_model_path: Path | None,
    as_json: bool,
    device: str,
    threads: int | None,
) -> None:
    points = grid(settings)
    # A mistake in the last point is to be found before the first is trained.
    metric = _metric(_opened(config, point, init_model_path).job for point in points)
    kernels = open_kernels(device, threads)
    varied, results = [key for key in points[0] if len({p[key] for p in points}) > 1], []
    with claim_folder(save_dir, f"{Path(config).stem}-sweep", resume) as folder:
        paths = run_folders(folder.path, points, resume, init_model_path)
        # The old runs first: they are what shows that the config or the data has changed.
        for number, (path, point) in enumerate(
            sorted(dict(zip(paths, points, strict=True)).items()), 1
        ):
            about = " ".join(f"{key}={point[key]}" for key in varied)
            _log.info("Run %d of %d, in %s: %s", number, len(set(paths)), path, about)
            try:
                found = _train(
                    _opened(config, point, init_model_path), path, kernels, init_model_path
                )
            except KeyboardInterrupt:
                _log.info("To go on, add: --resume --save-dir %s", folder.path)
                raise
            results.append({"run": str(path), "settings": point, **found})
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
