"""What `init` types columns by: an even sample of a file's rows, and a tally of all of them."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from oarlock.data.cells import Floats
from oarlock.data.table import Chunk, Table
from oarlock.errors import DataError
from oarlock.scaffold.tally import Tally, column_chunk

_MOST_CELLS = 400_000
_MOST_ROWS = 20_000
_MOST_CLASSES = 1_000_000


class Sample(NamedTuple):
    """Some rows of a table, and the tally of each column over all of them."""

    rows: Chunk
    total: int  # in the file
    tallies: dict[str, Tally]


def _joined(first: Chunk, second: Chunk) -> Chunk:
    columns = [
        np.concatenate([a, b])
        if isinstance(a, np.ndarray) and isinstance(b, np.ndarray)
        else [*a, *b]
        for a, b in zip(first.columns, second.columns, strict=True)
    ]
    return Chunk(first.table, columns, [*first.places, *second.places])


def data_chunks(table: Table) -> Iterator[Chunk]:
    """A table's chunks, without a row of totals at the end."""
    last = None
    for chunk in table:
        if last is not None:
            yield last
        last = chunk
    if last is not None:
        yield last.without_totals()


def take_sample(table: Table, targets: Collection[str]) -> Sample:
    """A sample, from one reading. It keeps its order, and each row has the same chance."""
    most = max(500, min(_MOST_ROWS, _MOST_CELLS // max(len(table.names), 1)))
    tallies = {
        name: Tally(name, _MOST_CLASSES, watches_sign=True)
        if name in targets
        else Tally(name, most)
        for name in table.names
    }
    rng = np.random.default_rng(0)
    kept = None
    total = 0
    chance = 1.0
    for chunk in data_chunks(table):
        total += len(chunk)
        for tally in tallies.values():
            tally.add(chunk)
        new = chunk.where(rng.random(len(chunk)) < chance)
        kept = new if kept is None else _joined(kept, new)
        while len(kept) > most:
            kept = kept.where(rng.random(len(kept)) < 0.5)
            chance /= 2
    if kept is None or total < 2:
        found = "one row" if total else "no rows"
        raise DataError(f"{table.name}: it has {found} of data, too few to train on.")
    return Sample(kept, total, tallies)


class Profile:
    """One column: its cells in the sample, and its counts in the whole file."""

    def __init__(self, sample: Sample, name: str) -> None:
        self.name = name
        self.sample = sample
        self.rows = sample.rows
        self.parser = sample.rows.table.parser
        self.total = sample.total
        self.natural_type = ""  # kept here once it is known
        self.declared = sample.rows.table.declared.get(name, "")
        self._tally = sample.tallies[name]
        cells = self.rows.cells(name)
        is_plain = isinstance(cells, np.ndarray) and cells.ndim == 1
        self.nested = [] if is_plain else [c for c in cells if isinstance(c, list | np.ndarray)]

    @functools.cached_property
    def counts(self) -> Counter[str]:
        """How often each value occurs: in the file or, if they are very many, in the sample."""
        if self._tally.is_complete:
            return self._tally.counts
        return self._sample_counts or Counter(list(self._tally.examples))

    @functools.cached_property
    def _sample_counts(self) -> Counter[str]:
        counts = Counter(self.rows.texts(self.name))
        missing = self.rows.table.missing
        return Counter({text: n for text, n in counts.items() if text.casefold() not in missing})

    @property
    def filled(self) -> int:
        """The number of cells in the file that have a value."""
        if self._tally.is_abandoned:
            return round(self.counts.total() * self.total / len(self.rows))
        return self._tally.filled

    @property
    def distinct(self) -> int:
        """The number of different values in the file."""
        if self._tally.is_abandoned:
            return round(len(self.counts) * self.total / len(self.rows))
        return self._tally.distinct

    def share(self, test: Callable[[str], object]) -> float:
        """The share of the cells that pass a test; in a column of many values, of some of those."""
        some = list(self.counts.items())[:: len(self.counts) // 1000 + 1]
        return sum(n for text, n in some if test(text)) / max(sum(n for _, n in some), 1)

    @functools.cached_property
    def some_cells(self) -> Chunk:
        """The sample or, if it misses what little the column has, examples from the file."""
        examples = self._tally.examples
        if len(self.rows) == self.total or len(self._sample_counts) >= min(len(examples), 2):
            return self.rows
        return column_chunk(self.rows, self.name, list(examples), list(examples.values()))

    @functools.cached_property
    def plain_numbers(self) -> Floats | None:
        """The values that `counts` has, if all are numbers as programs write them."""
        if self.declared or "_" in "".join(self.counts):  # Python takes 1_0 for 10
            return None
        try:
            values = np.array(list(self.counts), np.float64)
        except ValueError:
            return None
        return values if np.isfinite(values).all() else None

    @functools.cached_property
    def unit(self) -> str:
        return (
            ""
            if self.plain_numbers is not None
            else self.parser.common_unit(list(self.counts)[:100])
        )

    @functools.cached_property
    def numbers(self) -> Floats:
        """The numbers in `some_cells`, without the gaps."""
        values = self.some_cells.numbers(self.name, self.unit)
        return np.asarray(values[~np.isnan(values)])

    @property
    def has_negative(self) -> bool:
        """Whether any cell of a target, in the whole file, may be a negative number."""
        return self._tally.has_minus

    @functools.cached_property
    def is_whole(self) -> bool:
        """Whether a column of numbers has only whole ones."""
        if (self.numbers % 1).any():
            return False
        if self.plain_numbers is None or not (self.plain_numbers % 1).any():
            return True
        # The file has points that the sample lacks, or else they stand between thousands.
        return not (
            column_chunk(self.rows, self.name, list(self.counts)).numbers(self.name) % 1
        ).any()

    @functools.cached_property
    def codes(self) -> npt.NDArray[Any]:
        """A number for the text of each row of the sample, or -1 where it is missing."""
        known: dict[str, int] = {}
        codes = [known.setdefault(text, len(known)) for text in self.rows.texts(self.name)]
        return np.where(self.rows.blanks(self.name), -1, codes)
