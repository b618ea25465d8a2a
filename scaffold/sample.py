"""An even sample of a file's rows, to judge its columns by."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oarlock.data.table import Chunk, Table
from oarlock.errors import DataError

_MOST_CELLS, _MOST_ROWS = 400_000, 20_000


class Sample(NamedTuple):
    rows: Chunk
    total: int  # in the file


def _joined(first: Chunk, second: Chunk) -> Chunk:
    columns = [
        np.concatenate([a, b])
        if isinstance(a, np.ndarray) and isinstance(b, np.ndarray)
        else [*a, *b]
        for a, b in zip(first.columns, second.columns, strict=True)
    ]
    return Chunk(first.table, columns, [*first.places, *second.places])


def take_sample(table: Table) -> Sample:
    """The rows keep their order. Each has the same chance, so a sorted file misleads no guess."""
    most, rng = (
        max(500, min(_MOST_ROWS, _MOST_CELLS // max(len(table.names), 1))),
        np.random.default_rng(0),
    )
    kept, total, chance = None, 0, 1.0
    for chunk in table:
        total += len(chunk)
        new = chunk.where(rng.random(len(chunk)) < chance)
        kept = new if kept is None else _joined(kept, new)
        while len(kept) > most:
            kept, chance = kept.where(rng.random(len(kept)) < 0.5), chance / 2
    if kept is None or total < 2:
        raise DataError(
            f"{table.name}: it has {('no rows', 'one row')[total]} of data, too few to train on."
        )
    return Sample(kept.without_totals(), total)


class Profile:
    """One column of the sample."""

    def __init__(self, sample: Sample, name: str) -> None:
        (self.rows, self.total), self.name = sample, name
        self.nested = [c for c in self.rows.cells(name) if isinstance(c, list | np.ndarray)]

    @functools.cached_property
    def counts(self) -> Counter[str]:
        """Of the values that are not missing."""
        counts, missing = Counter(self.rows.texts(self.name)), self.rows.table.missing
        return Counter({text: n for text, n in counts.items() if text.casefold() not in missing})

    def share(self, test: Callable[[str], object]) -> float:
        """Of the cells; in a column of many values, of some of those."""
        some = list(self.counts.items())[:: len(self.counts) // 1000 + 1]
        return sum(n for text, n in some if test(text)) / max(sum(n for _, n in some), 1)
