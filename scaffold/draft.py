"""The text of a config, as it is put together."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

from oarlock.proto.yaml_format import scalar_text

_WIDTH = 100
_NOT_PLAIN = re.compile(
    r"(?i)y|n|yes|no|on|off|true|false|[-+.\d].*"
)  # other YAML readers retype these


def flow(value: Any) -> str:
    """A value as YAML on one line."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(flow, value)) + "]"
    if not isinstance(value, str):
        return str(value).lower()
    text = scalar_text(value)
    return f'"{text}"' if _NOT_PLAIN.fullmatch(text) else text


class Draft:
    def __init__(self) -> None:
        self.layers: list[str] = []
        self.columns: list[str] = []
        self._taken: set[str] = set()

    def name(self, wish: str) -> str:
        """A layer's name, from a column's."""
        stem = re.sub(r"\W+", "_", wish.lower()).strip("_")[:24]
        stem = stem if stem[:1].isalpha() else f"column_{stem}"
        name, number = stem, 1
        while name in self._taken:
            name, number = f"{stem}_{number + 1}", number + 1
        self._taken.add(name)
        return name

    def reserve(self, lines: Iterable[str]) -> None:
        """The names of a pretrained model's layers and of its old head, which have weights."""
        self._taken |= {"fc", *re.findall(r"name: (\w+)", " ".join(lines))}

    def layer(self, kind: str, name: str = "", remark: str = "", /, **fields: Any) -> str:
        """Returns the name that it was given."""
        name = name and self.name(name)
        fields = ({"name": name} if name else {}) | {"type": kind} | fields
        if isinstance(fields.get("inputs"), list) and len(fields["inputs"]) == 1:
            fields["inputs"] = fields["inputs"][0]
        self.layers.append(f"    - {flow(fields)}" + f"  # {remark}" * bool(remark))
        return name

    def column(self, layer: str, kind: str, names: list[str], **settings: Any) -> None:
        entry = {
            "layer": layer,
            "type": kind,
            "column": names if len(names) > 1 else names[0],
        } | settings
        line = f"    - {flow(entry)}"
        if len(line) > _WIDTH:  # it is broken only between names
            del entry["column"]
            listed = textwrap.fill(
                ", ".join(flow(n).replace(" ", "\0") for n in names),
                _WIDTH,
                initial_indent=" " * 8,
                subsequent_indent=" " * 8,
                break_long_words=False,
                break_on_hyphens=False,
            )
            line = f"    - {flow(entry)[:-1]}, column: [\n{listed}]}}".replace("\0", " ")
        self.columns.append(line)
