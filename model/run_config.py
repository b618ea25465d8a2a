"""A run's config.yaml, which has the paths that its model file leaves out."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

import yaml

from oarlock.errors import ConfigError, Error
from oarlock.interop.safetensors_file import LARGEST_HEADER
from oarlock.model.run_files import run_named_by
from oarlock.proto import TrainerConfig, yaml_format
from oarlock.proto.config import Config
from oarlock.proto.formats import decoded
from oarlock.proto.source import Source
from oarlock.system.files import read_bytes


def _text_of(path: Path) -> str:
    """The file's text. With its vocabularies it may be as large as a model's header."""
    content = read_bytes(path, ConfigError, LARGEST_HEADER + 1)
    if len(content) > LARGEST_HEADER:
        raise ConfigError(f"{path}: not a config: it is larger than {LARGEST_HEADER:,} bytes.")
    return decoded(content, str(path))


def read_run_config(path: Path) -> Config:
    """The config in a run's config.yaml, which may be larger than a user's is allowed to be."""
    source = Source(str(path))
    message = yaml_format.parse(_text_of(path), source, is_generated=True)
    if not isinstance(message, TrainerConfig):
        raise ConfigError(f"{path}: it has no `model` section, as the config of a run does.")
    return Config(message, source)


def restore_paths(config: TrainerConfig, model: Path) -> None:
    """Gives a model that lies in its run folder the data.train and data.test of that run."""
    if (run := run_named_by(model)) is None:
        return
    with contextlib.suppress(Error):  # the model works without them
        path = run / "config.yaml"
        root = yaml_format.compose(_text_of(path), Source(str(path)).at, is_generated=True)
        for key in ("train", "test"):
            node = _child(_child(root, "data"), key)
            if isinstance(node, yaml.ScalarNode) and node.value and not getattr(config.data, key):
                setattr(config.data, key, str(run / os.path.expanduser(node.value)))


def _child(node: yaml.Node | None, key: str) -> yaml.Node | None:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return next((value for name, value in pairs if name.value == key), None)
