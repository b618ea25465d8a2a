"""The keyword arguments of each layer type, from the fields that it reads."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from oarlock.errors import ConfigError
from oarlock.layers.base import Layer
from oarlock.layers.dropout import Dropout
from oarlock.proto import LayerConfig
from oarlock.proto.mappings import fill
from oarlock.proto.schema import field_docs, suggest_field

_FIELDS = LayerConfig.DESCRIPTOR.fields_by_name


def keywords_of(kind: type[Layer]) -> dict[str, tuple[str, ...]]:
    """The keywords of a layer type, each with its path in the config.

    A field of a conf, such as filter_size, can stand alone.
    """
    own = [key for key in ("name", *kind.fields, *Dropout.fields) if "." not in key]
    if "active_type" in own:
        own.append("negative_slope")
    found: dict[str, tuple[str, ...]] = {key: (key,) for key in own}
    for key in own:
        conf = _FIELDS[key].message_type
        if not conf or key == "options":
            continue
        for inner in field_docs(conf):
            if inner not in _FIELDS:
                found.setdefault(inner, (key, inner))
    return found | {name: ("options", name) for name in kind.options}


def layer_config(kind: type[Layer], type_name: str, keywords: Mapping[str, Any]) -> LayerConfig:
    """The config that these keywords stand for."""
    place = f"layer {keywords.get('name') or type_name!r}"
    known = keywords_of(kind)
    values: dict[str, Any] = {"type": type_name}
    for key, value in keywords.items():
        if key not in known and (key not in _FIELDS or key in ("type", "repeat", "args")):
            hint = suggest_field(key, [*known, "weight"])
            raise ConfigError(f"{place}: {type_name} takes no {key!r}. {hint}")
        outer, *inner = known.get(key, (key,))
        value = {inner[0]: value} if inner else value
        is_part = isinstance(value, Mapping) and isinstance(values.get(outer), Mapping)
        values[outer] = {**values[outer], **value} if is_part else value
    if type_name == "data" and isinstance(shape := values.get("shape"), list | tuple):
        values["shape"] = shape[1:] if shape and shape[0] in (None, -1) else shape  # the batch
    config = LayerConfig()
    fill(config, values, place)
    return config
