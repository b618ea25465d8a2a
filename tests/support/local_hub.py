"""A stand-in for the client of Hugging Face's hub, which serves folders and keeps a cache."""

import secrets
import shutil
import types
from pathlib import Path


def refusal(kind, status):
    """An error as the client raises it."""
    error = type(kind, (OSError,), {})("see the hub")
    error.response = types.SimpleNamespace(status_code=status)
    return error


class LocalHub:
    def __init__(self):
        self.folders = {}  # by repository
        self.commit = secrets.token_hex(20)  # Oarlock's cache remembers what each one lacks
        self.asked = []
        self.fault = None  # raised by every download

    def serve(self, repository, folder):
        self.folders[repository] = Path(folder)

    def _place(self, repository, file):
        return Path("hub-cache", repository, self.commit, file).absolute()

    def try_to_load_from_cache(self, repository, file, revision):
        place = self._place(repository, file)
        return str(place) if place.exists() and revision in ("main", self.commit) else None

    def hf_hub_download(self, repository, file, revision):
        self.asked.append(file)
        if self.fault:
            raise self.fault
        if repository not in self.folders:
            raise refusal("RepositoryNotFoundError", 401)
        if revision not in ("main", self.commit):
            raise refusal("RevisionNotFoundError", 404)
        if not (source := self.folders[repository] / file).exists():
            raise refusal("EntryNotFoundError", 404)
        place = self._place(repository, file)
        place.parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(source, str(place))
