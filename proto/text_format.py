"""Protobuf text. The library parses it; a scan of our own finds the lines and the misspelt keys."""

from __future__ import annotations

import re
from collections import Counter, deque
from typing import Any, NamedTuple

from google.protobuf import text_format
from google.protobuf.message import Message

from oarlock.errors import ConfigError
from oarlock.proto.model_config_pb2 import LayerConfig, ModelConfig
from oarlock.proto.schema import find_field, is_repeated, message_for, unknown_key
from oarlock.proto.source import FieldPath, Source
from oarlock.proto.trainer_config_pb2 import TrainerConfig

_TOKEN = re.compile(r"""#.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[\w.+-]+|\S""")
_OPENING = ("{", "<")
_CLOSING = ("}", ">", "")


class _Token(NamedTuple):
    text: str
    line: int
    column: int


class _Scan:
    """Follows the structure as far as it is sound, and leaves syntax errors to the library."""

    def __init__(self, text: str, source: Source, is_lenient: bool = False) -> None:
        self.unknown: list[FieldPath] = []
        self._is_lenient = is_lenient
        self.rows = text.split("\n")
        self._source = source
        self._layer = ""
        self._renamed: list[tuple[_Token, str]] = []
        self._tokens = deque(
            _Token(found.group(), line, found.start())
            for line, row in enumerate(self.rows, start=1)
            for found in _TOKEN.finditer(row)
            if found.group()[0] not in "#,;"
        )

    @property
    def next(self) -> str:
        return self._tokens[0].text if self._tokens else ""

    def _skip(self, *texts: str) -> bool:
        found = bool(self._tokens) and self.next in texts
        if found:
            self._tokens.popleft()
        return found

    def message(self, descriptor: Any, path: FieldPath) -> None:
        counts: Counter[str] = Counter()
        while self.next.isidentifier():
            key = self._tokens.popleft()
            field = find_field(descriptor, key.text)
            if field is None and self._is_lenient:
                self.unknown.append((*path, key.text))
                self._source.lines.setdefault(self.unknown[-1], key.line)
                self._skip_value()
                continue
            if field is None:
                problem = unknown_key(descriptor, key.text)
                raise ConfigError(f"{self._source.at(key.line)}: {self._layer}{problem}")
            if field.name != key.text:
                self._renamed.append((key, field.name))
            self._source.lines.setdefault((*path, field.name), key.line)
            self._skip(":")
            listed = self._skip("[")
            while self._tokens and not self._skip("]"):
                index = (counts[field.name],) if is_repeated(field) else ()
                counts[field.name] += 1
                self._value(field, (*path, field.name, *index))
                if not listed:
                    break
        if not self._skip(*_CLOSING):
            self._tokens.clear()

    def _skip_value(self) -> None:
        self._skip(":")
        depth = 0
        while self._tokens:
            text = self._tokens.popleft().text
            depth += (text in (*_OPENING, "[")) - (text in (*_CLOSING, "]"))
            if depth <= 0 and self.next[:1] not in ("'", '"'):
                break

    def _value(self, field: Any, path: FieldPath) -> None:
        first = self._tokens.popleft()
        self._source.lines.setdefault(path, first.line)
        if field.message_type and first.text in _OPENING:
            outer = self._layer
            if field.message_type is LayerConfig.DESCRIPTOR:
                self._layer = f"layer {int(path[-1]) + 1}: "
            self.message(field.message_type, path)
            self._layer = outer
        elif field is LayerConfig.DESCRIPTOR.fields_by_name["name"]:
            self._layer = f"layer {first.text[1:-1]!r}: "
        while not is_repeated(field) and self.next[:1] in ("'", '"'):  # adjacent strings join
            self._tokens.popleft()

    def in_snake_case(self) -> str:
        for (text, line, column), name in reversed(self._renamed):
            row = self.rows[line - 1]
            self.rows[line - 1] = row[:column] + name + row[column + len(text) :]
        return "\n".join(self.rows)


def parse(text: str, source: Source) -> TrainerConfig | ModelConfig:
    scan = _Scan(text, source)
    message = message_for([scan.next])
    _parse(scan, message, source, is_lenient=False)
    return message


def parse_foreign(text: str, message: Message, source: Source) -> list[FieldPath]:
    """Fills a message of another system's. Returns the fields that our schema for it lacks."""
    scan = _Scan(text, source, is_lenient=True)
    _parse(scan, message, source, is_lenient=True)
    return scan.unknown


def _parse(scan: _Scan, message: Message, source: Source, is_lenient: bool) -> None:
    scan.message(message.DESCRIPTOR, ())
    try:
        text_format.Parse(scan.in_snake_case(), message, allow_unknown_field=is_lenient)
    except text_format.ParseError as error:
        problem = re.sub(r"^\d+:\d+ : ('.*': )?", "", str(error)).rstrip(".")[:200]
        raise ConfigError(
            f"{source.at(error.GetLine())}: not valid protobuf text: {problem}."
        ) from None
    except RecursionError:
        raise ConfigError(f"{source.name}: it is nested too deeply.") from None


def dump(message: Message) -> str:
    return text_format.MessageToString(message, as_utf8=True)
