"""A run folder that is on the first rank's host."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from oarlock.kernels.types import Array
from oarlock.model.model_file import ModelFile
from oarlock.proto import TrainerConfig
from oarlock.trainer.run_folder import RunFolder


class FolderElsewhere(RunFolder):
    """It touches no file, and hands each call to `pass_on`: the method's name, then its arguments.

    Ranks that share a run have nothing to pass on, since the first makes the same calls.
    """

    def __init__(self, path: Path, pass_on: Callable[..., Any] = lambda *call: None) -> None:
        super().__init__(path)
        self._pass_on = pass_on

    def require_unused(self, resuming: bool) -> None:
        self._pass_on("require_unused", resuming)

    def latest_checkpoint(self) -> ModelFile | None:
        found: ModelFile | None = self._pass_on("latest_checkpoint")
        return found

    def saved_weights(self) -> Mapping[str, Array]:
        found: Mapping[str, Array] = self._pass_on("saved_weights")
        return found

    def start(self, config: TrainerConfig) -> None:
        self._pass_on("start", config)

    def save_model(self, config: TrainerConfig, parameters: Mapping[str, Array]) -> None:
        self._pass_on("save_model", config, parameters)

    def save_checkpoint(
        self,
        passes: int,
        batches: int,
        config: TrainerConfig,
        arrays: Mapping[str, Array],
        progress: Mapping[str, Any],
    ) -> None:
        self._pass_on("save_checkpoint", passes, batches, config, arrays, progress)

    def save_metrics(self, history: Sequence[Mapping[str, float]]) -> None:
        self._pass_on("save_metrics", history)
