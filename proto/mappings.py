"""Python's dictionaries and lists as one more spelling of a message, checked as YAML is."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

from google.protobuf.message import Message

from oarlock.errors import ConfigError
from oarlock.proto import yaml_format


def _as_plain(value: Any) -> Any:
    if isinstance(value, Message):
        return yaml_format.plain(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        return value.tolist()
    raise TypeError(f"a config cannot hold a {type(value).__name__}")


def fill(message: Message, values: Mapping[str, Any], place: str) -> None:
    """Replaces the fields that `values` names. An error starts with `place`."""
    try:
        text = json.dumps(values, ensure_ascii=False, default=_as_plain)
    except (TypeError, ValueError) as error:
        raise ConfigError(f"{place}: {error}. Give numbers, texts, lists and dicts.") from None
    given = type(message)()
    node = yaml_format.compose(text, lambda _: place)
    assert node is not None
    yaml_format.Reader(lambda _: place, {}).fill(given, node, ())
    for name in message.DESCRIPTOR.fields_by_name.keys() & values.keys():
        message.ClearField(name)
    message.MergeFrom(given)
