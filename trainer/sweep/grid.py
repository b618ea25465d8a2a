"""A grid of settings, and the folder that holds a run for each point of it."""

from __future__ import annotations

import itertools
import json
import math
import re
from collections.abc import Sequence
from pathlib import Path

from oarlock.errors import Error
from oarlock.model.run_files import SWEEP_NAME, run_named_by
from oarlock.system.files import read_bytes
from oarlock.system.writing import write_own

MOST_RUNS = 10_000
_LENGTH = ("training.num_passes", "training.patience")  # a run can go on with others
Point = dict[str, str]  # a value for each key
_PIECES = re.compile(r""""(?:[^"\\]|\\.)*"|(?<![^\s,:\[{])'[^']*'|.""", re.DOTALL)


def _values(text: str) -> list[str]:
    """The values of one setting, cut at the commas that are not within brackets or quotes."""
    values = [""]
    depth = 0
    for piece in _PIECES.findall(text):
        depth += (piece in "[{") - (piece in "]}")
        if piece == "," and not depth:
            values.append("")
        else:
            values[-1] += piece
    return list(dict.fromkeys(value.strip() for value in values))


def grid(settings: Sequence[str]) -> list[Point]:
    """Every combination of the values in settings such as KEY=A,B,C."""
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


def _index(folder: Path) -> tuple[list[Point], str | None]:
    """The points that a sweep's folder records, and the weights that they start from."""
    if not (folder / SWEEP_NAME).exists():
        return [], None
    try:
        index = json.loads(read_bytes(folder / SWEEP_NAME))
        points = [{str(k): str(v) for k, v in dict(each).items()} for each in index["runs"]]
        return points, index["start"]
    except (ValueError, KeyError, TypeError):
        raise Error(
            f"{folder / SWEEP_NAME}: it is damaged, or not a sweep's. Remove it and resume, "
            "or choose another --save-dir."
        ) from None


def recorded_points(folder: Path) -> list[Point]:
    """The points of the sweep in a folder, in the order of their runs' numbers."""
    return _index(folder)[0]


def _normalized(point: Point, ignored: Sequence[str]) -> dict[str, object]:
    def value(text: str) -> object:
        return float(text) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text) else text

    return {key: value(text) for key, text in point.items() if key not in ignored}


def run_folder(folder: Path, index: int) -> Path:
    """The folder of one run. It is numbered, since a value may be anything."""
    return folder / f"{index + 1:03d}"


def run_folders(
    folder: Path, points: Sequence[Point], resume: bool, initial: Path | None
) -> list[Path]:
    """Records the points in the sweep's index, and returns a folder for each.

    A point keeps its folder when the grid grows. All start from the weights `initial`.
    """
    (known, earlier) = _index(folder)
    start = str(initial.absolute()) if initial else None
    if (known and not resume) or run_named_by(folder):
        raise Error(
            f"{folder} holds an earlier {'sweep' if known else 'run'}. Add --resume to go on with "
            "a sweep, or choose another --save-dir."
        )
    if known and earlier != start:
        raise Error(f"cannot resume {folder}: its --init-model-path was {earlier or 'not given'}.")
    ignored = [key for key in _LENGTH if len({point.get(key) for point in points}) == 1]
    normalized = [_normalized(each, ignored) for each in known]
    paths = []
    for point in points:
        if (own := _normalized(point, ignored)) not in normalized:
            normalized.append(own)
            known.append(point)
        paths.append(run_folder(folder, normalized.index(own)))
    try:
        write_own(
            folder / SWEEP_NAME, json.dumps({"start": start, "runs": known}, indent=1).encode()
        )
    except OSError as error:
        raise Error(
            f"cannot write to {folder}: {error.strerror}. Choose another --save-dir."
        ) from None
    return paths
