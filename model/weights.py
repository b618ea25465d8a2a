"""Finds a model's weights in whatever a user names."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from oarlock.errors import DataError, listed
from oarlock.graph.graph import Graph
from oarlock.interop import huggingface, pytorch
from oarlock.interop.importers import import_weights
from oarlock.interop.unreadable import refuse_unreadable
from oarlock.kernels.types import Array
from oarlock.model.model_file import is_model_file, read_model, stored_config
from oarlock.model.resolved import ResolvedConfig
from oarlock.model.run_files import is_own_model
from oarlock.model.transfer import transfer
from oarlock.proto.config import Config
from oarlock.runtime.fixed_weights import NOT_TRAINABLE, is_quantized
from oarlock.runtime.parameters import all_reshaped, reshaped
from oarlock.system.files import MODEL_NAME

_log = logging.getLogger(__name__)


def is_from_hugging_face(path: Path) -> bool:
    """Whether it names a model of Hugging Face, and not a run that also has some config.json."""
    return huggingface.is_model(path) and not is_own_model(path / MODEL_NAME)


def add_assets(config: Config, models: Iterable[Path]) -> None:
    """Gives a config that needs a tokenizer that of the first of these models to have one."""
    data = config.message.data
    if not (data.text.subwords or any(entry.type == "subwords" for entry in data.columns)):
        return
    for path in models:
        if data.assets:
            return
        if is_from_hugging_face(path):
            data.assets.extend(huggingface.read_body(path).net.config.data.assets)
        elif stored := stored_config(path):
            data.assets.extend(stored.message.data.assets)
        elif not os.path.exists(path):
            raise config.source.error(("weights",), f"{path}: there is no such file or folder.")


def _read(path: Path, graph: Graph) -> Mapping[str, Array]:
    """Those of the graph's parameters that a file or folder has, in whatever shape it has them."""
    if is_from_hugging_face(path):
        return import_weights(path, graph)
    refuse_unreadable(path, DataError)
    if os.path.exists(path / MODEL_NAME):
        path /= MODEL_NAME
    if is_model_file(path):  # which is held to its checksum
        arrays = read_model(path).arrays
        if is_quantized(arrays):
            raise DataError(f"{path}: {NOT_TRAINABLE}")
        return pytorch.for_graph(arrays, graph)
    return import_weights(path, graph)


def all_weights(path: Path, graph: Graph) -> dict[str, Array]:
    """A value for every parameter of the graph, or an error."""
    return all_reshaped(_read(path, graph), graph.parameters, str(path))


def starting_weights(path: Path, resolved: ResolvedConfig) -> dict[str, Array]:
    """The parameters that fit, for a new run. Says which do not, and so start afresh."""
    graph = resolved.graph
    found = _read(path, graph)
    stale: list[str] = []
    if stored := stored_config(path):
        found, stale = transfer(found, stored, resolved)
    kept = {}
    fresh = []
    for name, each in graph.parameters.items():
        try:
            value = reshaped(name, each.spec.shape, found[name])
        except KeyError:
            fresh.append(f"{name} (not there)")
        except DataError:
            fresh.append(f"{name} ({list(found[name].shape)} there, {list(each.spec.shape)} here)")
        else:
            if name in stale:
                fresh.append(f"{name} (other classes)")
            else:
                kept[name] = value
    if not kept and not stale:
        raise DataError(f"{path}: none of its parameters fits this model: {listed(fresh)}.")
    _log.info("Starting from the weights in %s: loaded %s.", path, listed(kept) or "none")
    if fresh:
        _log.warning("these start afresh: %s.", ", ".join(fresh))
    if unlearned := [name for name in graph.frozen_parameters() if name not in kept]:
        _log.warning("these are frozen at their initial values: %s.", ", ".join(unlearned))
    return kept
