"""The files of a model: in a folder, or at one revision of a repository on the hub."""

from __future__ import annotations

import json
import logging
import os
import re
from pathlib import Path, PureWindowsPath
from typing import Any

from oarlock.data import cache
from oarlock.errors import DataError
from oarlock.proto.config import HUB
from oarlock.system.extras import import_extra
from oarlock.system.files import read_bytes
from oarlock.system.read_files import note_inputs

CONFIG_NAME = "config.json"
WEIGHTS_NAME = "model.safetensors"
INDEX_NAME = "model.safetensors.index.json"
_REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w./-]+))?")
_FROM_A_FOLDER = "download it in another way, and name its folder"
_log = logging.getLogger(__name__)


def is_on_hub(path: Path) -> bool:
    return path.as_posix().startswith(HUB)


def open_files(path: Path) -> ModelFiles:
    return _HubFiles(path.as_posix()) if is_on_hub(path) else ModelFiles(path)


class ModelFiles:
    """The files of a model in a folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.name = folder.as_posix()  # in messages

    @property
    def pinned(self) -> str:
        """A name for the model that will always mean these very files."""
        return str(self._folder)

    def _locate(self, file: str) -> Path | None:
        path = self._folder / file
        return path if os.path.isfile(path) else None

    def find(self, file: str) -> Path | None:
        """Where a file is, or None if the model has no such file."""
        # A model's own files name others. Windows' rules know the most ways out of a folder.
        named = PureWindowsPath(file)
        if named.anchor or ".." in named.parts:
            raise DataError(f"{self.name}: it names a file outside itself, {file!r}.")
        path = self._locate(file)
        note_inputs([path] if path else [])
        return path

    def require(self, file: str) -> Path:
        if (path := self.find(file)) is None:
            raise DataError(f"{self.name}: it has no {file}. Get a whole copy of the model.")
        return path

    def text(self, file: str) -> str:
        try:
            return read_bytes(self.require(file), DataError).decode("utf-8-sig")
        except UnicodeError:
            raise self.damaged(file) from None

    def json(self, file: str) -> Any:
        try:
            return json.loads(self.text(file))
        except (ValueError, RecursionError):
            raise self.damaged(file) from None

    def damaged(self, file: str) -> DataError:
        return DataError(f"{self.name}: its {file} is damaged. Get a whole copy of the model.")


class _HubFiles(ModelFiles):
    """The files of hf:OWNER/NAME[@REVISION], which the hub's client keeps in its own cache.

    What is there is used without asking the hub, so that a run neither waits nor changes.
    """

    def __init__(self, name: str) -> None:
        parts = _REPOSITORY.fullmatch(name.removeprefix(HUB))
        if not parts:
            raise DataError(f"{name}: name a model as in hf:facebook/dinov2-small.")
        self._repository = parts[1]
        self.name = HUB + self._repository
        self._hub = import_extra("huggingface_hub", "hub", f"{name}: downloading it")
        self._revision = parts[2] or "main"
        self._is_offline = False
        first = self._cached(CONFIG_NAME) or self._cached(WEIGHTS_NAME)
        first = first or self._download(CONFIG_NAME) or self._download(WEIGHTS_NAME)
        if first is None:
            raise self._unknown()
        self._revision = first.parent.name  # a snapshot's folder is named for its commit
        self._absences = cache.Entry(("absent", self._repository), [self._revision])
        self._absent = set(self._absences.recall().decode().splitlines())

    @property
    def pinned(self) -> str:
        return f"{self.name}@{self._revision}"

    def _cached(self, file: str) -> Path | None:
        found = self._hub.try_to_load_from_cache(self._repository, file, revision=self._revision)
        return Path(found) if isinstance(found, str) else None

    def _locate(self, file: str) -> Path | None:
        if (cached := self._cached(file)) or file in self._absent or self._is_offline:
            return cached
        try:
            found = self._download(file)
        except _OfflineError:
            if not (self._cached(WEIGHTS_NAME) or self._cached(INDEX_NAME)):
                raise
            _log.warning("%s: the hub is out of reach, so its cached files must do.", self.name)
            self._is_offline = True
            return None
        if found is None:
            self._absent.add(file)
            self._absences.discard()
            self._absences.remember("\n".join(sorted(self._absent)).encode())
        return found

    def _download(self, file: str) -> Path | None:
        """A file from the hub, whose client shows the progress. None if there is no such file."""
        try:
            path = Path(self._hub.hf_hub_download(self._repository, file, revision=self._revision))
        except Exception as error:  # its kinds depend on the client's version
            if (fault := self._fault(error, file)) is None:
                return None
            raise fault from None
        if file.endswith(".safetensors"):
            _log.info("Downloaded %s of %s: %.0f MB.", file, self.name, path.stat().st_size / 1e6)
        return path

    def _fault(self, error: Exception, file: str) -> DataError | None:
        """What to tell the user of a failed download; None if the file is just not there."""
        causes = error, error.__cause__
        kinds = {type(each).__name__ for each in causes}
        statuses = {getattr(getattr(each, "response", None), "status_code", 0) for each in causes}
        if "RevisionNotFoundError" in kinds:
            return DataError(
                f"{self.name}: it has no revision {self._revision}. Correct what follows the @."
            )
        if "RepositoryNotFoundError" in kinds:
            return self._unknown()
        if statuses & {401, 403}:
            return DataError(
                f"{self.name}: the hub refuses access, as it does to a gated model. Check the "
                "name, accept the terms on the model's page, and put your access token in HF_TOKEN."
            )
        if 404 in statuses:
            return None
        if isinstance(error, OSError) and error.strerror and "LocalEntryNotFoundError" not in kinds:
            return DataError(
                f"{self.name}: cannot keep its {file}: {error.strerror}. Set HF_HOME to a folder "
                "with room."
            )
        return _OfflineError(
            f"{self.name}: cannot reach Hugging Face, and its {file} is not in the cache. Connect "
            f"to the network, with HF_HUB_OFFLINE unset; or {_FROM_A_FOLDER}."
        )

    def _unknown(self) -> DataError:
        revision = "" if self._revision == "main" else f" at the revision {self._revision}"
        return DataError(
            f"{self.name}: Hugging Face has no such model{revision}. Check the name; for a private "
            "model, put your access token in HF_TOKEN."
        )


class _OfflineError(DataError):
    """The hub gave no answer."""
