"""Model files and checkpoints: safetensors, with the config and a checksum in the header."""

from __future__ import annotations

import functools
import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from oarlock.errors import DataError
from oarlock.interop.safetensors_file import (
    damaged,
    is_safetensors,
    read_metadata,
    read_safetensors,
)
from oarlock.kernels.types import Array
from oarlock.proto import TrainerConfig, yaml_format
from oarlock.proto.config import Config, without_paths
from oarlock.proto.source import Source
from oarlock.system.files import MODEL_NAME

FORMAT_VERSION = 1
_LARGEST_CONFIG = 90_000_000  # the rest of a header is for the tensors' names and a run's history
# One entry, because safetensors writes several in no fixed order.
_HEADER_KEY = "oarlock"


class NewerFormatError(DataError):
    """The file is whole, and a later Oarlock wrote it."""


class ModelFile(NamedTuple):
    """What a model file or a checkpoint holds."""

    config: Config
    arrays: dict[str, Array]
    progress: dict[str, Any]  # a checkpoint's; empty in a model


def _checksum(config: str, progress: Mapping[str, Any], arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256(json.dumps([config, progress]).encode())
    for name in sorted(arrays):
        digest.update(name.encode())
        digest.update(np.ascontiguousarray(arrays[name]).data)
    return digest.hexdigest()


@functools.lru_cache(maxsize=1)
def _as_yaml(config: bytes) -> str:
    """A serialized config as YAML. It is cached: a vocabulary takes longer than a small pass."""
    return yaml_format.dump(without_paths(TrainerConfig.FromString(config)), for_people=False)


def require_storable(config: Config) -> None:
    """Refuses, before any training, a config that no model file could hold."""
    size = len(
        json.dumps(json.dumps(_as_yaml(config.message.SerializeToString(deterministic=True))))
    )
    if size > _LARGEST_CONFIG:
        columns = config.message.data.columns
        index = max(range(len(columns)), key=lambda each: columns[each].ByteSize(), default=0)
        raise config.source.error(
            ("data", "columns", index),
            f"with its categories and vocabularies, the config takes {size:,} bytes, and a model "
            f"file holds {_LARGEST_CONFIG:,}. Raise min_count on this entry, or leave it out.",
        )


def encode(
    config: TrainerConfig, arrays: Mapping[str, Array], progress: Mapping[str, Any] | None = None
) -> bytes:
    """The content of a model file. It is passed on, so it has no path of this machine."""
    text = _as_yaml(config.SerializeToString(deterministic=True))
    progress = progress or {}
    header = {
        "format_version": FORMAT_VERSION,
        "config": text,
        "progress": progress,
        "sha256": _checksum(text, progress, arrays),
    }
    return safetensors.numpy.save(dict(arrays), {_HEADER_KEY: json.dumps(header)})


def is_model_file(path: Path) -> bool:
    """Whether it is a safetensors file that has an Oarlock config."""
    return not os.path.isdir(path) and is_safetensors(path) and _HEADER_KEY in read_metadata(path)


def stored_config(path: Path) -> Config | None:
    """The config in a model file or a run folder's model.

    It is None for bare weights, and for a fault that reading the weights will report.
    """
    try:
        return read_model(path / MODEL_NAME if path.is_dir() else path).config
    except DataError:
        return None


def read_model(path: Path) -> ModelFile:
    """The content of a model file or a checkpoint, once it has passed its checksum."""
    arrays, metadata = read_safetensors(path)
    if _HEADER_KEY not in metadata:
        raise DataError(
            f"{path}: it holds weights but no Oarlock config. Give it beside one, with "
            "--init-model-path or oarlock.load(config, parameters=...)."
        )
    try:
        header = json.loads(metadata[_HEADER_KEY])
        if header["format_version"] > FORMAT_VERSION:
            raise NewerFormatError(
                f"{path}: it has format version {header['format_version']}, and this Oarlock "
                f"reads up to {FORMAT_VERSION}. Upgrade Oarlock."
            )
        if header["sha256"] != _checksum(header["config"], header["progress"], arrays):
            raise damaged(path)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise damaged(path) from None
    source = Source(str(path))
    message = yaml_format.parse(header["config"], Source(f"{path}, config"), is_generated=True)
    if not isinstance(message, TrainerConfig):
        raise damaged(path)
    return ModelFile(Config(message, source), arrays, header["progress"])
