"""Questions about the schema: what a key means, and what its comment says."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from oarlock.errors import suggest
from oarlock.proto.model_config_pb2 import ModelConfig
from oarlock.proto.trainer_config_pb2 import TrainerConfig

# What other tools call our fields. They are suggested, never accepted.
_OTHER_NAMES = {
    "activation": ("active_type",),
    "augmentation": ("augment",),
    "gamma": ("schedule_factor",),
    "momentum": ("moving_average_fraction",),
    "epochs": ("num_passes",),
    "filters": ("num_filters",),
    "kernel_size": ("filter_size", "size_x"),
    "lr": ("learning_rate",),
    "n_layer": ("repeat",),
    "num_hidden_layers": ("repeat",),
    "num_layers": ("repeat",),
    "intermediate_size": ("feed_forward_size",),
    "rope_theta": ("rotary_base",),
    "num_output": ("size",),
    "out_channels": ("num_filters",),
    "pad": ("padding",),
    "size": ("size_x", "filter_size"),
    "scale": ("weight",),
    "train": ("training",),
    "units": ("size",),
    "weight_decay": ("decay_rate",),
}


def is_repeated(field: Any) -> bool:
    # protobuf 7 dropped `label`, and versions before 6 lack `is_repeated`.
    return bool(field.is_repeated if hasattr(field, "is_repeated") else field.label == 3)


def find_field(descriptor: Any, key: str) -> Any:
    """The field with this name, in snake_case or camelCase, or None."""
    return descriptor.fields_by_name.get(key) or descriptor.fields_by_camelcase_name.get(key)


def message_for(keys: Iterable[str]) -> TrainerConfig | ModelConfig:
    """An empty message of the kind that a file with these top-level keys holds."""
    keys = list(keys)

    def has_any(descriptor: Any) -> bool:
        return any(find_field(descriptor, key) for key in keys)

    bare = has_any(ModelConfig.DESCRIPTOR) and not has_any(TrainerConfig.DESCRIPTOR)
    return ModelConfig() if bare else TrainerConfig()


def unknown_key(descriptor: Any, key: str) -> str:
    """Says that a message has no such key, and what was probably meant."""
    problem = f"unknown key {key!r}."
    if ":" in key:
        return f"{problem} Put a space after the colon."
    for name in _OTHER_NAMES.get(key, (key.removesuffix("_x"),)):
        if name in descriptor.fields_by_name:
            return f"{problem} Did you mean {name!r}?"
    known = list(field_docs(descriptor)) or list(descriptor.fields_by_name)
    for name in known:
        inner = descriptor.fields_by_name[name]
        if inner.message_type and not is_repeated(inner) and find_field(inner.message_type, key):
            return f"{problem} It belongs inside {name!r}."
    return f"{problem} {suggest(key, known)}"


def suggest_field(key: str, known: Collection[str]) -> str:
    others = (name for name in _OTHER_NAMES.get(key, ()) if name in known)
    return suggest(next(others, key), known)


def field_docs(descriptor: Any) -> dict[str, str]:
    """The comment of each field that has one."""
    return _comments(descriptor.name)[1]


def field_help(descriptor: Any) -> dict[str, str]:
    """The comment of each field that has one, followed by any default that the schema gives it."""
    texts = dict(field_docs(descriptor))
    for name in texts:
        field = descriptor.fields_by_name[name]
        if field.has_default_value:
            texts[name] += f" Default: {str(field.default_value).lower()}."
    return texts


def message_doc(descriptor: Any) -> str:
    return _comments(descriptor.name)[0]


@functools.cache
def _comments(message: str) -> tuple[str, dict[str, str]]:
    # Generated code drops the comments, so they are read from the .proto files.
    text = "".join(path.read_text("utf-8") for path in Path(__file__).parent.glob("*.proto"))
    found = re.search(rf"^((?://.*\n)*)message {message} {{\n((?:.*\n)*?)}}", text, re.MULTILINE)
    about, body = found.groups() if found else ("", "")
    fields = re.findall(r"((?: +//.*\n)+) +\w+ \w+ (\w+) =", body)
    return _prose(about), {name: _prose(comment) for comment, name in fields}


def _prose(comment: str) -> str:
    return " ".join(comment.replace("//", " ").split())
