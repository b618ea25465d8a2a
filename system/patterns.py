"""Picking names by a pattern."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Collection


def matching(pattern: str, names: Collection[str]) -> list[str]:
    """The one that it spells out or else, with * for any text, all that it fits."""
    if pattern in names:
        return [pattern]
    if "*" not in pattern:
        return []
    only_stars = re.sub(r"[?[]", r"[\g<0>]", pattern)
    return [name for name in names if fnmatch.fnmatchcase(name, only_stars)]
