"""A grid of settings, and the folder that holds a run for each point of it."""

from __future__ import annotations

import itertools
import json
import math
import re
from collections.abc import Sequence
from pathlib import Path

from oarlock.errors import Error
from oarlock.files import read_bytes, write_atomically

INDEX_NAME, MOST_RUNS = "sweep.json", 10_000
Point = dict[str, str]  # a value for each key
_PIECES = re.compile(r""""(?:[^"\\]|\\.)*"|(?<![^\s,:\[{])'[^']*'|.""", re.DOTALL)


def _values(text: str) -> list[str]:
    """Cut at the commas that are not within brackets or quotes."""
    values, depth = [""], 0
    for piece in _PIECES.findall(text):
        depth += (piece in "[{") - (piece in "]}")
        if piece == "," and not depth:
            values.append("")
        else:
            values[-1] += piece
    return list(dict.fromkeys(value.strip() for value in values))


def grid(settings: Sequence[str]) -> list[Point]:
    axes: dict[str, list[str]] = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals:
            raise Error(
                f"--set {setting}: write KEY=A,B,C, as in optimizer.learning_rate=0.1,0.01."
            )
        if key.strip() in axes:
            raise Error(f"--set {setting}: {key} is set twice. Give all its values in one list.")
        axes[key.strip()] = _values(text)
    if (count := math.prod(map(len, axes.values()))) > MOST_RUNS:
        raise Error(f"this grid has {count:,} runs, and the limit is {MOST_RUNS:,}.")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def recorded_points(folder: Path) -> list[Point]:
    """In the order of their runs' numbers."""
    if not (folder / INDEX_NAME).exists():
        return []
    try:
        return [dict(each) for each in json.loads(read_bytes(folder / INDEX_NAME))["runs"]]
    except (ValueError, KeyError, TypeError):
        raise Error(f"{folder / INDEX_NAME}: it is damaged. Remove it, and resume.") from None


def run_folder(folder: Path, index: int) -> Path:
    """Numbered, since a value may be anything."""
    return folder / f"{index + 1:03d}"


def run_folders(folder: Path, points: Sequence[Point], resume: bool) -> list[Path]:
    """A point keeps its folder when the grid grows."""
    known = recorded_points(folder)
    if known and not resume:
        raise Error(
            f"{folder} holds an earlier sweep. Add --resume to go on with it, or choose another "
            "--save-dir."
        )
    known += [point for point in points if point not in known]
    try:
        write_atomically(folder / INDEX_NAME, json.dumps({"runs": known}, indent=1).encode())
    except OSError as error:
        raise Error(
            f"cannot write to {folder}: {error.strerror}. Choose another --save-dir."
        ) from None
    return [run_folder(folder, known.index(point)) for point in points]
