"""Turns the rows that a reader yields into the parts of a table."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from oarlock.data.table import CHUNK_ROWS, Part


def in_parts(
    rows: Iterable[tuple[Sequence[Any], int | str]], is_waiting: Callable[[], bool] | None = None
) -> Iterator[Part]:
    """Rows, each with its place, as parts of columns. A part also ends where a stream pauses."""
    remaining = iter(rows)
    while True:
        cells: list[Sequence[Any]] = []
        places: list[int | str] = []
        with _without_collection():
            for row, place in remaining:
                cells.append(row)
                places.append(place)
                is_full = len(cells) == (CHUNK_ROWS if len(row) <= 256 else CHUNK_ROWS // 8)
                if is_full or (is_waiting and is_waiting()):
                    break
            columns = list(zip(*cells, strict=True))
            del cells
        if not places:
            return
        yield columns, places


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """Thousands of new lists set off the garbage collector again and again, and none is garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
