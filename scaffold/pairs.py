"""Which two of several texts to compare, and whether they are two versions of one thing."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Sequence

from oarlock.data.sentences import words
from oarlock.data.table import Chunk
from oarlock.scaffold.column_types import Guess

_LOOKED_AT = 300  # rows
_MOST_TEXTS = 8
_ALIKE = 0.2  # of the words of a row, the share that both texts have


def closest_pair(inputs: Sequence[Guess], sample: Chunk) -> tuple[Sequence[Guess], bool]:
    """The two texts that share the most words, if there are two; and whether they share many."""
    texts = [each for each in inputs if each.type == "text"][:_MOST_TEXTS]
    if len(texts) < 2:
        return (), False
    step = len(sample) // _LOOKED_AT + 1
    sets = {
        each.name: [set(words(text.lower())) for text in sample.texts(each.name)[::step]]
        for each in texts
    }

    def overlap(pair: Sequence[Guess]) -> float:
        rows = zip(*(sets[each.name] for each in pair), strict=True)
        return statistics.mean(len(a & b) / max(len(a | b), 1) for a, b in rows)

    pair = max(itertools.combinations(texts, 2), key=overlap)
    return pair, overlap(pair) >= _ALIKE
