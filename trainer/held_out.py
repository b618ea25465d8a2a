"""Finds data that a stored model can be judged on, and weights that have not seen it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from oarlock.data.dataset import Dataset
from oarlock.errors import Error
from oarlock.kernels.types import Array
from oarlock.model.resolved import ResolvedConfig
from oarlock.model.run_files import run_named_by
from oarlock.trainer.datasets import read_for, read_run_data
from oarlock.trainer.run_folder import RunFolder


class NoHeldOutDataError(Error):
    """The reason that a model has no data to be judged on, in words that hold no path."""


class HeldOut(NamedTuple):
    """Some data, and the weights to score on it."""

    dataset: Dataset
    weights: Mapping[str, Array]
    path: Path
    is_training_file: bool = False
    is_before_refit: bool = False

    @property
    def about(self) -> str:
        """What to call the data."""
        if not self.is_training_file:
            return self.path.name
        when = ", before the refit" if self.is_before_refit else ""
        return f"the validation part of {self.path.name}{when}"


def held_out(resolved: ResolvedConfig, weights: Mapping[str, Array]) -> HeldOut:
    """The validation rows of a model's run, or else its test data.

    Validation data comes first, since looking at test data leads to choices made by it.
    """
    config = resolved.config
    run = run_named_by(Path(resolved.source.name))
    folder = RunFolder(run) if run else None
    is_refit = config.training.refit and config.HasField("calibration")
    earlier = folder.validated_weights() if folder and is_refit else None
    if config.data.validation and os.path.exists(config.data.train) and (earlier or not is_refit):
        path = Path(config.data.train)
        train, validation, _ = read_run_data(resolved, with_test=False)[1]
        checkpoint = folder.latest_checkpoint() if folder else None
        if not validation or (checkpoint and checkpoint.progress["data"] != train.fingerprint()):
            raise NoHeldOutDataError(f"{path.name} has changed since.")
        return HeldOut(validation, {**weights, **(earlier or {})}, path, True, is_refit)
    if not os.path.exists(config.data.test):
        raise NoHeldOutDataError("it has no validation or test data at hand.")
    path = Path(config.data.test)
    return HeldOut(read_for(resolved, path), weights, path)
