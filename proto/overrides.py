"""Overrides of single fields, as `--set key.path=value` gives them."""

from __future__ import annotations

import re
from typing import Any

import yaml
from google.protobuf.descriptor import FieldDescriptor

from oarlock.errors import ConfigError, suggest
from oarlock.proto import yaml_format
from oarlock.proto.layer_names import layer_names
from oarlock.proto.model_config_pb2 import NamedValue
from oarlock.proto.ready_blocks import ready_block, ready_names
from oarlock.proto.schema import find_field, is_repeated, unknown_key
from oarlock.proto.source import FieldPath, Source
from oarlock.proto.trainer_config_pb2 import TrainerConfig


def apply_override(config: TrainerConfig, setting: str, source: Source) -> None:
    """Replaces one field. An entry of a list is picked by its name, or its position from 0."""
    option = f"--set {setting}"
    key, equals, text = setting.partition("=")
    if not equals:
        raise ConfigError(f"{option}: write KEY=VALUE, as in optimizer.learning_rate=0.01.")
    parts = re.sub(r"\[(.*?)\]", r".\1", key.strip()).split(".")
    message: Any = config
    path: FieldPath = ()
    while True:
        name = parts.pop(0)
        field = find_field(message.DESCRIPTOR, name)
        if field is None:
            raise ConfigError(f"{option}: {unknown_key(message.DESCRIPTOR, name)}")
        path += (field.name,)
        if "blocks" in path and _meets_template(message, field.name, text, option, bool(parts)):
            source.options[path] = option
            return
        if not parts:
            break
        if not field.message_type:
            raise ConfigError(f"{option}: {name} has no keys inside it. Set it as a whole.")
        message = getattr(message, field.name)
        if field.message_type is NamedValue.DESCRIPTOR:
            _set_named(message, ".".join(parts), text)
            source.options[path] = option
            return
        if is_repeated(field):
            is_by_name = not parts[0].isdigit()
            path += (_position(_names(field.name, message), parts, option),)
            if is_by_name and path[:-1] == ("model", "layers"):
                _refuse_expanded_block(message, path[-1], parts[0], option)
            message = message[path[-1]]

    def at(_: int | None) -> str:
        return option

    is_text = field.cpp_type == FieldDescriptor.CPPTYPE_STRING and not is_repeated(field)
    # Text is taken as typed, since a path may hold `#` or `: `.
    node = yaml.ScalarNode("", text) if is_text and text else yaml_format.compose(text, at)
    message.ClearField(field.name)
    if node is not None:
        yaml_format.Reader(at, {}).assign(message, field, node, path)
    source.options[path] = option


def _refuse_expanded_block(layers: Any, position: Any, key: str, option: str) -> None:
    """In a saved model a ready block's name means its last layer, which alone would change."""
    name = layers[position].name
    within = [
        each.name
        for each in layers
        if each.type == "feed_forward" and each.name.startswith(f"{name}.")
    ]
    if within and any(key in ready_block(block).fields for block in ready_names()):
        raise ConfigError(
            f"{option}: this model holds its blocks as plain layers, and {name!r} is only the "
            f"last of one. Name each layer that you mean, such as {within[0]!r}; "
            f"`oarlock summary` lists them. For that last one, write model.layers.{position}.{key}."
        )


def _meets_template(message: Any, key: str, text: str, option: str, is_within: bool) -> bool:
    """Takes away any template of a field that is set, and says whether a new one took its place."""
    templates = getattr(message, "templates", None)
    if templates is None:
        return False
    old = next((each for each in templates if each.name == key), None)
    if is_within:
        if old:
            raise ConfigError(
                f"{option}: {key} is {old.value}. Set it as a whole, or set an argument."
            )
        return False
    if old:
        templates.remove(old)
    if "$" in text:
        templates.add(name=key, value=text)
    return "$" in text


def _set_named(entries: Any, name: str, text: str) -> None:
    entry = next((each for each in entries if each.name == name), None) or entries.add(name=name)
    entry.value = text


def _names(key: str, entries: Any) -> list[str]:
    return (
        layer_names(entries)
        if key == "layers"
        else [getattr(e, "name", "") or getattr(e, "layer", "") for e in entries]
    )


def _position(names: list[str], parts: list[str], option: str) -> int:
    """Takes the name or position of an entry off the front of `parts`."""
    # Names have dots, and one can start another, as `body` does `body.0.attention`.
    for length in reversed(range(1, len(parts))):
        name = ".".join(parts[:length])
        if name and name in names:
            del parts[:length]
            return names.index(name)
    wanted = parts.pop(0)
    if not parts:
        raise ConfigError(f"{option}: name a key inside {wanted!r}, as in {wanted}.size=10.")
    if wanted in map(str, range(len(names))):
        return int(wanted)
    named = [name for name in names if name]
    hint = f"{suggest(wanted, named)} Or give" if named else "Give"
    raise ConfigError(
        f"{option}: the config has no entry named {wanted!r}. "
        f"{hint} its position, counting from 0; there are {len(names)}."
    )
