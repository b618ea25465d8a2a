"""Keeps what a command writes apart from the run that it reads, and free of local paths."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from oarlock.errors import Error
from oarlock.model.resolved import ResolvedConfig
from oarlock.model.run_files import RunFiles, folder_of
from oarlock.proto import TrainerConfig
from oarlock.proto.config import without_assets
from oarlock.system import read_files
from oarlock.system.files import MODEL_NAME


def is_within(path: Path, folder: Path) -> bool:
    """Whether it is the folder or inside it, by whatever links."""
    real = Path(os.path.realpath(path))
    places = (each for each in (real, *real.parents) if os.path.exists(each))
    return os.path.isdir(folder) and any(map(folder.samefile, places))


def data_paths(resolved: ResolvedConfig) -> list[Path]:
    """The training and test data that the config names."""
    return [Path(each) for each in (resolved.config.data.train, resolved.config.data.test) if each]


def protect_run(resolved: ResolvedConfig, output: Path | None) -> None:
    """Refuses an output that would overwrite the run that `resolved` is from, or join it.

    Its files, and those that its config names, then count as read by this command.
    """
    source = Path(resolved.source.name)
    run = RunFiles(folder_of(source))
    read_files.note_inputs([*data_paths(resolved), Path(resolved.config.weights)])
    if not run.holds(source):
        return
    if run.is_run() or source.name == MODEL_NAME:  # `import` writes only a model and a config
        read_files.note_inputs(run.files())
    if output and run.is_run() and run.holds(output):
        raise Error(f"{output} would be part of the run in {run.path}. Name another place.")


def with_relative_paths(config: TrainerConfig, file: Path) -> TrainerConfig:
    """A copy of the config to write to `file`, whose paths start from the folder of that."""
    config = without_assets(config)
    for owner, key in ((config.data, "train"), (config.data, "test"), (config, "weights")):
        path = getattr(owner, key)
        if Path(path).is_absolute():
            with contextlib.suppress(ValueError):  # on Windows, nothing leads to another drive
                relative = os.path.relpath(path, os.path.realpath(file.parent))
                setattr(owner, key, Path(relative).as_posix())
    return config
