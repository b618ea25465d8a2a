"""Oarlock trains, tests and gradient-checks a neural network that a config file describes."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from oarlock.errors import ConfigError, DataError, Error, RunError

if TYPE_CHECKING:
    from oarlock.graph.network import Network
    from oarlock.loading import load
    from oarlock.ragged import Ragged
    from oarlock.trainer.trainer import Trainer

__version__ = "0.1.0"
__all__ = ["ConfigError", "DataError", "Error", "Network", "Ragged", "RunError", "Trainer", "load"]

# Imported on first use, so that `oarlock --help` does not wait for NumPy.
_HOMES = {
    "Network": "oarlock.graph.network",
    "Ragged": "oarlock.ragged",
    "Trainer": "oarlock.trainer.trainer",
    "load": "oarlock.loading",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'oarlock' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
