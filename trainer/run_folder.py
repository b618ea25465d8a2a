"""The folder of one run. Every file in it is replaced whole or not at all."""

from __future__ import annotations

import contextlib
import itertools
import json
import logging
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from oarlock.errors import DataError, Error, RunError
from oarlock.files import MODEL_NAME, read_bytes
from oarlock.kernels.interface import Array
from oarlock.proto import TrainerConfig, yaml_format
from oarlock.trainer import model_file
from oarlock.trainer.resuming import is_sound
from oarlock.writing import remove_leftovers, write_atomically

_CONFIG_NOTE = (
    b"# The config of this run, with its names, inputs, paths and defaults written out.\n"
)
_CONFIG_NAME, SWEEP_NAME = "config.yaml", "sweep.json"
_CHECKPOINTS_KEPT = 2
_CHECKPOINT = re.compile(r"pass-(\d+)(?:-batch-(\d+))?\.safetensors")

_log = logging.getLogger(__name__)


def _default_path(stem: str, resume: bool) -> Path:
    """After the last of runs/STEM, runs/STEM-2 and so on; to resume, that last one."""

    def path(number: int) -> Path:
        return Path("runs", stem if number == 1 else f"{stem}-{number}")

    with _writing_to(path(1), Error):
        path(1).parent.mkdir(exist_ok=True)
        names = (each.name for each in path(1).parent.iterdir())
        found = (re.fullmatch(rf"{re.escape(stem)}(?:-([1-9]\d*))?", name) for name in names)
        last = max((int(each[1] or 1) for each in found if each), default=0)
        if resume and last:
            return path(last)
        for number in itertools.count(last + 1):
            with contextlib.suppress(FileExistsError):
                path(number).mkdir()  # at once, so that runs that start together get two folders
                break
    return path(number)


def run_named_by(path: Path) -> Path | None:
    """The run's folder, given that, its model, its config or one of its checkpoints."""
    folder = path.parent if path.name in (MODEL_NAME, _CONFIG_NAME) else path
    folder = path.parent.parent if _CHECKPOINT.fullmatch(path.name) else folder
    config = folder / _CONFIG_NAME
    is_run = os.path.isfile(config) and read_bytes(config, limit=len(_CONFIG_NOTE)) == _CONFIG_NOTE
    return folder if is_run else None


@contextlib.contextmanager
def claim_folder(given: Path | None, stem: str, resume: bool) -> Iterator[RunFolder]:
    """Makes the folder, and keeps other runs out of it. The claim ends with the process."""
    path = given or _default_path(stem, resume)
    with contextlib.ExitStack() as stack:
        with _writing_to(path, Error):
            path.mkdir(parents=True, exist_ok=True)
            _lock(path, stack)
        if given is None:
            stack.callback(_remove_if_empty, path)
        yield RunFolder(path)


def _lock(folder: Path, until: contextlib.ExitStack) -> None:
    if sys.platform != "win32":
        import fcntl

        handle = os.open(folder, os.O_RDONLY)
        until.callback(os.close, handle)
        with contextlib.suppress(OSError):  # some network file systems have no locks
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Error(f"another run is using {folder}. Choose another --save-dir.") from None


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
        folder.parent.rmdir()


@contextlib.contextmanager
def _writing_to(path: Path, error_type: type[Error]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fix = (
            "What was saved before is intact; go on from it with --resume."
            if error_type is RunError
            else "Choose another folder with --save-dir."
        )
        raise error_type(f"cannot write to {path}: {error.strerror}. {fix}") from None


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.model, self._config = path / MODEL_NAME, path / _CONFIG_NAME
        self._metrics, self._checkpoints = path / "metrics.jsonl", path / "checkpoints"

    def _checkpoint_files(self) -> list[Path]:
        """The newest first."""
        found = ((_CHECKPOINT.fullmatch(f.name), f) for f in self._checkpoints.glob("pass-*"))
        places = [((int(name[1]), float(name[2] or "inf")), file) for name, file in found if name]
        return [file for _, file in sorted(places, reverse=True)]

    def require_unused(self, resuming: bool) -> None:
        """Refuses a folder in which a new run would overwrite anything but its own false start."""
        config = self._config.read_bytes() if self._config.is_file() else None
        is_ours = config is not None and config.startswith(_CONFIG_NOTE)
        if config is not None and not is_ours:
            raise Error(f"{self._config} would be overwritten. Choose another --save-dir.")
        if (self.path / SWEEP_NAME).exists():
            raise Error(f"{self.path} holds a sweep. Choose another --save-dir.")
        # A run that was killed between its first model and its first checkpoint is redone.
        unfinished = resuming and is_ours
        if (
            self._checkpoint_files()
            or self._metrics.exists()
            or (self.model.exists() and not unfinished)
        ):
            fix = (
                "It has no checkpoint to resume from. Choose"
                if resuming
                else "Add --resume to go on with it, or choose"
            )
            raise Error(f"{self.path} holds an earlier run. {fix} another --save-dir.")

    def latest_checkpoint(self) -> model_file.ModelFile | None:
        for file in self._checkpoint_files():
            try:
                if is_sound((checkpoint := model_file.read_model(file)).progress):
                    return checkpoint
                _log.warning("skipping a checkpoint: %s: its record of the run is faulty.", file)
            except model_file.NewerFormatError:
                raise  # going on from an older one would throw its work away
            except DataError as error:
                _log.warning("skipping a checkpoint: %s", error)
        return None

    def saved_weights(self) -> Mapping[str, Array]:
        return model_file.read_model(self.model).arrays

    def start(self, config: TrainerConfig) -> None:
        """Writes the config, which also shows that the folder is writable."""
        with _writing_to(self.path, Error):
            self._checkpoints.mkdir(exist_ok=True)
            for path in (self.model, self._config, self._metrics, self._checkpoints / "pass-*"):
                remove_leftovers(path)
            write_atomically(self._config, _CONFIG_NOTE + yaml_format.dump(config).encode())

    def _save(self, path: Path, content: bytes) -> None:
        with _writing_to(path, RunError):
            write_atomically(path, content)

    def save_model(self, config: TrainerConfig, parameters: Mapping[str, Array]) -> None:
        self._save(self.model, model_file.encode(config, parameters))

    def save_checkpoint(
        self,
        passes: int,
        batches: int,
        config: TrainerConfig,
        arrays: Mapping[str, Array],
        progress: Mapping[str, Any],
    ) -> None:
        """After so many whole passes, and so many batches of the next."""
        place = f"{passes + 1:05d}-batch-{batches:07d}" if batches else f"{passes:05d}"
        path = self._checkpoints / f"pass-{place}.safetensors"
        self._save(path, model_file.encode(config, arrays, progress))
        files = self._checkpoint_files()
        with _writing_to(self._checkpoints, RunError):
            for old in files[files.index(path) + _CHECKPOINTS_KEPT :]:
                old.unlink()

    def save_metrics(self, history: Sequence[Mapping[str, float]]) -> None:
        self._save(self._metrics, "".join(f"{json.dumps(row)}\n" for row in history).encode())
