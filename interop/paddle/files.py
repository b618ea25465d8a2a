"""A TrainerConfig as text, as binary, or in a merged model."""

from __future__ import annotations

import logging
import struct
from collections.abc import Mapping
from pathlib import Path

from oarlock.errors import ConfigError, DataError
from oarlock.graph.graph import Graph
from oarlock.interop.imported import Imported, ImportOptions
from oarlock.interop.paddle import schema_pb2
from oarlock.interop.paddle.optimization import convert
from oarlock.interop.paddle.parameters import read_values
from oarlock.kernels.types import Array
from oarlock.proto import TrainerConfig, paddle, text_format
from oarlock.proto.config import Config
from oarlock.proto.formats import (
    decoded,
    parse_foreign_binary,
    read_config_bytes,
    require_known_fields,
)
from oarlock.proto.source import Source
from oarlock.system.files import open_bytes

_SECTIONS = {"model_config": "model", "opt_config": "optimizer"}  # ours, by their names
_log = logging.getLogger(__name__)


def read_text(path: Path, options: ImportOptions) -> Imported:
    """A TrainerConfig in protobuf text."""
    text = decoded(read_config_bytes(path), str(path))
    old = schema_pb2.TrainerConfig()
    source = Source(str(path), refusals=[])
    unknown = text_format.parse_foreign(text, old, source)
    source.lines = {
        (_SECTIONS.get(str(key[0]), key[0]), *key[1:]): line for key, line in source.lines.items()
    }
    for key in unknown:
        if key[0] == "model_config":  # the rest are for its servers, its readers and its folders
            source.refuse(f"the field {key[-1]}", "the model", ("model", *key[1:]))
    return Imported(_converted(old, source, has_weights=False))


def _parsed(content: bytes, source: Source) -> schema_pb2.TrainerConfig:
    old = schema_pb2.TrainerConfig()
    parse_foreign_binary(content, old, source)
    require_known_fields(old.model_config, source)
    return old


def read_binary(path: Path, options: ImportOptions) -> Imported:
    """A TrainerConfig in protobuf binary."""
    source = Source(str(path))
    return Imported(_converted(_parsed(read_config_bytes(path), source), source, has_weights=False))


def read_merged_weights(path: Path, graph: Graph) -> Mapping[str, Array]:
    """The parameters of a merged model."""
    return read_merged(path, ImportOptions()).weights or {}


def read_merged(path: Path, options: ImportOptions) -> Imported:
    """A merged model: the length of a TrainerConfig, then that, and then each parameter's file."""
    source = Source(str(path))
    left = path.stat().st_size - 8
    with open_bytes(path, DataError) as file:
        (length,) = struct.unpack("<q", file.read(8))
        if not 0 <= length <= left:
            raise DataError(
                f"{path}: its header promises a config of {length:,} bytes, and {left:,} follow. "
                "Copy the file again."
            )
        old = _parsed(file.read(length), source)
        weights = {}
        for each in old.model_config.parameters:
            left = path.stat().st_size - file.tell()
            weights[each.name] = read_values(file, left, f"{path}: parameter {each.name!r}")
        if extra := path.stat().st_size - file.tell():
            raise DataError(f"{path}: {extra:,} bytes follow its last parameter. Copy it again.")
    return Imported(_converted(old, source, has_weights=True), weights)


def _converted(old: schema_pb2.TrainerConfig, source: Source, has_weights: bool) -> Config:
    if not old.model_config.layers:
        raise ConfigError(f"{source.name}: it has no model_config with layers.")
    config = TrainerConfig(model=old.model_config)
    if not config.model.sub_models:
        config.model.sub_models.add(name="root")  # so that it is read as PaddlePaddle's
    source.refusals = source.refusals or []
    for problem in convert(old.opt_config, config) if old.HasField("opt_config") else ():
        if has_weights:  # what it computes does not depend on how it was trained
            config.optimizer.unsupported.append(problem)
        else:
            source.refuse(problem, "opt_config", ("optimizer",))
    if old.HasField("data_config") or old.HasField("test_data_config"):
        _log.warning(
            "%s: its data providers are not run. Name files in data.train and data.test.",
            source.name,
        )
    if old.init_model_path and not has_weights:
        config.weights = old.init_model_path
    paddle.translate(config, source)
    return Config(config, source)
