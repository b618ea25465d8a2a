"""YAML as another spelling of a protobuf message.

The schema decides what a scalar is, not YAML's own guesses: `1e-3` is a number where a number
belongs, and `no` or `2007` is text where text belongs.
"""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

import yaml
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from oarlock.errors import ConfigError
from oarlock.proto.model_config_pb2 import LayerConfig, LayerInputConfig, ModelConfig, NamedValue
from oarlock.proto.schema import find_field, is_repeated, message_for, unknown_key
from oarlock.proto.source import FieldPath, Source
from oarlock.proto.trainer_config_pb2 import ColumnConfig, TrainerConfig
from oarlock.proto.yaml_limits import FastLoader, LimitError, Loader

_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
LONGEST_VALUE, _DEEPEST_VALUE = 10_000, 8  # of an argument or a template
TRUTHS = {"true": True, "yes": True, "on": True, "1": True}
TRUTHS |= {"false": False, "no": False, "off": False, "0": False}
_WHOLE_RANGES = {
    FieldDescriptor.CPPTYPE_INT32: (-(2**31), 2**31),
    FieldDescriptor.CPPTYPE_INT64: (-(2**63), 2**63),
    FieldDescriptor.CPPTYPE_UINT32: (0, 2**32),
}


def parse(text: str, source: Source, is_generated: bool = False) -> TrainerConfig | ModelConfig:
    root = compose(text, source.at, is_generated)
    if root is None:
        raise ConfigError(f"{source.name}: the config is empty. It needs at least a model.")
    keys = [str(key.value) for key, _ in root.value] if isinstance(root, yaml.MappingNode) else []
    message = message_for(keys)
    Reader(source.at, source.lines).fill(message, root, ())
    return message


