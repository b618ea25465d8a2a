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

from oarlock.errors import DataError
from oarlock.interop.safetensors_file import (
    damaged,
    is_safetensors,
    read_metadata,
    read_safetensors,
    safetensors_pieces,
)
from oarlock.kernels.types import Array
from oarlock.kernels.weights import Quantized
from oarlock.proto import TrainerConfig, yaml_format
from oarlock.proto.config import Config, without_assets, without_paths
from oarlock.proto.source import Source
from oarlock.runtime.fixed_weights import FixedWeights, is_quantized, stored_weight
from oarlock.system.files import MODEL_NAME

FORMAT_VERSION = 2
_PLAIN_VERSION = 1  # a file with no assets and no int8 is as that version's, which can open it
_ASSET = "asset:"  # starts the name of an asset's bytes; no layer has a colon in its name
_SCALES, _LAYOUT = "scales:", "layout:"  # start the names of what goes with an int8 weight
_LARGEST_CONFIG = 90_000_000  # the rest of a header is for the tensors' names and a run's history
# One entry, because safetensors writes several in no fixed order.
_HEADER_KEY = "oarlock"


class NewerFormatError(DataError):
    """The file is whole, and a later Oarlock wrote it."""


class ModelFile(NamedTuple):
    """What a model file or a checkpoint holds."""

    config: Config
    arrays: Mapping[str, Array]
    progress: dict[str, Any]  # a checkpoint's; empty in a model


def _checksum(config: str, progress: Mapping[str, Any], arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256(json.dumps([config, progress]).encode())
    for name in sorted(arrays):
        digest.update(name.encode())
        digest.update(np.ascontiguousarray(arrays[name]).data)
    return digest.hexdigest()


@functools.lru_cache(maxsize=1)
def _dumped(config: bytes) -> str:
    """A serialized config as YAML. It is cached: a vocabulary takes longer than a small pass."""
    return yaml_format.dump(TrainerConfig.FromString(config), for_people=False)


def _as_yaml(config: TrainerConfig) -> str:
    return _dumped(without_paths(without_assets(config)).SerializeToString(deterministic=True))


def require_storable(config: Config) -> None:
    """Refuses, before any training, a config that no model file could hold."""
    size = len(json.dumps(json.dumps(_as_yaml(config.message))))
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
) -> list[bytes | memoryview]:
    """A model file, in pieces. It is passed on, so it has no path of this machine."""
    text = _as_yaml(config)
    progress = progress or {}
    assets = config.data.assets
    is_plain = not assets and not is_quantized(arrays)
    arrays = {
        **_as_tensors(arrays),
        **{_ASSET + each.name: np.frombuffer(each.text.encode(), np.uint8) for each in assets},
    }
    header = {
        "format_version": _PLAIN_VERSION if is_plain else FORMAT_VERSION,
        "config": text,
        "progress": progress,
        "sha256": _checksum(text, progress, arrays),
    }
    return safetensors_pieces(arrays, {_HEADER_KEY: json.dumps(header)})


def _as_tensors(weights: Mapping[str, Array]) -> dict[str, Array]:
    """An int8 weight is three: its values, its scales, and its axis followed by its shape."""
    tensors = {}
    for name in weights:
        weight = stored_weight(weights, name)
        if isinstance(weight, Quantized):
            tensors[_SCALES + name] = weight.scales
            tensors[_LAYOUT + name] = np.array([weight.axis, *weight.shape], np.int64)
            weight = weight.values
        tensors[name] = weight
    return tensors


def _as_weights(tensors: dict[str, Array]) -> Mapping[str, Array]:
    """The inverse of `_as_tensors`. Kernels trust the sizes, so a misfit is a ValueError."""
    names = [name.removeprefix(_LAYOUT) for name in tensors if name.startswith(_LAYOUT)]
    found = {}
    for name in names:
        axis, *shape = tensors.pop(_LAYOUT + name).tolist()
        found[name] = Quantized(tensors[name], tensors.pop(_SCALES + name), tuple(shape), axis)
    return FixedWeights(tensors | found) if found else tensors


def is_model_file(path: Path) -> bool:
    """Whether it is a safetensors file that has an Oarlock config."""
    return not os.path.isdir(path) and is_safetensors(path) and _HEADER_KEY in read_metadata(path)


def stored_config(path: Path) -> Config | None:
    """The config in a model file or a run folder's model.

    It is None for bare weights, and for a fault that reading the weights will report.
    """
    file = path / MODEL_NAME if path.is_dir() else path
    try:
        return read_model(file).config if is_model_file(file) else None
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
        names = [name for name in arrays if name.startswith(_ASSET)]
        assets = {name: arrays.pop(name).tobytes().decode() for name in names}
        weights = _as_weights(arrays)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise damaged(path) from None
    source = Source(str(path))
    message = yaml_format.parse(header["config"], Source(f"{path}, config"), is_generated=True)
    if not isinstance(message, TrainerConfig):
        raise damaged(path)
    for name, text in assets.items():
        message.data.assets.add(name=name.removeprefix(_ASSET), text=text)
    return ModelFile(Config(message, source), weights, header["progress"])
