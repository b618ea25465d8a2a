"""The names of a run's files, and how to know them for Oarlock's own."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

from oarlock.system.files import MODEL_NAME

CONFIG_NOTE = b"# The config of this run, with its names, inputs, paths and defaults written out.\n"
SWEEP_NAME = "sweep.json"
_CONFIG_NAME = "config.yaml"
_METRICS_NAME = "metrics.jsonl"
_CHECKPOINTS_NAME = "checkpoints"
_REFIT_NAME = "refit.safetensors"  # among the checkpoints
_VALIDATED_NAME = "validated.safetensors"  # there too: the weights from before the refit
_FOLDS_NAME = "folds.json"
_MODEL_MARK = b'{"__metadata__":{"oarlock'  # how the header of our model files starts
_CHECKPOINT = re.compile(r"pass-(\d+)(?:-batch-(\d+))?\.safetensors")


def _start_of(file: Path, size: int) -> bytes:
    """The first bytes of a file. This look at its mark does not count as reading it."""
    with contextlib.suppress(OSError):
        if file.is_file():
            with file.open("rb") as opened:
                return opened.read(size)
    return b""


def is_own_model(file: Path) -> bool:
    """Whether the file starts as the model files that Oarlock writes do."""
    return _start_of(file, 8 + len(_MODEL_MARK))[8:] == _MODEL_MARK


def is_own_config(file: Path) -> bool:
    """Whether the file starts as the config.yaml of a run does."""
    return _start_of(file, len(CONFIG_NOTE)) == CONFIG_NOTE


def folder_of(path: Path) -> Path:
    """Where the run would be, if this is its folder, its model, its config or checkpoints."""
    if path.parts[-2:] == (_CHECKPOINTS_NAME, _REFIT_NAME):
        return path.parent.parent
    if _CHECKPOINT.fullmatch(path.name):
        return path.parent.parent if path.parent.name == _CHECKPOINTS_NAME else path.parent / ".."
    if path.name == _CHECKPOINTS_NAME and any(map(is_own_model, path.glob("pass-*"))):
        return path.parent
    return path.parent if path.name in (MODEL_NAME, _CONFIG_NAME) else path


def run_named_by(path: Path) -> Path | None:
    """The run's folder, given that, its model, its config or one of its checkpoints."""
    folder = folder_of(path)
    return folder if os.path.isdir(folder) and RunFiles(folder).is_run() else None


class RunFiles:
    """Where one run keeps its model, its config, its metrics and its checkpoints."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.model = path / MODEL_NAME
        self._config = path / _CONFIG_NAME
        self._metrics = path / _METRICS_NAME
        self._checkpoints = path / _CHECKPOINTS_NAME
        self._refit = self._checkpoints / _REFIT_NAME
        self._validated = self._checkpoints / _VALIDATED_NAME
        self._folds = path / _FOLDS_NAME

    def is_run(self) -> bool:
        """Whether a run has written here. Any one of its files may be lost or edited."""
        return (
            is_own_config(self._config)
            or any(map(is_own_model, self._checkpoint_files()))
            or (is_own_model(self.model) and (self._metrics.exists() or self._checkpoints.is_dir()))
        )

    def models(self) -> list[Path]:
        """The model and the checkpoints, as far as they are there."""
        return list(filter(os.path.isfile, [self.model, *self._checkpoint_files(), self._refit]))

    def files(self) -> list[Path]:
        """The run's files, and the index of a sweep that it is part of."""
        events = self.path.glob("tensorboard/events.*")
        own = [self.model, self._config, self._metrics, *self.models(), *events]
        own += [self._validated, self._folds]
        return [*own, self.path / ".." / SWEEP_NAME]

    def holds(self, file: Path) -> bool:
        """Whether the run keeps a file at this place, or would take one there for its own."""
        folder = Path(os.path.realpath(file.parent))
        if _CHECKPOINT.fullmatch(file.name) or file.name in (_REFIT_NAME, _VALIDATED_NAME):
            return folder == Path(os.path.realpath(self._checkpoints))
        is_named_so = file.name in (MODEL_NAME, _CONFIG_NAME, _METRICS_NAME, _FOLDS_NAME)
        return is_named_so and folder == Path(os.path.realpath(self.path))

    def _checkpoint_files(self) -> list[Path]:
        """The checkpoints, the newest first."""
        found = ((_CHECKPOINT.fullmatch(f.name), f) for f in self._checkpoints.glob("pass-*"))
        places = [((int(name[1]), float(name[2] or "inf")), file) for name, file in found if name]
        return [file for _, file in sorted(places, reverse=True)]
