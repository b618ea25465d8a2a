"""Code that a user asks to have run, for its custom layers. No config or model can name any."""

from __future__ import annotations

import logging
import sys
import traceback
import types
from importlib import metadata
from pathlib import Path

from oarlock.errors import Error
from oarlock.system.files import read_bytes

ENTRY_POINTS = "oarlock.layers"
_log = logging.getLogger(__name__)


def load_file(path: Path) -> None:
    """Runs a Python file, as --plugin asks."""
    source = read_bytes(path)
    name = f"oarlock_plugin_{path.stem}"
    module = sys.modules[name] = types.ModuleType(name)  # dataclasses look their module up
    module.__file__ = str(path)
    sys.path.append(str(path.resolve().parent))  # as a script does, it finds its neighbours
    try:
        exec(compile(source, str(path), "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        place = f"{path}:{lines[-1]}" if lines else path
        problem = error if isinstance(error, Error) else f"{type(error).__name__}: {error}"
        raise Error(f"{place}: the plugin failed: {problem}") from error


def load_installed() -> None:
    """Imports every installed plugin, so that a config has no say in which code runs."""
    for entry in metadata.entry_points(group=ENTRY_POINTS):
        try:
            entry.load()
        except Exception as error:
            _log.warning("the plugin %s failed, and is skipped: %r", entry.value, error)
