"""The folder of one run. Every file in it is replaced whole or not at all."""

from __future__ import annotations

import contextlib
import itertools
import json
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import filelock

from oarlock.errors import DataError, Error, RunError
from oarlock.kernels.types import Array
from oarlock.model import model_file
from oarlock.model.run_files import CONFIG_NOTE, SWEEP_NAME, RunFiles, is_own_config, is_own_model
from oarlock.proto import TrainerConfig, yaml_format
from oarlock.proto.config import without_assets
from oarlock.proto.trainer_config_pb2 import Calibration
from oarlock.system import read_files, windows, writing
from oarlock.system.files import read_bytes
from oarlock.system.sharing import InUseError
from oarlock.trainer.checkpoint import Checkpoint, RunState, read_checkpoint

_COMMENT = re.compile(rb"(?<!\S)#.*")
_CHECKPOINTS_KEPT = 2
_LOCK_NAME = ".oarlock.lock"

_log = logging.getLogger(__name__)


def _default_path(stem: str, resume: bool, until: contextlib.ExitStack) -> Path:
    """The next of runs/STEM, runs/STEM-2 and so on; to resume, the last that is there."""

    def path(number: int) -> Path:
        return Path("runs", stem if number == 1 else f"{stem}-{number}")

    with _writing_to(path(1), Error):
        writing.make_folder(path(1).parent, until)
        names = (each.name for each in path(1).parent.iterdir())
        found = (re.fullmatch(rf"{re.escape(stem)}(?:-([1-9]\d*))?", name) for name in names)
        last = max((int(each[1] or 1) for each in found if each), default=0)
        if resume and last:
            return path(last)
        for number in itertools.count(last + 1):
            with contextlib.suppress(FileExistsError):
                # At once, so that runs that start together get two folders.
                writing.make_folder(path(number), until, exist_ok=False)
                break
    return path(number)


@contextlib.contextmanager
def claim_folder(given: Path | None, stem: str, resume: bool) -> Iterator[RunFolder]:
    """Makes the folder, and keeps other runs out of it. The claim ends with the process.

    A default folder that stays empty is removed again.
    """
    with contextlib.ExitStack() as stack:
        path = given or _default_path(stem, resume, stack)
        with _writing_to(path, Error):
            path.mkdir(parents=True, exist_ok=True)
        _lock(path, stack)
        yield RunFolder(path)


def _lock(folder: Path, until: contextlib.ExitStack) -> None:
    file = folder / _LOCK_NAME
    try:
        until.enter_context(filelock.FileLock(file, timeout=0))
    except filelock.Timeout:
        raise Error(f"another run is using {folder}. Choose another --save-dir.") from None
    except (OSError, NotImplementedError):
        pass  # some network file systems have no locks; a read-only folder is reported later
    until.callback(_remove_lock_file, file)  # while it is held, or it could be the next run's


def _remove_lock_file(file: Path) -> None:
    if not windows.IS_WINDOWS:  # there an open file stays, and filelock removes it afterwards
        with contextlib.suppress(OSError):
            writing.remove_marked([file], Path.is_file)


def passes_saved(folder: Path) -> int:
    """The number of whole passes in a run's last checkpoint."""
    checkpoint = RunFolder(folder).latest_checkpoint()
    return len(checkpoint.progress["history"]) if checkpoint else 0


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


class SavedModel(NamedTuple):
    """The model of a run. It has a calibration only once the run has finished."""

    weights: Mapping[str, Array]
    calibration: Calibration | None


