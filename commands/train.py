"""`oarlock train`."""

from __future__ import annotations

import contextlib
import functools
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from oarlock.commands import streams
from oarlock.commands.checkgrad import show_report
from oarlock.commands.inputs import open_kernels
from oarlock.commands.result_text import data_line, parameter_count
from oarlock.report.progress import progress_display
from oarlock.report.score_text import headline, main_scores, score
from oarlock.system.ranks import ALONE, Ranks
from oarlock.trainer import training
from oarlock.trainer.checkgrad import check_on_samples
from oarlock.trainer.folds import means_and_spreads
from oarlock.trainer.loop import RunStart, Watcher
from oarlock.trainer.tensorboard import TensorBoard

_log = logging.getLogger(__name__)


class _GradientCheck(Watcher):
    """Checks the gradients at the first weights, and ends the run if one is wrong."""

    def __init__(self, step: float) -> None:
        self._step = step

    def start_run(self, start: RunStart) -> None:
        resolved = start.loop.resolved
        data = start.loop.data.train
        report = check_on_samples(resolved, data, start.kernels, self._step, start.weights)
        show_report(resolved.graph, report)


class _Announcement(Watcher):
    """Says what a new run trains, where, and on how much data."""

    def start_run(self, start: RunStart) -> None:
        if not start.is_new:
            return
        resolved = start.loop.resolved
        what = f"{parameter_count(resolved.graph):,} parameters"
        if resolved.ranks.count > 1:
            what += f" on {resolved.ranks.count} ranks"
        samples = data_line(resolved, start.loop.data.counts())
        _log.info("Training %s into %s: %s.", what, start.folder, samples)


def _fold_line(folds: Sequence[Mapping[str, float]]) -> str:
    """The main scores, each as its mean and its standard deviation."""
    found = means_and_spreads(folds)
    shown = {key: found[key] for key in main_scores(found)}
    return ", ".join(f"{k} {score(k, mean)} +/- {score(k, sd)}" for k, (mean, sd) in shown.items())


def train(
    config: str,
    overrides: Sequence[str],
    save_dir: Path | None,
    resume: bool,
    init_model_path: Path | None,
    tensorboard: bool,
    log_period: int | None,
    checkgrad: bool,
    checkgrad_eps: float,
    device: str,
    threads: int | None,
    ranks: Ranks = ALONE,
) -> None:
    with contextlib.ExitStack() as stack:
        display = stack.enter_context(progress_display(log_period, streams.terminal()))
        watchers = [_Announcement(), display]
        if checkgrad:
            watchers.insert(0, _GradientCheck(checkgrad_eps))
        if tensorboard and ranks.is_first:
            watchers.append(stack.enter_context(contextlib.closing(TensorBoard())))
        model = training.train(
            config,
            folder=save_dir or training.DefaultFolder.IN_RUNS,
            overrides=overrides,
            resume=resume,
            initial=init_model_path,
            watchers=watchers,
            open_kernels=functools.partial(open_kernels, device, threads, ranks),
            ranks=ranks,
        )
    if not ranks.is_first:
        return
    refit = ", refit on all the rows" if model.is_refit else ""
    print(f"Model: {model.file} (pass {model.best['pass']}{refit})")
    if model.folds:
        print(f"Cross-validation, {len(model.folds)} folds: {_fold_line(model.folds)}")
    if model.test:
        print(f"Test: {headline(model.test)} on {model.test['samples']} samples")
