"""`oarlock.load`, and finding a model's weights in whatever file a user names."""

from __future__ import annotations

import logging
import os
from pathlib import Path

from oarlock.errors import DataError, listed
from oarlock.files import MODEL_NAME, read_bytes
from oarlock.graph.graph import Graph
from oarlock.graph.network import Network
from oarlock.graph.parameters import all_fitted, fitted
from oarlock.interop import legacy_parameters
from oarlock.kernels.devices import open_device
from oarlock.kernels.interface import Array
from oarlock.npz import ZIP_START, read_npz
from oarlock.proto.config import ConfigLike
from oarlock.trainer.model_file import read_weights_of
from oarlock.trainer.opening import is_safetensors, open_any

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
    return Network(job.start(kernels, weights))


def _read_weights(path: Path, graph: Graph) -> dict[str, Array]:
    """Those of the graph's parameters that a file or folder has, in whatever shape it has them."""
    wanted = graph.parameters
    if path.is_dir():
        if not (path / MODEL_NAME).exists():
            return legacy_parameters.read_folder(path, wanted)
        path /= MODEL_NAME
    start = read_bytes(path, DataError, limit=262)
    if is_safetensors(start):
        return {name: array for name, array in read_weights_of(path).items() if name in wanted}
    if start.startswith(ZIP_START):
        return read_npz(path, wanted).loaded
    if start[257:] == b"ustar" or ".tar" in path.suffixes:
        return legacy_parameters.read_tar(path, wanted)
    raise DataError(
        f"{path}: not a file of parameters. Give an .npz or .safetensors file, a run folder, or "
        "a PaddlePaddle v1 folder or tar."
    )


def starting_weights(path: Path, graph: Graph) -> dict[str, Array]:
    """The parameters that fit, for a new run. Says which do not, and so start afresh."""
    found, kept, fresh = _read_weights(path, graph), {}, []
    for name, each in graph.parameters.items():
        try:
            kept[name] = fitted(name, each.spec.shape, found[name])
        except KeyError:
            fresh.append(f"{name} (not there)")
        except DataError:
            fresh.append(f"{name} ({list(found[name].shape)} there, {list(each.spec.shape)} here)")
    if not kept:
        raise DataError(f"{path}: none of its parameters fits this model: {listed(fresh)}.")
    _log.info("Starting from the weights in %s: loaded %s.", path, listed(kept))
    if fresh:
        _log.warning("these start afresh: %s.", ", ".join(fresh))
    return kept
