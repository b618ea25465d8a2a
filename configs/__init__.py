"""The bundled examples, which commands take by name, their data, and the ready blocks."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import TypeVar

from oarlock.errors import ConfigError, suggest

Given = TypeVar("Given")


def examples() -> dict[str, Path]:
    """The file of each example, by its name."""
    return {file.stem: file for file in sorted(Path(__file__).parent.glob("*.yaml"))}


@functools.cache
def block_files() -> dict[str, Path]:
    """The file of each block that any config can use, by its name."""
    return {file.stem: file for file in sorted(Path(__file__).parent.glob("blocks/*.yaml"))}


def locate(given: Given) -> Given | Path:
    """The file of the example with this name, unless there is a file of the user's with it."""
    if not isinstance(given, str) or not given.isidentifier() or os.path.isfile(given):
        return given
    known = examples()
    if given in known:
        return known[given]
    if os.path.exists(given):
        return given
    nearby = [file.name for file in Path().glob(f"{given}.*")]
    hint = suggest(nearby[0], nearby) if nearby else suggest(given, known)
    raise ConfigError(f"{given}: there is no such file or example. {hint}")
