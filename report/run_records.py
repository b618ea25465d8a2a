"""What a run folder says of its run."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from oarlock.errors import Error
from oarlock.model.model_file import read_model
from oarlock.model.run_config import restore_paths
from oarlock.model.run_files import SWEEP_NAME
from oarlock.proto import TrainerConfig
from oarlock.proto.config import HUB, without_assets
from oarlock.system import read_files
from oarlock.system.files import MODEL_NAME, read_bytes
from oarlock.system.shells import quoted
from oarlock.trainer.checkpoint import PassRecord
from oarlock.trainer.loop import LAST
from oarlock.trainer.metrics.scores import as_loss
from oarlock.trainer.run_folder import RunFolder
from oarlock.trainer.sweep.grid import recorded_points, run_folder

_log = logging.getLogger(__name__)


class Record(NamedTuple):
    """One run, as its folder tells it."""

    path: Path
    name: str  # for the page, which holds no path of this machine
    config: TrainerConfig
    history: list[PassRecord]

    @property
    def ranking(self) -> str | None:
        """The key of the validation score that picks its best pass."""
        keys = f"validation_{self.config.training.best_by}", "validation_cost"
        return next((key for key in keys if key in self.history[-1]), None)

    def loss(self, row: PassRecord) -> float:
        key = self.ranking or "cost"
        return as_loss(key.removeprefix("validation_"), row[key])

    @property
    def best(self) -> PassRecord:
        if not self.ranking or self.config.training.best_by == LAST:
            return self.history[-1]
        return min(reversed(self.history), key=self.loss)

    def progress(self) -> dict[str, Any]:
        """What its last checkpoint says, if it has one."""
        checkpoint = RunFolder(self.path).latest_checkpoint()
        return dict(checkpoint.progress) if checkpoint else {}

    def gradients(self) -> dict[str, list[float]]:
        """The size of each layer's gradient at the end of each pass."""
        sizes: dict[str, list[float]] = {}
        for own in self.progress().get("gradients", {}).values():
            for layer, size in own.items():
                sizes.setdefault(layer, []).append(size)
        return sizes


def _history(file: Path) -> list[PassRecord]:
    try:
        rows = [dict(json.loads(line)) for line in read_bytes(file).splitlines() if line.strip()]
        if all({"pass", "cost"} <= row.keys() == rows[0].keys() for row in rows) and rows:
            return [{key: value + 0 for key, value in row.items()} for row in rows]
    except (ValueError, TypeError):
        pass
    command = f"oarlock train {quoted(file.parent)} --resume"
    raise Error(f"{file}: it is damaged. `{command}` writes it again.")


def _folders(path: Path) -> Iterator[Path]:
    path = path.parent if path.name == MODEL_NAME else path
    points = recorded_points(path) if os.path.isdir(path) else []
    inner = (run_folder(path, index) for index in range(len(points)))
    started = [each for each in inner if (each / "metrics.jsonl").exists()]
    if not started and not os.path.exists(path / "metrics.jsonl"):
        raise Error(f"{path}: name the folder of a run, or of a sweep, that has finished a pass.")
    if started and len(started) < len(points):
        _log.warning(
            "%d runs of %s have finished no pass, and are left out.",
            len(points) - len(started),
            path,
        )
    yield from started or [path]


def _names(folders: Sequence[Path]) -> list[str]:
    """The folders' own names, after as many of their parents' as it takes to tell them apart."""
    parts = [Path(os.path.abspath(each)).parts[1:] for each in folders]  # noqa: PTH100
    count = 2 if any((each / ".." / SWEEP_NAME).exists() for each in folders) else 1
    while len({each[-count:] for each in parts}) < len(set(parts)):
        count += 1
    return ["/".join(each[-count:]) for each in parts]


def _config(folder: Path) -> TrainerConfig:
    """The run's config, with only the names of the files that it reads."""
    config = without_assets(read_model(folder / MODEL_NAME).config.message)
    config.ClearField("calibration")
    restore_paths(config, folder / MODEL_NAME)
    for owner, key in ((config.data, "train"), (config.data, "test"), (config, "weights")):
        if (path := getattr(owner, key)) and not path.startswith(HUB):
            read_files.note_inputs([Path(path)])
            setattr(owner, key, Path(path).name)
    return config


def read_records(paths: Sequence[Path]) -> list[Record]:
    """A sweep's folder stands for its runs."""
    folders = list(dict.fromkeys(folder for path in paths for folder in _folders(path)))
    for folder in folders:
        read_files.note_inputs(RunFolder(folder).files())
    return [
        Record(folder, name, _config(folder), _history(folder / "metrics.jsonl"))
        for folder, name in zip(folders, _names(folders), strict=True)
    ]
