"""Model files and checkpoints: safetensors, with the config and a checksum in the header."""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from oarlock.errors import DataError
from oarlock.kernels.types import Array
from oarlock.proto import TrainerConfig, yaml_format
from oarlock.proto.config import Config, without_paths
from oarlock.proto.source import Source
from oarlock.system.files import read_bytes
from oarlock.system.resources import shortage

FORMAT_VERSION = 1
LARGEST_HEADER = 100_000_000  # safetensors reads no more
_LARGEST_CONFIG = 90_000_000  # the rest is for the names of the tensors, and a run's history
# One entry, because safetensors writes several in no fixed order.
_HEADER_KEY = "oarlock"


class NewerFormatError(DataError):
    """The file is whole, and a later Oarlock wrote it."""


class ModelFile(NamedTuple):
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
    """Kept, since with a vocabulary it takes longer than a small pass does."""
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
    text, progress = _as_yaml(config.SerializeToString(deterministic=True)), progress or {}
    header = {
        "format_version": FORMAT_VERSION,
        "config": text,
        "progress": progress,
        "sha256": _checksum(text, progress, arrays),
    }
    return safetensors.numpy.save(dict(arrays), {_HEADER_KEY: json.dumps(header)})


def _read_safetensors(path: Path) -> tuple[dict[str, Array], dict[str, str]]:
    start = read_bytes(path, DataError, limit=9)
    if (
        start[8:] == b"{"
        and LARGEST_HEADER < int.from_bytes(start[:8], "little") < path.stat().st_size
    ):
        raise DataError(f"{path}: its header is larger than the limit, {LARGEST_HEADER:,} bytes.")
    if problem := shortage(path.stat().st_size):
        raise DataError(f"{path}: reading it needs {problem}.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, file.metadata() or {}
    except OSError as error:
        raise DataError(f"{path}: cannot read it: {error.strerror or error}.") from None
    except (TypeError, AttributeError):
        raise DataError(f"{path}: NumPy cannot hold its values. Save them as float32.") from None
    except (safetensors.SafetensorError, ValueError):
        raise _damaged(path) from None


def _damaged(path: Path) -> DataError:
    return DataError(f"{path}: the file is truncated or damaged. Copy it again.")


def read_weights_of(path: Path) -> dict[str, Array]:
    """The arrays of any safetensors file. One of ours is held to its checksum."""
    arrays, metadata = _read_safetensors(path)
    return _decode(path, arrays, metadata).arrays if _HEADER_KEY in metadata else arrays


def read_model(path: Path) -> ModelFile:
    return _decode(path, *_read_safetensors(path))


def _decode(path: Path, arrays: dict[str, Array], metadata: dict[str, str]) -> ModelFile:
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
            raise _damaged(path)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise _damaged(path) from None
    source = Source(str(path))
    message = yaml_format.parse(header["config"], Source(f"{path}, config"), is_generated=True)
    if not isinstance(message, TrainerConfig):
        raise _damaged(path)
    return ModelFile(Config(message, source), arrays, header["progress"])
