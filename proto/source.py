"""Where each field of a config came from, so that an error can point at it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias

from oarlock.errors import ConfigError

FieldPath: TypeAlias = tuple[str | int, ...]  # as in ("model", "layers", 2, "size")


@dataclass
class Source:
    name: str = "config"
    lines: dict[FieldPath, int] = field(default_factory=dict)
    options: dict[FieldPath, str] = field(default_factory=dict)  # set from the command line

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
        return ConfigError(f"{self.where(path)}: {message}")
