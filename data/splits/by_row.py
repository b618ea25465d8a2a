"""Which samples are held out for validation. It depends on the data and the seed alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from oarlock.data.splits import per_row

Flags = npt.NDArray[np.bool_]
TRAINING, VALIDATION, UNUSED = range(3)


def held_count(share: float, total: int) -> int:
    """How many of `total` samples a share holds out: at least one, unless it is 0."""
    return max(1, round(share * total)) if share else 0


class Stratified:
    """Takes samples at even steps through each chunk, once it is sorted by key and else at random.

    So each class, or each stretch of a number, gives its share. Every class keeps a sample
    for training.
    """

    def __init__(self, share: float, rng: np.random.Generator) -> None:
        self._share = share
        self._rng = rng
        self._seen = 0
        self._trained: set[Hashable] = set()

    def choose(
        self, keys: npt.NDArray[Any], are_classes: bool, sizes: npt.NDArray[Any] | None = None
    ) -> Flags:
        """Which of the next samples are held out.

        With `sizes` the samples are groups of rows, and each size gives its share too.
        """
        order = self._rng.permutation(len(keys))
        if sizes is not None:
            order = order[np.argsort(sizes[order], kind="stable")]
        order = order[np.argsort(keys[order], kind="stable")]
        held_before = held_count(self._share, self._seen) if self._seen else 0
        self._seen += len(keys)
        count = held_count(self._share, self._seen) - held_before
        steps = (np.arange(count) + self._rng.random()) * len(keys) / max(count, 1)
        held = np.zeros(len(keys), bool)
        held[order[steps.astype(int)]] = True
        if are_classes:
            self._trained.update(keys[~held].tolist())
            for row in np.flatnonzero(held):
                held[row] = keys[row] in self._trained
                self._trained.add(keys[row])
        return held


class Given:
    """Hands out a choice that was made for the whole file."""

    def __init__(self, held: Flags) -> None:
        self._left = held

    def choose(self, count: int) -> Flags:
        own = np.zeros(count, bool)  # the file may have grown since
        own[: len(self._left)] = self._left[:count]
        self._left = self._left[count:]
        return own


def first_held_time(share: float, times: npt.NDArray[np.float64]) -> float:
    """The time from which rows are held out. Rows of one time stay together."""
    ordered = per_row.filled(len(times), 0, np.float64)
    ordered[...] = times
    ordered.sort()
    known = ordered[: np.searchsorted(ordered, np.nan)]
    later = known[np.searchsorted(known, known[0], "right") :] if len(known) else known
    return float(later[-min(held_count(share, len(known)), len(later))]) if len(later) else np.inf


def held_groups(share: float, keys: Iterable[Sequence[str]], rng: np.random.Generator) -> set[str]:
    """Whole groups, drawn until they come nearest to the share."""
    sizes = Counter(key for chunk in keys for key in chunk)
    names = sorted(sizes)
    held = set[str]()
    wanted = share * sizes.total()
    for index in rng.permutation(len(names))[:-1]:
        if not held or sizes[names[index]] < 2 * wanted:
            held.add(names[index])
            wanted -= sizes[names[index]]
    return held
