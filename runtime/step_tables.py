"""Which rows of a recurrent group's inputs each step works on.

Every step has all the sequences of the batch. One that has ended repeats its last step, so that
its values stay finite, and its results go nowhere.
"""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oarlock.graph.scan import Scan
from oarlock.kernels.types import Array
from oarlock.layers.rows import places, sublengths_of
from oarlock.values.spec import Rows

_MIXERS = np.array([0x9E3779B1, 0x85EBCA6B, 0], np.uint32)


class StepTable(NamedTuple):
    """The parts of one step's table, which is a single array of int32."""

    random_key: Array
    number: Array  # of the step
    live: Array  # each sequence's own number, or -1 if it has ended
    sources: list[Array]  # for each input, the rows to read
    targets: list[Array]  # the same, with -1 for those of sequences that have ended

    @classmethod
    def within(cls, whole: Array, sequences: int, totals: Sequence[int]) -> StepTable:
        """The views of a table. `totals` are the rows that the step has of each input."""
        ends = np.cumsum([0, 3, 1, sequences, *totals, *totals]).tolist()
        parts = [whole[start:stop] for start, stop in itertools.pairwise(ends)]
        key, number, live, *rows = parts
        return cls(key, number, live, rows[: len(totals)], rows[len(totals) :])


class StepTables(NamedTuple):
    """The table of each step and, if the steps are sub-sequences, their lengths in each input."""

    tables: Sequence[Array]
    lengths: list[list[Array]]


def steps_of(scan: Scan, inputs: Sequence[Rows]) -> StepTables:
    """The steps of a batch. `inputs` are those that the group runs over."""
    counts = scan.step_counts(inputs[0])
    numbers = np.arange(counts.max())[:, None]
    is_live = numbers < counts
    within = np.minimum(numbers, counts - 1)
    if scan.body.is_reversed:
        within = counts - 1 - within
    # The row, or the sub-sequence, of each sequence at each step. An empty one borrows another's.
    units = (counts.cumsum() - counts + within).clip(0, counts.sum() - 1)
    salt = np.uint32(zlib.crc32(scan.body.name.encode()) | 1)
    keys = ((numbers + 1).astype(np.uint32) * salt * _MIXERS).view(np.int32)
    heads = np.hstack([keys, numbers, np.where(is_live, np.arange(len(counts)), -1)])
    if not scan.body.is_nested:
        rows = [units] * len(inputs) + [np.where(is_live, units, -1)] * len(inputs)
        return StepTables(list(np.hstack([heads, *rows]).astype(np.int32)), [])
    tables = []
    lengths = []
    for head, own, own_live in zip(heads, units, is_live, strict=True):
        found = [_subsequence_rows(sublengths_of(each), own, own_live) for each in inputs]
        step_lengths, sources, targets = zip(*found, strict=True)
        tables.append(np.concatenate([head, *sources, *targets]).astype(np.int32))
        lengths.append(list(step_lengths))
    return StepTables(tables, lengths)


def _subsequence_rows(sublengths: Array, chosen: Array, is_live: Array) -> tuple[Array, ...]:
    """The lengths of the chosen sub-sequences, their rows, and those of the live ones."""
    lengths = sublengths[chosen]
    sequences, steps = places(np, lengths)
    rows = (sublengths.cumsum() - sublengths)[chosen][sequences] + steps
    return lengths, rows, np.where(is_live[sequences], rows, -1)
