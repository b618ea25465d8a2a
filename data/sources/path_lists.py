"""List files as Caffe has them: an image's path, a space and a label. A path may hold spaces."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from oarlock.data.file_kinds import is_image


def split_paths(line: str) -> list[str]:
    """The cells of a line: its paths, each up to an image's ending, and the words after them."""
    cells: list[str] = []
    rest = line.strip()
    start = end = 0
    for word in rest.split():
        end = rest.index(word, end) + len(word)
        if is_image(word):
            cells.append(rest[start:end].strip())
            start = end
    return cells + rest[start:].split()


def is_path_list(head: Sequence[str], folder: Path) -> bool:
    """Whether the lines start with paths. Only the files tell if `cat 1.png` is one path."""
    rows = [split_paths(line) for line in head if line.strip()]
    paths = [row[0] for row in rows if is_image(row[0])]
    if 2 * len(paths) <= len(rows) or any('"' in line or "\t" in line for line in head):
        return False
    spaced = [path for path in paths if " " in path]
    return not spaced or any(os.path.exists(folder / path.replace("\\", "/")) for path in spaced)