def compose(
    text: str, at: Callable[[int | None], str], is_generated: bool = False
) -> yaml.Node | None:
    """The tree of a YAML text. Nothing is constructed from it, so no tag can run code."""
    try:
        root: yaml.Node | None = yaml.compose(text, FastLoader if is_generated else Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        problem = str(error.problem)
        if isinstance(error, LimitError):
            raise ConfigError(f"{at(line)}: {problem}") from None
        if error.context and error.context_mark:
            problem += f", {error.context} from line {error.context_mark.line + 1}"
        fix = "Indent with spaces." if r"'\t'" in problem else "Check brackets, quotes and indents."
        raise ConfigError(f"{at(line)}: not valid YAML: {problem}. {fix}") from None
    except (yaml.YAMLError, ValueError):
        raise ConfigError(
            f"{at(None)}: not a config: it has characters that text does not."
        ) from None
    return root


class Reader:
    """Copies YAML nodes into a message, and notes the line of each field."""

    def __init__(self, at: Callable[[int | None], str], lines: dict[FieldPath, int]) -> None:
        self._at = at
        self._lines = lines
        self._layer = ""
        self._merged: dict[int, dict[str, tuple[yaml.Node, yaml.Node]] | None] = {}

    def _error(self, node: yaml.Node, message: str) -> ConfigError:
        line = node.start_mark.line + 1 if node.start_mark else None
        return ConfigError(f"{self._at(line)}: {self._layer}{message}")

    def fill(self, message: Message, node: yaml.Node, path: FieldPath) -> None:
        if isinstance(message, LayerInputConfig) and isinstance(node, yaml.ScalarNode):
            message.input_layer_name = node.value
            return
        outer = self._layer
        if isinstance(message, LayerConfig) and path:
            self._layer = _layer_label(node, path)
        what = next((part for part in reversed(path) if isinstance(part, str)), "a config")
        seen: dict[str, str] = {}
        for key, (key_node, value) in self._entries(node, what).items():
            field = find_field(message.DESCRIPTOR, key)
            if field is None:
                raise self._error(key_node, unknown_key(message.DESCRIPTOR, key))
            if seen.setdefault(field.name, key) != key:
                raise self._error(key_node, f"{key!r} repeats {seen[field.name]!r}. Remove one.")
            self._lines[(*path, field.name)] = key_node.start_mark.line + 1
            if isinstance(message, LayerConfig) and "blocks" in path and "$" in self._text(value):
                message.templates.add(name=field.name, value=self._text(value))
            else:
                self.assign(message, field, value, (*path, field.name))
        self._layer = outer

    def _text(self, node: yaml.Node, depth: int = 0) -> str:
        """A value on one line, with no alias and no `<<`."""
        if depth > _DEEPEST_VALUE:
            raise self._error(node, "this value holds itself, or is nested too deeply.")
        if isinstance(node, yaml.MappingNode):
            entries = self._entries(node, "it").values()
            pairs = (": ".join(self._text(part, depth + 1) for part in pair) for pair in entries)
            text = "{" + ", ".join(pairs) + "}"
        elif isinstance(node, yaml.SequenceNode):
            text = "[" + ", ".join(self._text(item, depth + 1) for item in node.value) + "]"
        else:
            text = "null" if node.tag == _NULL else scalar_text(node.value)
        if len(text) > LONGEST_VALUE:
            raise self._error(node, f"this value is longer than {LONGEST_VALUE:,} characters.")
        return text

    def _entries(self, node: yaml.Node, what: str) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's keys and values, with those that `<<` merges in."""
        if not isinstance(node, yaml.MappingNode):
            raise self._error(node, f"{what} takes `key: value` pairs, not {_described(node)}.")
        if id(node) in self._merged:
            done = self._merged[id(node)]
            if done is None:
                raise self._error(node, "this mapping merges itself in. Remove the `<<`.")
            return done
        self._merged[id(node)] = None
        inherited: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if key.tag == _MERGE:
                for merged in _items(value):
                    inherited = self._entries(merged, "<<") | inherited
            elif not isinstance(key, yaml.ScalarNode):
                raise self._error(key, f"a key is a name, not {_described(key)}.")
            elif key.value in own:
                first = own[key.value][0].start_mark.line + 1
                raise self._error(
                    key, f"key {key.value!r} is repeated from line {first}. Remove one."
                )
            else:
                own[key.value] = key, value
        entries = self._merged[id(node)] = inherited | own
        return entries

    def assign(self, message: Message, field: Any, node: yaml.Node, path: FieldPath) -> None:
        """Sets a field that is clear. An empty value leaves it so."""
        if node.tag == _NULL:
            return
        target = getattr(message, field.name)
        if field.message_type is NamedValue.DESCRIPTOR:
            for name, (_, value) in self._entries(node, field.name).items():
                target.add(name=name, value=None if value.tag == _NULL else self._text(value))
        elif is_repeated(field):
            for index, item in enumerate(_items(node)):
                self._lines[(*path, index)] = item.start_mark.line + 1
                if field.message_type:
                    self.fill(target.add(), item, (*path, index))
                else:
                    target.append(self._scalar(field, item))
        elif field.message_type:
            target.SetInParent()
            self.fill(target, node, path)
        else:
            setattr(message, field.name, self._scalar(field, node))

    def _scalar(self, field: Any, node: yaml.Node) -> str | bool | float | int:
        wanted, convert = _scalar_type(field)
        try:
            if isinstance(node, yaml.ScalarNode):
                return convert(node.value)
        except (KeyError, ValueError, ArithmeticError):
            pass
        if (
            isinstance(node, yaml.SequenceNode)
            and f"{field.name}_y" in field.containing_type.fields_by_name
        ):
            wanted = f"one number, for the width; the height goes in {field.name}_y"
        elif node.value == "same":
            wanted = "a number: (filter_size - 1) / 2 keeps the size"
        raise self._error(node, f"{field.name} is {_described(node)}. It takes {wanted}.")


def _scalar_type(field: Any) -> tuple[str, Callable[[str], str | bool | float | int]]:
    """What a field takes, in words, and the function that reads it from a text."""
    if field.cpp_type == FieldDescriptor.CPPTYPE_STRING:
        return "one name or word", lambda text: text.encode().decode()
    if field.cpp_type == FieldDescriptor.CPPTYPE_BOOL:
        return "true or false", lambda text: TRUTHS[text.lower()]
    if field.cpp_type in (FieldDescriptor.CPPTYPE_DOUBLE, FieldDescriptor.CPPTYPE_FLOAT):
        return "a number, such as 0.5 or 1e-3", _number
    lowest, beyond = _WHOLE_RANGES.get(field.cpp_type, (0, 2**64))
    wanted = f"a whole number from {lowest:,} to {beyond - 1:,}"
    return wanted, lambda text: _whole_number(text, lowest, beyond)


def scalar_text(value: str) -> str:
    """A text as a YAML scalar: quoted, unless it would read the same without."""
    is_plain = re.fullmatch(r"[\w.+-]+", value) and value.lower() not in ("null", "-")
    quoted = json.dumps(value, ensure_ascii=False)
    return (
        value if is_plain else "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)
    )


def named_texts(entries: Iterable[NamedValue]) -> dict[str, str]:
    """Each value as plain text."""
    nodes = {each.name: compose(each.value, lambda _: "a mapping") for each in entries}
    return {name: "" if node is None else str(node.value) for name, node in nodes.items()}


def named_values(entries: Iterable[NamedValue]) -> dict[str, Any]:
    """Each value as what it looks like: a number, true or false, a text, a list or a dict."""

    def value(node: yaml.Node | None) -> Any:
        if node is None or node.tag == _NULL:
            return None
        if isinstance(node, yaml.MappingNode):
            return {str(key.value): value(item) for key, item in node.value}
        if isinstance(node, yaml.SequenceNode):
            return list(map(value, node.value))
        for convert in (int, float, {"true": True, "false": False}.__getitem__):
            with contextlib.suppress(ValueError, KeyError):
                return convert(node.value.lower())
        return node.value

    return {each.name: value(compose(each.value, lambda _: "a mapping")) for each in entries}


def _items(node: yaml.Node) -> list[yaml.Node]:
    return list(node.value) if isinstance(node, yaml.SequenceNode) else [node]


def _described(node: yaml.Node) -> str:
    if isinstance(node, yaml.ScalarNode):
        return repr(node.value if len(node.value) <= 40 else node.value[:40] + "...")
    return "a list" if isinstance(node, yaml.SequenceNode) else "a mapping"


def _layer_label(node: yaml.Node, path: FieldPath) -> str:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    texts = {str(k.value): v.value for k, v in pairs if isinstance(v, yaml.ScalarNode)}
    if texts.get("name"):
        return f"layer {texts['name']!r}: "
    kind = f" ({texts['type']})" if "type" in texts else ""
    return f"layer {int(path[-1]) + 1}{kind}: "


def _number(text: str) -> float:
    return float(text.lower().replace(".inf", "inf").replace(".nan", "nan"))


def _whole_number(text: str, lowest: int, beyond: int) -> int:
    value = Decimal(text)
    if not lowest <= value < beyond or value != int(value):
        raise ValueError(text)
    return int(value)


class _OneLine(dict[str, Any]):
    """A mapping that is written in braces."""


class YamlText(str):
    """A value that is YAML already."""


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


class _FastDumper(yaml.CSafeDumper):
    """The dumper of libyaml, which does not indent a list below its key."""


def _represent_one_line(dumper: Any, fields: _OneLine) -> Any:
    return dumper.represent_mapping("tag:yaml.org,2002:map", fields, True)


def _represent_written(dumper: Any, text: YamlText) -> Any:
    return compose(text, lambda _: repr(str(text))) or dumper.represent_none(None)


for _dumper in (_Dumper, _FastDumper):
    yaml.add_representer(_OneLine, _represent_one_line, _dumper)
    yaml.add_representer(YamlText, _represent_written, _dumper)


def plain(message: Message) -> Any:
    """The message as dictionaries and lists, with exactly the fields that are set."""
    fields: dict[str, Any] = {}
    for field, value in message.ListFields():
        if field.message_type is NamedValue.DESCRIPTOR:
            named = {each.name: YamlText(each.value) for each in value}
            fields |= named if field.name == "templates" else {field.name: _OneLine(named)}
            continue
        values = value if is_repeated(field) else [value]
        values = [plain(item) if field.message_type else item for item in values]
        fields[field.name] = values if is_repeated(field) else values[0]
    if isinstance(message, LayerInputConfig) and list(fields) == ["input_layer_name"]:
        return message.input_layer_name
    return _OneLine(fields) if isinstance(message, LayerConfig | ColumnConfig) else fields


def dump(message: Message, for_people: bool = True) -> str:
    dumper = _Dumper if for_people else _FastDumper
    return yaml.dump(plain(message), Dumper=dumper, sort_keys=False, width=2**31 - 1)
