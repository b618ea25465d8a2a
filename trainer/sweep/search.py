"""`sweep`: trains a config at every point of a grid, and ranks the runs."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from oarlock.errors import Error
from oarlock.kernels.devices import open_device
from oarlock.kernels.reference import Kernels
from oarlock.model.resolved import ResolvedConfig, prepare
from oarlock.model.run_files import SWEEP_NAME
from oarlock.system.ranks import ALONE, Ranks
from oarlock.trainer.datasets import read_run_data
from oarlock.trainer.loop import Watcher, checked_best_by
from oarlock.trainer.metrics.scores import Scores, as_loss
from oarlock.trainer.mpi.consistency import require_agreement
from oarlock.trainer.mpi.rpc import open_channel
from oarlock.trainer.resuming import advising_on_interrupt
from oarlock.trainer.run_folder import claim_folder
from oarlock.trainer.sweep.grid import Point, grid, run_folders
from oarlock.trainer.sweep.workers import Coordinator, forwarding_logs, open_point, train_runs

_log = logging.getLogger(__name__)


class Ranking(NamedTuple):
    """The runs of a sweep, with the best first and those that diverged last."""

    folder: Path
    metric: str  # they are ranked by it, on their validation data
    varied: list[str]  # the keys that have more than one value
    runs: list[dict[str, Any]]  # each has "run" and "settings", and its scores or an "error"


def sweep(
    config: str,
    settings: Sequence[str],
    save_dir: Path | None = None,
    *,
    resume: bool = False,
    initial: Path | None = None,
    watchers: Sequence[Watcher] = (),
    open_kernels: Callable[[], Kernels] = open_device,
    ranks: Ranks = ALONE,
) -> Ranking | None:
    """Trains a run for each combination of `settings`, which are written KEY=A,B,C.

    Several ranks each take whole runs. Then only the first gets the ranking, and `watchers` are
    not called, since the passes of several runs at once could not be told apart.
    """
    points = grid(settings)
    # A mistake in the last point is to be found before the first is trained.
    configs = (open_point(config, point, initial).resolved for point in points)
    metric = ranks.from_first(lambda: _metric(configs))
    if ranks.count > 1:
        watchers = ()
        one_for_each_file = {point.get("data.train"): point for point in points}
        for point in one_for_each_file.values():
            _require_same_data(ranks, config, point, initial)
    kernels = open_kernels()
    if not ranks.is_first:
        with open_channel(ranks, None) as channel, forwarding_logs(channel):
            train_runs(channel, kernels, watchers)
        return None

    with claim_folder(save_dir, f"{Path(config).stem}-sweep", resume) as folder:
        if resume and save_dir is None and not (folder.path / SWEEP_NAME).exists():
            raise Error(
                f"there is no sweep of {config} to resume in {folder.path.parent.absolute()}. Name "
                "its folder with --save-dir; or to start a new one, leave out --resume."
            )
        runs = dict(zip(run_folders(folder.path, points, resume, initial), points, strict=True))
        coordinator = Coordinator(config, initial, runs, ranks.count)
        with (
            advising_on_interrupt(folder.path),
            coordinator.claims,
            open_channel(ranks, coordinator) as channel,
        ):
            train_runs(channel, kernels, watchers)

    def place(result: dict[str, Any]) -> tuple[float, str]:
        score = result.get(f"validation_{metric}")
        return math.inf if score is None else as_loss(metric, score), result["run"]

    return Ranking(folder.path, metric, coordinator.varied, sorted(coordinator.results, key=place))


def _metric(configs: Iterable[ResolvedConfig]) -> str:
    """What to rank by. Costs can be compared only if they are the same kind of cost."""
    chosen = set()
    costs = set()
    shared = ["accuracy", "rmse"]
    for resolved in configs:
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
