"""The chunks, such as named entities, that tags like B-PER and I-PER mark in a sentence."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

_CHUNK_TAG = re.compile(r"O|[BIES](-.+)?")


def are_chunk_tags(tags: Sequence[str]) -> bool:
    return any("-" in tag for tag in tags) and all(map(_CHUNK_TAG.fullmatch, tags))


def chunks(tags: Iterable[str]) -> set[tuple[int, int, str]]:
    """The start, end and type of each chunk of one sentence, as conlleval finds them.

    So an I tag starts a chunk too, if it cannot go on with the one before.
    """
    found = set()
    start = 0
    open_type = None
    for position, tag in enumerate([*tags, "O"]):
        mark, _, kind = tag.partition("-")
        if open_type is not None and (mark not in ("I", "E") or kind != open_type):
            found.add((start, position, open_type))
            open_type = None
        if open_type is None and mark in ("B", "I", "E", "S"):
            start = position
            open_type = kind
        if mark in ("E", "S"):
            found.add((start, position + 1, kind))
            open_type = None
    return found
