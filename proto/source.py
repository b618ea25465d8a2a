"""Where each field of a config came from, so that an error can point at it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias, TypeVar

from oarlock.errors import ConfigError, listed
from oarlock.proto.model_config_pb2 import LayerConfig, ModelConfig

FieldPath: TypeAlias = tuple[str | int, ...]  # as in ("model", "layers", 2, "size")
Known = TypeVar("Known")


@dataclass
class Source:
    """Where a config came from: its file, and the line or the option that set each field."""

    name: str = "config"
    lines: dict[FieldPath, int] = field(default_factory=dict)
    options: dict[FieldPath, str] = field(default_factory=dict)  # set from the command line
    notes: dict[FieldPath, str] = field(default_factory=dict)  # on the layers that blocks made
    blocks: list[str] = field(default_factory=list)  # their names
    # Of another system's model: what it needs that we lack, each with where it does.
    refusals: list[tuple[str, str]] | None = None

    def at(self, line: int | None) -> str:
        return f"{self.name}:{line}" if line else self.name

    def where(self, path: FieldPath) -> str:
        """The place of a field or, if it was not written, of the nearest thing around it."""
        spellings = [path]
        if path[3:4] == ("inputs",) and len(path) > 5:
            spellings.append(path[:3] + path[5:])  # an input's conf may stand on its layer
        around = [spelling[:n] for spelling in spellings for n in range(len(spelling), 0, -1)]
        line = next((self.lines[p] for p in (*spellings, *around) if p in self.lines), None)
        option = next((self.options[p] for p in around if p in self.options), None)
        return f"{self.name}, {option}" if option else self.at(line)

    def error(self, path: FieldPath, message: str) -> ConfigError:
        return ConfigError(f"{self.where(path)}: {message}{self.notes.get(path[:3], '')}")

    def refuse(self, what: str, whose: str, path: FieldPath) -> None:
        self.refusals = self.refusals if self.refusals is not None else []
        self.refusals.append((what, f"{whose} ({self.where(path).rpartition(os.sep)[2]})"))

    def raise_refusals(self, advice: str = "") -> None:
        places: dict[str, dict[str, None]] = {}
        for what, place in self.refusals or ():
            places.setdefault(what, {})[place] = None
        if places:
            lines = "".join(f"\n  {what}: {listed(own)}" for what, own in places.items())
            lines += f"\n{advice}" if advice else ""
            raise ConfigError(f"{self.name}: this version does not support what it needs:{lines}")


class Placed(NamedTuple):
    """A layer that an expansion made, with where it was written."""

    layer: LayerConfig
    origin: FieldPath  # where it was written
    note: str = ""  # ends any message about it


def replace_layers(model: ModelConfig, source: Source, layers: Sequence[Placed]) -> None:
    """Gives the model other layers, and keeps track of where their fields were written."""
    places: dict[FieldPath, list[FieldPath]] = {}
    for index, each in enumerate(layers):
        places.setdefault(each.origin, []).append(("model", "layers", index))

    def moved(known: dict[FieldPath, Known]) -> dict[FieldPath, Known]:
        result = {p: v for p, v in known.items() if p[:2] != ("model", "layers") or len(p) == 2}
        for path, value in known.items():
            depth = 5 if path[1:2] == ("blocks",) else 3
            result |= {(*place, *path[depth:]): value for place in places.get(path[:depth], ())}
        return result

    source.lines = moved(source.lines)
    source.options = moved(source.options)
    source.notes = moved(source.notes)
    source.notes |= {
        ("model", "layers", i): each.note for i, each in enumerate(layers) if each.note
    }
    copies = ModelConfig(layers=[each.layer for each in layers])
    model.ClearField("layers")
    model.MergeFrom(copies)