class RunFolder(RunFiles):
    """Saves a run, and reads its checkpoints back."""

    def require_unused(self, resuming: bool) -> None:
        """Refuses a folder in which a new run would overwrite anything but its own false start."""
        is_ours = is_own_config(self._config)
        if os.path.lexists(self._config) and not (is_ours or self.is_run()):
            raise Error(f"{self._config} would be overwritten. Choose another --save-dir.")
        if (self.path / SWEEP_NAME).exists():
            raise Error(f"{self.path} holds a sweep. Choose another --save-dir.")
        # A run that was killed between its first model and its first checkpoint is redone.
        unfinished = (
            resuming and is_ours and is_own_model(self.model) and self._checkpoints.is_dir()
        )
        taken = [
            *self._checkpoint_files(),
            self._refit,
            self._validated,
            self._folds,
            self._metrics,
        ]
        if not unfinished:
            taken.append(self.model)
        if found := next(filter(os.path.lexists, taken), None):
            if not self.is_run():
                raise Error(f"{found} would be overwritten. Choose another --save-dir.")
            fix = (
                "It has no checkpoint to resume from. Choose"
                if resuming
                else "Add --resume to go on with it, or choose"
            )
            raise Error(f"{self.path} holds an earlier run. {fix} another --save-dir.")
        read_files.require_unread(self.model)
        if not resuming:
            read_files.require_unread(self._config)

    def latest_checkpoint(self) -> Checkpoint | None:
        """The newest checkpoint that can be read."""
        for file in self._checkpoint_files():
            read_files.note_inputs(self.files())  # whoever reads a checkpoint reads the run
            try:
                return read_checkpoint(file, self.path)
            except model_file.NewerFormatError:
                raise  # going on from an older one would throw its work away
            except DataError as error:
                _log.warning("skipping a checkpoint: %s", error)
        return None

    def refit_checkpoint(self) -> Checkpoint | None:
        """The checkpoint of training.refit, if there is one that can be read."""
        try:
            return read_checkpoint(self._refit, self.path) if self._refit.exists() else None
        except DataError as error:
            _log.warning("skipping a checkpoint: %s", error)
            return None

    def saved_model(self) -> SavedModel:
        stored = model_file.read_model(self.model)
        config = stored.config.message
        return SavedModel(
            stored.arrays, config.calibration if config.HasField("calibration") else None
        )

    def validated_weights(self) -> Mapping[str, Array] | None:
        """The weights that could change, as they were before the refit. None if they are lost."""
        with contextlib.suppress(DataError):
            return model_file.read_model(self._validated).arrays
        return None

    def fold_scores(self, passes: int) -> list[dict[str, float]]:
        """The scores of the folds that are done, if each made so many passes."""
        with contextlib.suppress(Error, ValueError, KeyError, TypeError):
            stored = json.loads(read_bytes(self._folds))
            return list(map(dict, stored["folds"])) if stored["passes"] == passes else []
        return []

    def start(self, config: TrainerConfig) -> None:
        """Writes the config, which also shows that the folder is writable."""
        with _writing_to(self.path, Error):
            self._checkpoints.mkdir(exist_ok=True)
            checkpoints = self._checkpoints / "pass-*", self._refit, self._validated
            for path in (self.model, self._config, self._metrics, self._folds, *checkpoints):
                writing.remove_leftovers(path)
            content = CONFIG_NOTE + yaml_format.dump(without_assets(config)).encode()
            if self._is_edited(content):
                _log.info(
                    "The edited %s is kept as %s.", self._config, writing.set_aside(self._config)
                )
            writing.write_own(self._config, content)

    def _is_edited(self, content: bytes) -> bool:
        """Whether the config is in the user's own words, which writing `content` would lose."""
        if not self._config.is_file():
            return False
        comments = set(_COMMENT.findall(self._config.read_bytes()))
        return not is_own_config(self._config) or not comments <= set(_COMMENT.findall(content))

    def _save(self, path: Path, *content: bytes | memoryview, like: Path | None = None) -> None:
        with _writing_to(path, RunError):
            writing.write_own(path, *content, like=like)

    def save_model(self, config: TrainerConfig, parameters: Mapping[str, Array]) -> None:
        self._save(self.model, *model_file.encode(config, parameters))

    def save_validated(self, parameters: Mapping[str, Array]) -> None:
        self._save(
            self._validated, *model_file.encode(TrainerConfig(), parameters), like=self.model
        )

    def save_fold_scores(self, passes: int, scores: Sequence[Mapping[str, float]]) -> None:
        self._save(self._folds, json.dumps({"passes": passes, "folds": scores}, indent=1).encode())

    def save_checkpoint(
        self, config: TrainerConfig, arrays: Mapping[str, Array], progress: RunState
    ) -> None:
        """Saves one, named for how far the run has come, and removes all but the newest."""
        content = model_file.encode(config, arrays, progress)
        before = next(iter(self._checkpoint_files()), None)
        if "refit_after" in progress:  # apart, so that the training before can get more passes
            self._save(self._refit, *content, like=before)
            return
        passes = len(progress["history"])
        batches = progress.get("batch")
        place = f"{passes + 1:05d}-batch-{batches:07d}" if batches else f"{passes:05d}"
        path = self._checkpoints / f"pass-{place}.safetensors"
        self._save(path, *content, like=before)
        files = self._checkpoint_files()
        older = list(filter(is_own_model, files[files.index(path) + 1 :]))
        # One that a program has open goes with the next checkpoint.
        with _writing_to(self._checkpoints, RunError), contextlib.suppress(InUseError):
            writing.remove_marked(older[_CHECKPOINTS_KEPT - 1 :], is_own_model)

    def save_metrics(self, history: Sequence[Mapping[str, float]]) -> None:
        """Saves them, unless a program keeps the file open. The checkpoints have them too."""
        content = "".join(f"{json.dumps(row)}\n" for row in history).encode()
        with _writing_to(self._metrics, RunError):
            try:
                writing.write_own(self._metrics, content, is_vital=False)
            except InUseError as error:
                _log.warning(
                    "%s is behind: %s. The next pass, or --resume, writes it again.",
                    self._metrics,
                    error.strerror,
                )
