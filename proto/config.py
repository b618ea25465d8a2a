"""A config that is ready to use: whole, overridden, in native terms, with absolute paths."""

from __future__ import annotations

import os
from collections.abc import Container, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from oarlock.proto import blocks, paddle
from oarlock.proto.formats import read_with_source
from oarlock.proto.model_config_pb2 import ModelConfig
from oarlock.proto.overrides import apply_override
from oarlock.proto.source import Source
from oarlock.proto.trainer_config_pb2 import DataConfig, TrainerConfig

HUB = "hf:"  # starts the name of weights on Hugging Face
TOKENIZER, CHAT_TEMPLATE = "tokenizer.json", "chat_template.json"  # the names of those assets
ConfigLike: TypeAlias = "str | os.PathLike[str] | TrainerConfig | ModelConfig"


class Config(NamedTuple):
    """A config's message, with where each of its fields was written."""

    message: TrainerConfig
    source: Source


def open_config(
    given: ConfigLike | Config,
    overrides: Sequence[str] = (),
    folder: Path = Path(),
    layer_types: Container[str] = (),
) -> Config:
    """Reads a file; or copies a message, whose paths start from `folder`.

    `layer_types` are names that no ready block may take.
    """
    written: TrainerConfig | ModelConfig
    if isinstance(given, Config):
        written, source = given
    elif isinstance(given, TrainerConfig | ModelConfig):
        written = given
        source = Source()
    else:
        (written, source) = read_with_source(Path(given))
        folder = Path(given).parent
    message = TrainerConfig()
    if isinstance(written, ModelConfig):
        message.model.CopyFrom(written)
        source.lines = {("model", *path): line for path, line in source.lines.items()}
    else:
        message.CopyFrom(written)
    _anchor_paths(message, folder)
    for setting in overrides:
        apply_override(message, setting, source)
    _anchor_paths(message, Path())
    blocks.expand(message.model, source, layer_types)
    paddle.translate(message, source)
    return Config(message, source)


def without_paths(message: TrainerConfig) -> TrainerConfig:
    """A copy that names no file or folder of this machine."""
    result = TrainerConfig()
    result.CopyFrom(message)
    if result.HasField("data"):
        result.data.ClearField("train")
        result.data.ClearField("test")
    if not result.weights.startswith(HUB):
        result.ClearField("weights")
    return result


def asset_text(data: DataConfig, name: str) -> str:
    """The content of an asset; empty if there is none of that name."""
    return next((each.text for each in data.assets if each.name == name), "")


def without_assets(message: TrainerConfig) -> TrainerConfig:
    """A copy that is fit to be read: a tokenizer takes megabytes."""
    result = TrainerConfig()
    result.CopyFrom(message)
    if result.data.assets:
        result.data.ClearField("assets")
    return result


def _anchor_paths(message: TrainerConfig, folder: Path) -> None:
    for owner, key in ((message.data, "train"), (message.data, "test"), (message, "weights")):
        if (written := getattr(owner, key)) and not (key == "weights" and written.startswith(HUB)):
            path = folder / os.path.expanduser(written)
            # Only the folder is resolved: a linked IDX file finds its labels by its own name.
            setattr(owner, key, str(path.parent.resolve() / path.name))
