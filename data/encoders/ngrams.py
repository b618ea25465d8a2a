"""A text as the set of its n-grams, of words and of characters; and their TF-IDF weights.

Two texts become the words that they share and those that only one of them has.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from oarlock.data.dataset import Stored
from oarlock.data.encoders.base import EntryError, Role, Unfitted, entry_above
from oarlock.data.encoders.text import JOINED, Tokens
from oarlock.data.sentences import letter_runs, tidy, words
from oarlock.data.table import Chunk
from oarlock.proto import ColumnConfig, DataConfig
from oarlock.values.ragged import Ragged
from oarlock.values.spec import Spec

_CHARACTER_LENGTHS = range(2, 5)
_STEM_LENGTHS = range(3, 7)
_LONGEST_CACHED = 40  # characters; in a script with no spaces, a longer run never comes again
_MOST_COUNTED_APART = 8  # of the words that only one text has
_OVERLAP_LEVELS = 10
_IDF_DIGITS = 3
_GROUPS = 3

Groups = tuple[list[str], list[str], list[str]]  # of one row; each one's weights have the length 1


def _parts_of(run: str) -> tuple[list[str], list[str]]:
    """The stems of some letters, each after ^; and their n-grams, each after #.

    < and > stand for the ends of the run.
    """
    whole = f"<{run}>"
    ngrams = [whole[i : i + n] for n in _CHARACTER_LENGTHS for i in range(len(whole) - n + 1)]
    return [f"^{run[:n]}" for n in _STEM_LENGTHS], [f"#{each}" for each in ngrams]


_cached_parts_of = functools.lru_cache(1 << 15)(_parts_of)


def _of_text(text: str) -> Groups:
    own = words(text)
    stems: list[str] = []
    ngrams: list[str] = []
    for run in letter_runs(text):
        parts = (_cached_parts_of if len(run) <= _LONGEST_CACHED else _parts_of)(run)
        stems += parts[0]
        ngrams += parts[1]
    return [*own, *map(JOINED.join, itertools.pairwise(own))], stems, ngrams


def _of_pair(first: str, second: str) -> Groups:
    """The words of both (=), of the first alone (<) or the second (>); and how many those are."""
    a, b = dict.fromkeys(words(first)), dict.fromkeys(words(second))
    parts = {
        "=": [word for word in a if word in b],
        "<": [word for word in a if word not in b],
        ">": [word for word in b if word not in a],
    }
    overlap = len(parts["="]) / max(len(a | b), 1)
    amounts = [f"#overlap{level}" for level in range(1 + int(overlap * _OVERLAP_LEVELS))]
    for side in "<>":
        amounts += [f"#{side}{n}" for n in range(1 + min(len(parts[side]), _MOST_COUNTED_APART))]
    return [mark + word for mark, own in parts.items() for word in own], amounts, []


class Bags(NamedTuple):
    """The known n-grams of some rows, each once, and their weights."""

    ids: Ragged
    weights: Ragged


class Ngrams(Tokens):
    """The ids of a text's words, its pairs of words, their stems and their runs of characters."""

    fields = ("min_count", "vocabulary", "max_vocabulary")
    takes_several = True

    def __init__(self, entry: ColumnConfig, role: Role, data: DataConfig) -> None:
        super().__init__(entry, role, data)
        if len(entry.column) > 2:
            raise EntryError("ngrams reads one text, or compares two. Add an entry.", "column")
        self._rows_seen = 0
        # An n-gram that only they have is never trained, just as if it were unknown.
        self.takes_held_out_rows = entry.min_count == 1

    def _groups(self, chunk: Chunk) -> Iterable[Groups]:
        texts = ([tidy(text).lower() for text in chunk.texts(name)] for name in self.columns)
        return map(_of_text if len(self.columns) == 1 else _of_pair, *texts)

    def observe(self, chunk: Chunk) -> None:
        self._rows_seen += len(chunk)
        self._count(dict.fromkeys(itertools.chain(*groups)) for groups in self._groups(chunk))

    def finish(self) -> None:
        super().finish()
        rows = (self._counts[ngram] for ngram in self.entry.vocabulary.split(" "))
        self._write_idf(1 + math.log((1 + self._rows_seen) / (1 + count)) for count in rows)

    def _write_idf(self, values: Iterable[float]) -> None:
        del self.entry.fitted[:]
        fit = self.entry.fitted.add()
        for value, run in itertools.groupby(round(each, _IDF_DIGITS) for each in values):
            fit.idf.append(value)
            fit.idf_counts.append(len(list(run)))

    def inherit(self, earlier: Sequence[ColumnConfig]) -> Sequence[str]:
        """The earlier n-grams keep their weights, with which their vectors were learned."""
        known = idf_by_ngram(self.entry) | idf_by_ngram(self._same_layer(earlier))
        super().inherit(earlier)
        self._write_idf(known[ngram] for ngram in self.entry.vocabulary.split(" "))
        return []

    @functools.cached_property
    def _idf(self) -> np.ndarray[tuple[int], np.dtype[np.float64]]:
        """By id."""
        return np.array([0, *idf_by_ngram(self.entry).values()])

    def _bags(self, chunk: Chunk) -> Bags:
        size = len(self._ids) + 1
        keys = []  # of each n-gram: its row, its group and its id, as one number
        for number, group in enumerate(itertools.chain.from_iterable(self._groups(chunk))):
            ids = np.fromiter(map(self._ids.get, group, itertools.repeat(0)), np.int64, len(group))
            keys.append(number * size + ids[ids > 0])
        distinct, counts = np.unique(np.concatenate([np.zeros(0, int), *keys]), return_counts=True)
        groups, ids = np.divmod(distinct, size)
        weights = (1 + np.log(counts)) * self._idf[ids]
        weights /= np.sqrt(np.bincount(groups, np.square(weights)))[groups]
        lengths = np.bincount(groups // _GROUPS, minlength=len(chunk))
        return Bags(
            Ragged(ids.astype(np.int32), lengths),
            Ragged(weights.astype(np.float32)[:, None], lengths),
        )

    def bags(self, chunk: Chunk) -> Bags:
        return chunk.derived(("ngrams", self.entry.layer), lambda: self._bags(chunk))

    def encode(self, chunk: Chunk) -> Stored:
        return self.bags(chunk).ids


def idf_by_ngram(entry: ColumnConfig) -> dict[str, float]:
    """The inverse document frequencies. In a vocabulary that a user wrote, each is 1."""
    runs = (zip(fit.idf, fit.idf_counts, strict=False) for fit in entry.fitted)
    values = itertools.chain.from_iterable(
        itertools.starmap(itertools.repeat, itertools.chain(*runs))
    )
    ngrams = filter(None, entry.vocabulary.split(" "))
    return dict(zip(ngrams, itertools.chain(values, itertools.repeat(1.0)), strict=False))


class NgramWeights(Unfitted):
    """The TF-IDF weight of each n-gram of the nearest such entry above."""

    needs_column: ClassVar[bool] = False

    def __init__(self, entry: ColumnConfig, role: Role, data: DataConfig) -> None:
        super().__init__(entry, role, data)
        self._ngrams = Ngrams(entry_above(entry, "ngrams", data), role, data)

    @property
    def columns(self) -> Sequence[str]:
        return self._ngrams.columns

    def spec(self) -> Spec:
        return Spec((1,), sequence=True)

    def encode(self, chunk: Chunk) -> Stored:
        return self._ngrams.bags(chunk).weights
