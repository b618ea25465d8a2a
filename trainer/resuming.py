"""Which run --resume goes on with, given the config and the folder that the user named."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from oarlock.errors import Error, listed
from oarlock.model.run_files import run_named_by
from oarlock.trainer.datasets import Tables

_log = logging.getLogger(__name__)


def run_in(save_dir: Path) -> Path:
    """The run that --save-dir names, or is a part of. A folder of runs names none of them."""
    if run := run_named_by(save_dir):
        return run
    if inner := sorted(str(each) for each in save_dir.glob("*/") if run_named_by(each) == each):
        raise Error(
            f"{save_dir} is no run, but holds {listed(inner)}. Name one with --save-dir; or to "
            "start a new run, leave out --resume."
        )
    return save_dir


def run_to_resume(
    config: Path, save_dir: Path | None, overrides: Sequence[str], tables: Tables
) -> Path | None:
    """The run that CONFIG names, if that is the one to go on with."""
    run = run_named_by(config)
    if run is None:
        return None
    if save_dir is None or save_dir.resolve() == run.resolve():
        if not any((run / "checkpoints").glob("pass-*")):
            raise Error(f"{run} has no checkpoint. Add --resume to the command that started it.")
        return run
    sets_data = any(each.replace(" ", "").startswith("data.train=") for each in overrides)
    if not (sets_data or tables.train is not None or run_named_by(save_dir)):
        raise Error(
            f"{save_dir} has no run to resume. To go on with {run}, leave out --save-dir; to start "
            "a new run from its weights, leave out --resume."
        )
    return None


def latest_config(run: Path) -> Path:
    """The run's config.yaml, or else a checkpoint. Its model may have earlier settings."""
    config = run / "config.yaml"
    return config if config.exists() else max((run / "checkpoints").glob("pass-*"))


def require_earlier_run(folder: Path, config: str) -> None:
    """Refuses to resume in a default folder that holds no run."""
    if not run_named_by(folder):
        raise Error(
            f"there is no run of {config} to resume in {folder.parent.absolute()}. Name the run's "
            "folder with --save-dir; or to start a new one, leave out --resume."
        )


@contextlib.contextmanager
def advising_on_interrupt(folder: Path) -> Iterator[None]:
    """Says how to go on, if the user or a signal interrupts the block."""
    try:
        yield
    except KeyboardInterrupt:
        _log.info("To go on, add: --resume --save-dir %s", folder)
        raise
