"""`oarlock train`."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from oarlock.console import reports
from oarlock.console.commands import open_kernels, require_right_gradients
from oarlock.errors import Error, listed
from oarlock.files import MODEL_NAME
from oarlock.ranks import ALONE, Ranks
from oarlock.trainer.mpi.agreement import open_together, require_agreement

if TYPE_CHECKING:
    from oarlock.kernels.interface import Array

_log = logging.getLogger(__name__)


def _run_to_resume(config: str, save_dir: Path | None) -> tuple[str, Path | None]:
    """If CONFIG is the run itself, its config.yaml has later settings than its model may."""
    from oarlock.trainer.run_folder import run_named_by

    run = run_named_by(Path(config))
    if run is None or (save_dir is not None and save_dir.resolve() != run.resolve()):
        return config, save_dir
    if not any((run / "checkpoints").glob("pass-*")):
        raise Error(f"{run} has no checkpoint. Add --resume to the command that started it.")
    return str(run / "config.yaml"), run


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
    if resume and ranks.is_first:
        config, save_dir = _run_to_resume(config, save_dir)
    opened = open_together(ranks, config, overrides, init_model_path)
    job = opened.job
    job.require_trainable()
    job.require_training_data()
    from oarlock.console.progress import progress_display
    from oarlock.trainer.mpi.folder import FolderElsewhere
    from oarlock.trainer.run import Run
    from oarlock.trainer.run_data import read_run_data
    from oarlock.trainer.run_folder import claim_folder
    from oarlock.trainer.tensorboard import TensorBoard

    board = TensorBoard() if tensorboard and ranks.is_first else None
    job, data = read_run_data(job)
    require_agreement(job, {"training": data.train, "test": data.test})
    kernels = open_kernels(device, threads, ranks)

    def first_weights() -> Mapping[str, Array] | None:
        if run.is_new and opened.weights is not None and not init_model_path:
            _log.info("Starting from the weights in %s.", job.source.name)
        weights = opened.first_weights(init_model_path) if run.is_new else None
        if run.is_new and (frozen := job.graph.frozen_parameters()):
            _log.info("Frozen: %s.", listed(frozen))
        if checkgrad:
            require_right_gradients(job, data.train, kernels, checkgrad_eps, weights)
        return weights

    if save_dir is not None and save_dir.name == MODEL_NAME and save_dir.is_file():
        save_dir = save_dir.parent
    with contextlib.ExitStack() as stack:
        folder = (
            stack.enter_context(claim_folder(save_dir, Path(config).stem, resume))
            if ranks.is_first
            else FolderElsewhere(Path())
        )
        run = Run(job, data, folder, resume)
        weights = ranks.from_first(first_weights)
        if run.is_new:
            _log.info("%s", reports.run_start(job, data, folder.path))
        try:
            with contextlib.ExitStack() as shown:
                watchers = [shown.enter_context(progress_display(log_period))] * ranks.is_first
                if board:
                    watchers.append(shown.enter_context(board.writing(folder.path, run.passes)))
                outcome = run.train(kernels, watchers, weights)
        except KeyboardInterrupt:
            _log.info("To go on, add: --resume --save-dir %s", folder.path)
            raise
    if ranks.is_first:
        print(reports.run_outcome(outcome))
