"""`train`: from a config and its data to a trained model."""

from __future__ import annotations

import contextlib
import enum
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from oarlock.errors import Error, listed
from oarlock.kernels.devices import open_device
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.model.opening import Opened
from oarlock.proto.config import ConfigLike
from oarlock.system.files import MODEL_NAME
from oarlock.system.ranks import ALONE, Ranks
from oarlock.trainer import resuming
from oarlock.trainer.datasets import FROM_CONFIG, Tables, read_run_data
from oarlock.trainer.loop import RunStart, Watcher
from oarlock.trainer.mpi.consistency import open_together, require_agreement
from oarlock.trainer.mpi.remote_folder import RemoteRunFolder
from oarlock.trainer.rescaling import with_heads_rescaled
from oarlock.trainer.run import Run, SavedRun, TrainedModel
from oarlock.trainer.run_folder import RunFolder, claim_folder
from oarlock.trainer.step import require_memory_to_train

_log = logging.getLogger(__name__)


class DefaultFolder(enum.Enum):
    """A `folder` for `train` to choose: the next in runs/ or, to resume, the last."""

    IN_RUNS = enum.auto()


def train(
    config: ConfigLike,
    tables: Tables = FROM_CONFIG,
    folder: Path | DefaultFolder | None = None,
    *,
    overrides: Sequence[str] = (),
    resume: bool = False,
    initial: Path | None = None,
    watchers: Sequence[Watcher] = (),
    open_kernels: Callable[[], Kernels] = open_device,
    ranks: Ranks = ALONE,
) -> TrainedModel:
    """Fits the preprocessing, trains the model, and scores it on any test data.

    Parameters
    ----------
    config : TrainerConfig, str or Path
        A config, or the name of a config file, an example, a model or a run.
    tables : Tables
        The training and the test data, as paths or in memory. By default, each is the file that
        the config names.
    folder : Path or DefaultFolder, optional
        Where to save the run. With none, nothing is written.
    overrides : list of str
        Changes to the config, as for --set.
    resume : bool
        Whether to go on from the folder's last checkpoint.
    initial : Path, optional
        A model, or weights, for a new run to start from.
    watchers : list of Watcher
        They follow the run. Of several ranks, only the first calls them.
    open_kernels : callable
        Opens the device, once the config and the data have passed their checks.
    ranks : Ranks
        The processes that share each batch.
    """
    if resume and folder is None:
        raise Error("a run with no folder has no checkpoint to resume from. Give it a folder.")
    name = os.fspath(config) if isinstance(config, str | os.PathLike) else "model"
    save_dir = folder if isinstance(folder, Path) else None
    own_run = None  # the run that `config` itself names, if that is the one to resume
    if resume and save_dir is not None:
        save_dir = resuming.run_in(save_dir)
    if resume and ranks.is_first and isinstance(config, str | os.PathLike):
        own_run = resuming.run_to_resume(Path(config), save_dir, overrides, tables)
    if own_run:
        config = name = str(resuming.latest_config(own_run))
        save_dir = own_run

    opened = open_together(
        ranks, config, overrides, initial, for_new_run=not own_run, tables=tables
    )
    opened.resolved.require_trainable()
    opened.resolved.require_training_data(tables.train_in_memory)
    resolved, data = read_run_data(opened.resolved, tables)
    require_agreement(resolved, {"training": data.train, "test": data.test})
    kernels = open_kernels()
    require_memory_to_train(resolved, kernels, len(data.train))
    watchers = watchers if ranks.is_first else ()

    def start(run: Run, path: Path | None) -> Mapping[str, Array] | None:
        weights = _first_weights(opened, initial, run, kernels) if run.is_new else None
        for each in watchers:
            each.start_run(RunStart(run.loop, kernels, weights, path, run.is_new))
        return weights

    if folder is None:
        run = Run(resolved, data, tables)
        return run.train(kernels, watchers, ranks.from_first(lambda: start(run, None)))
    with _claimed(save_dir, name, resume, ranks) as run_folder:
        run = SavedRun(resolved, data, run_folder, resume, tables)
        weights = ranks.from_first(lambda: start(run, run_folder.path))
        with resuming.advising_on_interrupt(run_folder.path):
            return run.train(kernels, watchers, weights)


@contextlib.contextmanager
def _claimed(save_dir: Path | None, name: str, resume: bool, ranks: Ranks) -> Iterator[RunFolder]:
    """The run's folder, which only the first rank has. `name` is that of the config."""
    if not ranks.is_first:
        yield RemoteRunFolder(Path())
        return
    if save_dir is not None and save_dir.name == MODEL_NAME and save_dir.is_file():
        save_dir = save_dir.parent
    with claim_folder(save_dir, Path(name).stem, resume) as folder:
        if resume and save_dir is None:
            resuming.require_earlier_run(folder.path, name)
        yield folder


def _first_weights(
    opened: Opened, initial: Path | None, run: Run, kernels: Kernels
) -> Mapping[str, Array] | None:
    """The weights that a new run starts from, or None to draw them all from the seed."""
    resolved = run.loop.resolved
    if opened.weights is not None and not initial:
        _log.info("Starting from the weights in %s.", resolved.source.name)
    weights = with_heads_rescaled(
        resolved, run.loop.data.train, kernels, opened.first_weights(initial)
    )
    if frozen := resolved.graph.frozen_parameters():
        _log.info("Frozen: %s.", listed(frozen))
    return weights
