"""Opens whatever a user names: a config, a bundled example, a model file or a run folder."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from oarlock.configs import locate
from oarlock.errors import ConfigError, DataError
from oarlock.files import MODEL_NAME, read_bytes
from oarlock.kernels.interface import Array
from oarlock.proto import DataConfig
from oarlock.proto.config import Config, ConfigLike, open_config
from oarlock.proto.vocabularies import vocabularies
from oarlock.trainer.job import Job, prepare


class Opened(NamedTuple):
    job: Job
    weights: Mapping[str, Array] | None  # a model has them, and a config does not


def open_any(
    given: ConfigLike,
    overrides: Sequence[str] = (),
    models_first: bool = False,
    initial: Path | None = None,
) -> Opened:
    """`models_first` settles a name that is both a run folder's and an example's.

    `initial` holds weights to start from. If it is a model, its ids must keep their meaning, so its
    vocabularies are taken over.
    """
    if not (models_first and isinstance(given, str) and os.path.isdir(given)):
        given = locate(given)
    model = _model_file(Path(given)) if isinstance(given, str | os.PathLike) else None
    if model is None:
        config = open_config(given, overrides)
        if initial is not None and vocabularies(config.message.data):
            _inherit_vocabularies(config.message.data, initial)
        return Opened(prepare(config), None)
    # Only now, so that an error in a config does not wait for NumPy.
    from oarlock.graph.parameters import all_fitted
    from oarlock.trainer.model_file import read_model

    stored = read_model(model)
    message = open_config(stored.config.message, overrides).message
    job = prepare(Config(message, stored.config.source))
    return Opened(job, all_fitted(stored.arrays, job.graph.parameters, str(model)))


def _inherit_vocabularies(data: DataConfig, initial: Path) -> None:
    from oarlock.trainer.model_file import read_model

    try:
        stored = read_model(
            initial / MODEL_NAME if initial.is_dir() else initial
        ).config.message.data
    except DataError:
        return  # bare weights, or a fault that reading them will report
    by_layer = {entry.layer: entry.vocabulary for entry in stored.columns}
    for entry in data.columns:
        entry.vocabulary = entry.vocabulary or by_layer.get(entry.layer, "")
    if data.HasField("text"):
        data.text.vocabulary = data.text.vocabulary or stored.text.vocabulary


def _model_file(path: Path) -> Path | None:
    if os.path.isdir(path):
        if not (path / MODEL_NAME).exists():
            raise ConfigError(
                f"{path}: this folder has no {MODEL_NAME}. Name a config, a model file, or the "
                "folder of a run that has finished a pass."
            )
        return path / MODEL_NAME
    start = read_bytes(path, ConfigError, limit=9)
    return path if path.suffix == ".safetensors" or is_safetensors(start) else None


def is_safetensors(start: bytes) -> bool:
    return start[4:9] == b"\0\0\0\0{"  # the length of a JSON header, and its first character
