"""A run folder that is on the first rank's host."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from oarlock.kernels.types import Array
from oarlock.proto import TrainerConfig
from oarlock.trainer.checkpoint import Checkpoint, RunState
from oarlock.trainer.run_folder import RunFolder, SavedModel


class RemoteRunFolder(RunFolder):
    """A proxy that gives each call to `forward`: the method's name, then its arguments.

    Ranks that share a run have nothing to forward, since the first makes the same calls.
    """

    def __init__(self, path: Path, forward: Callable[..., Any] = lambda *call: None) -> None:
        super().__init__(path)
        self._forward = forward

    def require_unused(self, resuming: bool) -> None:
        self._forward("require_unused", resuming)

    def latest_checkpoint(self) -> Checkpoint | None:
        found: Checkpoint | None = self._forward("latest_checkpoint")
        return found

    def refit_checkpoint(self) -> Checkpoint | None:
        found: Checkpoint | None = self._forward("refit_checkpoint")
        return found

    def saved_model(self) -> SavedModel:
        found: SavedModel = self._forward("saved_model")
        return found

    def fold_scores(self, passes: int) -> list[dict[str, float]]:
        found: list[dict[str, float]] = self._forward("fold_scores", passes)
        return found

    def start(self, config: TrainerConfig) -> None:
        self._forward("start", config)

    def save_model(self, config: TrainerConfig, parameters: Mapping[str, Array]) -> None:
        self._forward("save_model", config, parameters)

    def save_validated(self, parameters: Mapping[str, Array]) -> None:
        self._forward("save_validated", parameters)

    def save_fold_scores(self, passes: int, scores: Sequence[Mapping[str, float]]) -> None:
        self._forward("save_fold_scores", passes, scores)

    def save_checkpoint(
        self, config: TrainerConfig, arrays: Mapping[str, Array], progress: RunState
    ) -> None:
        self._forward("save_checkpoint", config, arrays, progress)

    def save_metrics(self, history: Sequence[Mapping[str, float]]) -> None:
        self._forward("save_metrics", history)
