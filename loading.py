"""`load`, `build` and `save`, and finding a model's weights in whatever file a user names."""

from __future__ import annotations

import copy
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oarlock.errors import DataError, Error, listed
from oarlock.files import MODEL_NAME, read_bytes, write_atomically
from oarlock.graph.builder.assembly import assemble
from oarlock.graph.builder.values import Value
from oarlock.graph.editing.heads import heads_of
from oarlock.graph.engine import start
from oarlock.graph.graph import Graph
from oarlock.graph.network import Network
from oarlock.graph.parameters import all_fitted, fitted
from oarlock.interop import legacy_parameters
from oarlock.kernels.devices import open_device
from oarlock.kernels.interface import Array
from oarlock.npz import ZIP_START, read_npz
from oarlock.proto import TrainerConfig
from oarlock.proto.config import Config, ConfigLike
from oarlock.proto.mappings import fill
from oarlock.proto.source import Source
from oarlock.trainer.job import Job, prepare
from oarlock.trainer.model_file import encode, read_weights_of
from oarlock.trainer.opening import is_safetensors, open_any, stored_config
from oarlock.trainer.preprocessing import meanings

_log = logging.getLogger(__name__)


def load(
    path: ConfigLike,
    parameters: str | os.PathLike[str] | None = None,
    *,
    threads: int | None = None,
    device: str = "cpu",
) -> Network:
    """The network of a config, a bundled example, a model file or a run folder.

    `parameters` is an .npz or .safetensors file, a run folder, or a PaddlePaddle v1 folder or tar,
    and must have every parameter. A config without it starts from its seed's initial values.
    """
    job, weights = open_any(path, models_first=True)
    if parameters is not None:
        found = _read_weights(Path(parameters), job.graph)
        weights = all_fitted(found, job.graph.parameters, str(parameters))
    kernels = open_device(device, threads)
    return Network(job.start(kernels, weights), job.config)


def build(
    *outputs: Value,
    seed: int = 1,
    threads: int | None = None,
    device: str = "cpu",
    **fields: Any,
) -> Network:
    """The network that computes these values. `fields` are more of the model's, as in a config."""
    (model, names), config = assemble(outputs, fields), TrainerConfig()
    config.model.CopyFrom(model)
    fill(config.training, {"seed": seed}, "build")
    graph = Graph(model, Source("build"))
    return Network(start(config, graph, open_device(device, threads), None), config, names)


def checked_config(network: Network, refusal: str) -> TrainerConfig:
    """An edit may have left the model at odds with its data section."""
    return prepare(Config(copy.deepcopy(network._config), Source(refusal))).config


def save(network: Network, path: str | os.PathLike[str]) -> None:
    """Writes a model file, which `load` and every command take."""
    if not isinstance(network, Network):
        raise Error("save takes a network, such as trainer.network or graph.get_network().")
    config = checked_config(network, f"cannot save {path}")
    try:
        write_atomically(Path(path), encode(config, network._weights()))
    except OSError as error:
        raise Error(f"{path}: cannot write it: {error.strerror}.") from None


def _read_weights(path: Path, graph: Graph) -> dict[str, Array]:
    """Those of the graph's parameters that a file or folder has, in whatever shape it has them."""
    wanted = graph.parameters
    if path.is_dir():
        if not (path / MODEL_NAME).exists():
            return legacy_parameters.read_folder(path, wanted)
        path /= MODEL_NAME
    head = read_bytes(path, DataError, limit=262)
    if is_safetensors(head):
        return {name: array for name, array in read_weights_of(path).items() if name in wanted}
    if head.startswith(ZIP_START):
        return read_npz(path, wanted).loaded
    if head[257:] == b"ustar" or ".tar" in path.suffixes:
        return legacy_parameters.read_tar(path, wanted)
    raise DataError(
        f"{path}: not a file of parameters. Give an .npz or .safetensors file, a run folder, or "
        "a PaddlePaddle v1 folder or tar."
    )


def _for_other_classes(path: Path, job: Job) -> Iterator[str]:
    """The parameters of heads whose classes are not those that they were trained on."""
    stored = stored_config(path)
    old, new = meanings(stored) if stored else {}, meanings(job.as_config)
    for head in heads_of(job.graph):
        label = head.label.name if head.label else ""
        if label in old and label in new and list(old[label].classes) != list(new[label].classes):
            yield from (
                s.name for node in (*head.layers, *head.after) for s in node.layer.parameters
            )


def starting_weights(path: Path, job: Job) -> dict[str, Array]:
    """The parameters that fit, for a new run. Says which do not, and so start afresh."""
    graph, kept, fresh = job.graph, {}, []
    found, stale = _read_weights(path, graph), set(_for_other_classes(path, job))
    for name, each in graph.parameters.items():
        try:
            value = fitted(name, each.spec.shape, found[name])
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
    _log.info("Starting from the weights in %s: loaded %s.", path, ", ".join(kept) or "none")
    if fresh:
        _log.warning("these start afresh: %s.", ", ".join(fresh))
    if unlearned := [name for name in graph.frozen_parameters() if name not in kept]:
        _log.warning("these are frozen at their initial values: %s.", ", ".join(unlearned))
    return kept
