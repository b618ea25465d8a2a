"""Writes a config for people to edit: a line for each layer and column, with comments."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.message import Message

from oarlock.proto.source import FieldPath
from oarlock.proto.yaml_format import YamlText, plain, scalar_text

_WIDTH = 100
_RETYPED = re.compile(r"(?i)y|n|yes|no|on|off|true|false|[-+.\d].*")  # by other YAML readers
# These come first and last in their mappings. The keys between follow the schema's order.
_LEADING = (
    *("weights", "blocks", "model", "data", "train", "test", "validation"),
    *("name", "layer", "type", "inputs", "column", "num_filters"),
    *("learning_method", "learning_rate", "decay_rate"),
)
_TRAILING = ("bias", "active_type", "drop_rate")
_BARE_IF_ONE = ("inputs", "column")  # lists that are written without brackets


@dataclass
class Comments:
    """The comments of a config, by the path of a field or of an item in a list."""

    above: dict[FieldPath, str] = field(default_factory=dict)  # () is the whole config
    beside: dict[FieldPath, str] = field(default_factory=dict)  # of a value that is one line
    below: dict[FieldPath, str] = field(default_factory=dict)  # of a list, after its last item


def dump(message: Message, comments: Comments) -> str:
    """YAML that `yaml_format.parse` reads as the same message."""
    lines = [*_comment(comments.above.get(()), ""), *_mapping(plain(message), (), "", comments)]
    return "".join(f"{line}\n" for line in lines)


def _mapping(
    fields: Mapping[str, Any], path: FieldPath, indent: str, comments: Comments
) -> Iterator[str]:
    inner = indent + "  "
    for key in _in_order(fields):
        value = fields[key]
        own = (*path, key)
        yield from _comment(comments.above.get(own), indent)
        if _is_list_of_mappings(value):
            yield f"{indent}{key}:"
            for index, item in enumerate(value):
                yield from _item(item, (*own, index), inner, comments)
            yield from _comment(comments.below.get(own), inner)
        elif _needs_lines(value):
            yield f"{indent}{key}:"
            yield from _mapping(value, own, inner, comments)
        else:
            yield _with_comment(f"{indent}{key}: {_flow(value)}", comments.beside.get(own))


def _item(
    fields: Mapping[str, Any], path: FieldPath, indent: str, comments: Comments
) -> Iterator[str]:
    yield from _comment(comments.above.get(path), indent)
    if _needs_lines(fields):
        first, *rest = _mapping(fields, path, indent + "  ", Comments())
        yield f"{indent}- {first.lstrip()}"
        yield from rest
        return
    line = f"{indent}- {_flow(fields)}"
    if len(line) > _WIDTH and "column" in fields:
        line = _with_wrapped_columns(fields, indent)
    yield _with_comment(line, comments.beside.get(path))


def _with_wrapped_columns(fields: Mapping[str, Any], indent: str) -> str:
    """A long entry of data.columns, which is broken only between the names of its columns."""
    others = {key: value for key, value in fields.items() if key != "column"}
    names = textwrap.fill(
        ", ".join(_flow(name).replace(" ", "\0") for name in fields["column"]),
        _WIDTH,
        initial_indent=indent + "    ",
        subsequent_indent=indent + "    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return f"{indent}- {_flow(others)[:-1]}, column: [\n{names}]}}".replace("\0", " ")


def _is_list_of_mappings(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, Mapping) for item in value)


def _needs_lines(value: object) -> bool:
    return isinstance(value, Mapping) and any(map(_is_list_of_mappings, value.values()))


def _in_order(fields: Mapping[str, Any]) -> list[str]:
    """The keys as they are written. Lists of many lines come after the values of one."""
    leading = [key for key in _LEADING if key in fields]
    trailing = [key for key in _TRAILING if key in fields]
    rest = [key for key in fields if key not in leading + trailing]
    rest.sort(key=lambda key: _is_list_of_mappings(fields[key]))
    return leading + rest + trailing


def _flow(value: Any) -> str:
    """A value on one line."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(_pair(key, value[key]) for key in _in_order(value)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if isinstance(value, YamlText):
        return value or "null"
    if not isinstance(value, str):
        return str(value).lower().removesuffix(".0")
    text = scalar_text(value)
    return f'"{text}"' if _RETYPED.fullmatch(text) else text


def _pair(key: str, value: Any) -> str:
    if key in _BARE_IF_ONE and isinstance(value, list) and len(value) == 1:
        value = value[0]
    return f"{_flow(key)}: {_flow(value)}"


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def _with_comment(line: str, comment: str | None) -> str:
    return f"{line}  # {_printable(comment)}" if comment else line


def _comment(text: str | None, indent: str) -> list[str]:
    start = f"{indent}# "
    return textwrap.wrap(
        _printable(text or ""), _WIDTH, initial_indent=start, subsequent_indent=start
    )
