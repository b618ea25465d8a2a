"""A config as a flat list of settings, so that two can be compared."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from google.protobuf.message import Message

from oarlock.proto.schema import is_repeated

UNSET = "not set"
# The keys of what is learned from the training data, and not chosen.
FITTED = re.compile(
    r"data\.(columns\..*\.(fitted\..*|vocabulary|recent_times)|text\.vocabulary|assets\..*)"
)
_LONGEST = 60


def _settings(message: Message, prefix: str) -> Iterator[tuple[str, object]]:
    """Under the keys that --set takes."""
    for field, value in message.ListFields():
        key = prefix + field.name
        if not field.message_type:
            yield key, list(value) if is_repeated(field) else value
        elif not is_repeated(field):
            yield from _settings(value, f"{key}.")
        else:
            names = [getattr(each, "name", "") or getattr(each, "layer", "") for each in value]
            are_apart = all(names) and len(set(names)) == len(names)
            for position, each in enumerate(value):
                yield from _settings(each, f"{key}.{names[position] if are_apart else position}.")
    for name, known in message.DESCRIPTOR.fields_by_name.items():
        if known.has_default_value and not message.HasField(name):
            yield prefix + name, known.default_value


def _shown(value: object) -> str:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text if len(text) <= _LONGEST else f"...{text[3 - _LONGEST :]}"


def differences(configs: Sequence[Message]) -> dict[str, list[str]]:
    """The settings that are not the same in all, each with its value in each.

    Of a layer that some lack, only the type is given.
    """
    flat = [dict(_settings(config, "")) for config in configs]
    keys = list(dict.fromkeys(key for each in flat for key in each))
    partial = {
        key.removesuffix("type")
        for key in keys
        if key.startswith("model.layers.") and key.endswith(".type")
        if not all(key in each for each in flat)
    }
    found = {}
    for key in keys:
        values = [each.get(key, UNSET) for each in flat]
        is_shown = key.removesuffix("type") in partial or not key.startswith(tuple(partial))
        if is_shown and any(value != values[0] for value in values):
            found[key] = list(map(_shown, values))
    return found
