"""The splits that hold out whole groups: rows with one value of a column, and copies of a row.

A grouping is an array that gives each row the first row of its group.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt

from oarlock.data.cells import Floats
from oarlock.data.splits import by_row, folds, per_row
from oarlock.data.splits.by_row import Flags
from oarlock.data.splits.copies import Copies, Integers, first_rows, hashed

_LARGEST_SHARE = 0.5


def _roots(parents: Integers, rows: Integers) -> Integers:
    while ((above := parents[rows]) != rows).any():
        parents[rows] = parents[above]
        rows = parents[rows]
    return rows


def _joined(first: Integers, second: Integers) -> Integers:
    """The grouping in which the groups of both are whole. It is a union-find."""
    parents = per_row.filled(len(first), 0)
    parents[...] = first
    for block in per_row.blocks(len(first)):
        rows = np.arange(block.start, block.stop)
        while ((own := _roots(parents, rows)) != (other := _roots(parents, second[block]))).any():
            np.minimum.at(parents, np.maximum(own, other), np.minimum(own, other))
    for block in per_row.blocks(len(first)):
        parents[block] = _roots(parents, np.arange(block.start, block.stop))
    return parents


class GroupSplit:
    """A split of whole groups. It is given the rows a chunk at a time, and then chooses."""

    def __init__(self, share: float, rng: np.random.Generator, copies: Copies) -> None:
        self._share = share
        self._rng = rng
        self._copies = copies
        self._strata = per_row.Growing(np.float64)
        self._classes: dict[Any, int] = {}
        self._groups = per_row.Growing()
        self._times = per_row.Growing(np.float64)

    def add_strata(self, keys: npt.NDArray[Any], are_classes: bool) -> None:
        if are_classes:
            names, places = np.unique(keys, return_inverse=True)
            numbers = [self._classes.setdefault(n, len(self._classes)) for n in names.tolist()]
            keys = np.array(numbers)[places]
        self._strata.append(keys)

    def add_groups(self, keys: list[str], blanks: Flags) -> None:
        """Adds the next rows' keys. A row whose key is blank is a group of its own."""
        hashes = hashed(keys)
        hashes[blanks] = hashed(
            f"\n{row}" for row in len(self._groups.array) + np.flatnonzero(blanks)
        )
        self._groups.append(hashes)

    def add_times(self, times: Floats) -> None:
        self._times.append(times)

    def choose(self) -> Flags | None:
        """Which rows are held out. None if no rows need to stay together."""
        if not len(self._strata.array):
            return None
        originals = self._copies.originals()
        if not len(self._groups.array):
            held = None if originals is None else self._held(originals)
            # If the file is a few rows over and over, there is nothing else to validate on.
            is_sound = held is not None and 0 < held.mean() <= (1 + self._share) / 2
            return held if is_sound else None
        groups = first_rows(self._groups.array)
        if originals is not None:
            held = self._held(_joined(groups, originals))
            # A common row, such as an empty one, can join nearly all the groups into one.
            if np.count_nonzero(held) >= self._share * len(held) / 4:
                return held
        return self._held(groups)

    def folds(self, count: int) -> folds.Folds:
        """So many folds of whole groups; with times, in the order in which the groups begin."""
        grouping = np.arange(len(self._strata.array))
        if len(self._groups.array):
            grouping = first_rows(self._groups.array)
        if (originals := self._copies.originals()) is not None:
            joined = _joined(grouping, originals)
            if np.bincount(joined).max() <= _LARGEST_SHARE * len(joined):  # as in `choose`
                grouping = joined
        if len(self._times.array):
            return folds.by_time(self._starts(grouping)[grouping], count)
        return folds.by_group(grouping, self._strata.array, count, self._rng)

    def _starts(self, grouping: Integers) -> Floats:
        """The first time of each group, at its first row."""
        starts: Floats = per_row.filled(len(grouping), np.nan, np.float64)
        for block in per_row.blocks(len(grouping)):
            np.fmin.at(starts, grouping[block], self._times.array[block])
        return starts

    def _held(self, grouping: Integers) -> Flags:
        held = self._latest(grouping) if len(self._times.array) else None
        if held is None:
            held = self._stratified(grouping)
        for block in per_row.blocks(len(held)):
            held[block] = held[grouping[block]]
        if self._classes:
            self._keep_each_class_in_training(held, grouping)
        return held

    def _latest(self, grouping: Integers) -> Flags | None:
        """The groups that begin last. None if too many begin at once to tell."""
        starts = self._starts(grouping)
        of_rows = per_row.Growing(np.float64)
        for block in per_row.blocks(len(grouping)):
            of_rows.append(starts[grouping[block]])
        first = by_row.first_held_time(self._share, of_rows.array)
        count = np.count_nonzero(of_rows.array >= first)
        return starts >= first if 0 < count <= 2 * self._share * len(grouping) else None

    def _stratified(self, grouping: Integers) -> Flags:
        """Marks the first rows of a share of the groups of each stratum.

        A group so large that it would be most of the validation part stays in training.
        """
        count = len(grouping)
        sizes = per_row.filled(count, 0)
        for block in per_row.blocks(count):
            np.add.at(sizes, grouping[block], 1)
        largest = max(self._share * count / 2, 2 * count / np.count_nonzero(sizes))
        left = count - sizes[sizes > largest].sum()
        share = min(self._share * count / left, max(self._share, _LARGEST_SHARE))
        stratified = by_row.Stratified(share, self._rng)
        held = np.zeros(count, bool)
        for block in per_row.blocks(count):
            firsts = block.start + np.flatnonzero((sizes[block] > 0) & (sizes[block] <= largest))
            if len(firsts):
                keys = self._strata.array[firsts]
                held[firsts] = stratified.choose(keys, are_classes=False, sizes=sizes[firsts])
        return held

    def _keep_each_class_in_training(self, held: Flags, grouping: Integers) -> None:
        """Gives back the first group of each class that is all held out."""
        is_trained = np.zeros(len(self._classes), bool)
        first_row = np.full(len(self._classes), len(held))
        for block in per_row.blocks(len(held)):
            classes = self._strata.array[block].astype(int)
            is_trained[classes[~held[block]]] = True
            np.minimum.at(first_row, classes, np.arange(block.start, block.stop))
        given_back = grouping[first_row[~is_trained]]
        for block in per_row.blocks(len(held)):
            held[block] &= ~np.isin(grouping[block], given_back)
