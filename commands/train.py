"""`oarlock train`."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from oarlock.commands import text
from oarlock.commands.checkgrad import show_report
from oarlock.commands.inputs import open_kernels
from oarlock.errors import Error, listed
from oarlock.model.run_files import run_named_by
from oarlock.system.files import MODEL_NAME
from oarlock.system.ranks import ALONE, Ranks
from oarlock.trainer.checkgrad import check_on_samples
from oarlock.trainer.mpi.consistency import open_together, require_agreement

if TYPE_CHECKING:
    from oarlock.kernels.types import Array

_log = logging.getLogger(__name__)


def _run_to_resume(config: str, save_dir: Path | None, overrides: Sequence[str]) -> Path | None:
    """The run that CONFIG names, if that is the one to go on with."""
    run = run_named_by(Path(config))
    if run is None:
        return None
    if save_dir is None or save_dir.resolve() == run.resolve():
        if not any((run / "checkpoints").glob("pass-*")):
            raise Error(f"{run} has no checkpoint. Add --resume to the command that started it.")
        return run
    has_other_data = any(each.replace(" ", "").startswith("data.train=") for each in overrides)
    if not (has_other_data or run_named_by(save_dir)):
        raise Error(
            f"{save_dir} has no run to resume. To go on with {run}, leave out --save-dir; to start "
            "a new run from its weights, leave out --resume."
        )
    return None


def _folder_to_resume(save_dir: Path) -> Path:
    """The run that --save-dir names, or is a part of. A folder of runs names none of them."""
    if run := run_named_by(save_dir):
        return run
    if inner := sorted(str(each) for each in save_dir.glob("*/") if run_named_by(each) == each):
        raise Error(
            f"{save_dir} is no run, but holds {listed(inner)}. Name one with --save-dir; or to "
            "start a new run, leave out --resume."
        )
    return save_dir


def _latest_config(run: Path) -> Path:
    """Its config.yaml, which has later settings than its model may; without one, a checkpoint."""
    config = run / "config.yaml"
    return config if config.exists() else max((run / "checkpoints").glob("pass-*"))


def _require_earlier_run(folder: Path, config: str) -> None:
    if not run_named_by(folder):
        raise Error(
            f"there is no run of {config} to resume in {folder.parent.absolute()}. Name the run's "
            "folder with --save-dir; or to start a new one, leave out --resume."
        )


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
    if resume and save_dir is not None:
        save_dir = _folder_to_resume(save_dir)
    resumed = _run_to_resume(config, save_dir, overrides) if resume and ranks.is_first else None
    if resumed:
        config = str(_latest_config(resumed))
        save_dir = resumed
    opened = open_together(ranks, config, overrides, init_model_path, for_new_run=not resumed)
    resolved = opened.resolved
    resolved.require_trainable()
    resolved.require_training_data()
    from oarlock.commands.progress import progress_display
    from oarlock.trainer.calibration import calibrated
    from oarlock.trainer.datasets import read_run_data
    from oarlock.trainer.mpi.remote_folder import FolderElsewhere
    from oarlock.trainer.run import Run
    from oarlock.trainer.run_folder import claim_folder
    from oarlock.trainer.tensorboard import TensorBoard

    board = TensorBoard() if tensorboard and ranks.is_first else None
    resolved, data = read_run_data(resolved)
    require_agreement(resolved, {"training": data.train, "test": data.test})
    kernels = open_kernels(device, threads, ranks)

    def first_weights() -> Mapping[str, Array] | None:
        if run.is_new and opened.weights is not None and not init_model_path:
            _log.info("Starting from the weights in %s.", resolved.source.name)
        weights = opened.first_weights(init_model_path) if run.is_new else None
        weights = calibrated(resolved, data.train, kernels, weights)
        if run.is_new and (frozen := resolved.graph.frozen_parameters()):
            _log.info("Frozen: %s.", listed(frozen))
        if checkgrad:
            show_report(
                resolved.graph,
                check_on_samples(resolved, data.train, kernels, checkgrad_eps, weights),
            )
        return weights

    if save_dir is not None and save_dir.name == MODEL_NAME and save_dir.is_file():
        save_dir = save_dir.parent
    with contextlib.ExitStack() as stack:
        folder = (
            stack.enter_context(claim_folder(save_dir, Path(config).stem, resume))
            if ranks.is_first
            else FolderElsewhere(Path())
        )
        if resume and save_dir is None and ranks.is_first:
            _require_earlier_run(folder.path, config)
        run = Run(resolved, data, folder, resume)
        weights = ranks.from_first(first_weights)
        if run.is_new:
            on_ranks = f" on {ranks.count} ranks" if ranks.count > 1 else ""
            size = text.parameter_count(resolved.graph)
            samples = text.data_line(resolved, data.counts())
            _log.info(
                "%s", f"Training {size:,} parameters{on_ranks} into {folder.path}: {samples}."
            )
        try:
            with contextlib.ExitStack() as shown:
                watchers = [shown.enter_context(progress_display(log_period))] * ranks.is_first
                if board:
                    watchers.append(shown.enter_context(board.writing(folder.path, run.loop)))
                outcome = run.train(kernels, watchers, weights)
        except KeyboardInterrupt:
            _log.info("To go on, add: --resume --save-dir %s", folder.path)
            raise
    if ranks.is_first:
        print(f"Model: {outcome.model} (pass {outcome.best['pass']})")
        if outcome.test:
            print(f"Test: {text.headline(outcome.test)} on {outcome.test['samples']} samples")
