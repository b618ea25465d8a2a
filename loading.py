"""Opens whatever a user names, a config, a model file or a run folder, and finds its weights."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from oarlock.configs import locate
from oarlock.errors import ConfigError, DataError, listed
from oarlock.files import MODEL_NAME, read_bytes
from oarlock.proto.config import Config, ConfigLike, open_config
from oarlock.trainer.job import Job, prepare

# NumPy is imported only once a config has passed its checks, so that an error in one is quick.
if TYPE_CHECKING:
    from oarlock.graph.engine import Engine
    from oarlock.graph.graph import Graph
    from oarlock.graph.network import Network
    from oarlock.kernels.interface import Array, Kernels

_log = logging.getLogger(__name__)


class Opened(NamedTuple):
    job: Job
    weights: Mapping[str, Array] | None  # a model has them, and a config does not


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
    from oarlock.graph.network import Network
    from oarlock.kernels.devices import open_device

    job, weights = open_any(path, models_first=True)
    if parameters is not None:
        found = read_weights(Path(parameters), job.graph)
        weights = _complete(found, job.graph, str(parameters))
    return Network(start_engine(Opened(job, weights), open_device(device, threads)))


def start_engine(opened: Opened, kernels: Kernels) -> Engine:
    from oarlock.graph.engine import Engine

    engine = Engine(opened.job.graph, kernels, opened.job.config.training.seed)
    engine.store.assign(opened.weights or {})
    return engine


def open_any(
    given: ConfigLike, overrides: Sequence[str] = (), models_first: bool = False
) -> Opened:
    """`models_first` settles a name that is both a run folder's and an example's."""
    if not (models_first and isinstance(given, str) and os.path.isdir(given)):  # noqa: PTH112
        given = locate(given)
    model = _model_file(Path(given)) if isinstance(given, str | os.PathLike) else None
    if model is None:
        return Opened(prepare(open_config(given, overrides)), None)
    from oarlock.trainer.model_file import read_model

    stored = read_model(model)
    message = open_config(stored.config.message, overrides).message
    job = prepare(Config(message, stored.config.source))
    return Opened(job, _complete(stored.arrays, job.graph, str(model)))


def _model_file(path: Path) -> Path | None:
    if os.path.isdir(path):  # noqa: PTH112 (Path's raises on a name that is too long)
        if not (path / MODEL_NAME).exists():
            raise ConfigError(
                f"{path}: this folder has no {MODEL_NAME}. Name a config, a model file, or the "
                "folder of a run that has finished a pass."
            )
        return path / MODEL_NAME
    start = read_bytes(path, ConfigError, limit=9)
    return path if path.suffix == ".safetensors" or _is_safetensors(start) else None


def _is_safetensors(start: bytes) -> bool:
    return start[4:] == b"\0\0\0\0{"  # the length of a JSON header, and its first character


def read_weights(path: Path, graph: Graph) -> dict[str, Array]:
    """Those of the graph's parameters that a file or folder has, in whatever shape it has them."""
    from oarlock.interop import legacy_parameters
    from oarlock.npz import ZIP_START, read_npz
    from oarlock.trainer.model_file import read_weights_of

    wanted = graph.parameters
    if path.is_dir():
        if not (path / MODEL_NAME).exists():
            return legacy_parameters.read_folder(path, wanted)
        path /= MODEL_NAME
    start = read_bytes(path, DataError, limit=262)
    if _is_safetensors(start[:9]):
        return {name: array for name, array in read_weights_of(path).items() if name in wanted}
    if start.startswith(ZIP_START):
        return read_npz(path, wanted).loaded
    if start[257:] == b"ustar" or ".tar" in path.suffixes:
        return legacy_parameters.read_tar(path, wanted)
    raise DataError(
        f"{path}: not a file of parameters. Give an .npz or .safetensors file, a run folder, or "
        "a PaddlePaddle v1 folder or tar."
    )


def _complete(arrays: Mapping[str, Array], graph: Graph, place: str) -> dict[str, Array]:
    from oarlock.graph.parameters import fitted

    if missing := [repr(name) for name in graph.parameters if name not in arrays]:
        raise DataError(
            f"{place}: it has no values for {listed(missing)}. Parameters are matched by name; "
            "`oarlock summary` lists the model's."
        )
    try:
        return {n: fitted(n, each.spec.shape, arrays[n]) for n, each in graph.parameters.items()}
    except DataError as error:
        raise DataError(f"{place}: {error}") from None


def starting_weights(path: Path, graph: Graph) -> dict[str, Array]:
    """The parameters that fit, for a new run. Says which do not, and so start afresh."""
    from oarlock.graph.parameters import fitted

    found, kept, fresh = read_weights(path, graph), {}, []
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
