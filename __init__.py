"""Oarlock trains, tests and gradient-checks a neural network that a config file describes.

The public interface is what this module, `oarlock.nn` and `oarlock.proto` export.
"""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
from typing import TYPE_CHECKING

from oarlock.errors import ConfigError, DataError, Error, RunError
from oarlock.runtime.locks import no_fork
from oarlock.system.extras import import_extra
from oarlock.system.version import __version__ as __version__

if TYPE_CHECKING:
    from oarlock import nn
    from oarlock.api.editing import editor
    from oarlock.api.editing.nodes import EditableNode
    from oarlock.api.estimators import OarlockClassifier as OarlockClassifier
    from oarlock.api.estimators import OarlockRegressor as OarlockRegressor
    from oarlock.api.fitting import fit
    from oarlock.api.loading import load, save
    from oarlock.api.network import Network
    from oarlock.api.parameter import Parameter
    from oarlock.api.predictor import Predictor
    from oarlock.api.sublayers import Sublayer
    from oarlock.api.trainer import Trainer
    from oarlock.layers.custom import register_layer
    from oarlock.values.ragged import Ragged

    EditableGraph = editor.EditableGraph[Network]

__all__ = [
    "ConfigError",
    "DataError",
    "EditableGraph",
    "EditableNode",
    "Error",
    "Network",
    "Parameter",
    "Predictor",
    "Ragged",
    "RunError",
    "Sublayer",
    "Trainer",
    "fit",
    "load",
    "nn",
    "register_layer",
    "save",
]
# Without their extra, `import *` and help() would fail on them.
_ESTIMATORS = ["OarlockClassifier", "OarlockRegressor"]
with contextlib.suppress(ImportError, ValueError):
    __all__ += _ESTIMATORS if importlib.util.find_spec("sklearn") else []

# Imported on first use, so that `oarlock --help` does not wait for NumPy.
_HOMES = {
    "EditableGraph": "oarlock.api.editing.editor",
    "EditableNode": "oarlock.api.editing.nodes",
    "Network": "oarlock.api.network",
    "Parameter": "oarlock.api.parameter",
    "Predictor": "oarlock.api.predictor",
    "Ragged": "oarlock.values.ragged",
    "Sublayer": "oarlock.api.sublayers",
    "Trainer": "oarlock.api.trainer",
    "fit": "oarlock.api.fitting",
    "load": "oarlock.api.loading",
    "register_layer": "oarlock.layers.custom",
    "save": "oarlock.api.loading",
}


@no_fork
def __getattr__(name: str) -> object:
    if name == "nn":
        return importlib.import_module("oarlock.nn")
    if name in _ESTIMATORS:
        import_extra("sklearn", "sklearn", f"oarlock.{name}")
        return getattr(importlib.import_module("oarlock.api.estimators"), name)
    if name not in _HOMES:
        raise AttributeError(f"module 'oarlock' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
