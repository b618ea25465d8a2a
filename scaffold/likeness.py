"""How much alike the rows are that share a value: an intraclass correlation, taken over pairs."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

Pairs = npt.NDArray[np.intp]  # [2, pairs] of rows
_FEWEST_DIFFERENCES = 5  # that chance would give; with fewer, agreement shows nothing


class Trait(NamedTuple):
    """Something that each row of the sample has. It is NaN where a row lacks it."""

    values: npt.NDArray[np.float64]
    are_classes: bool

    @classmethod
    def of_codes(cls, codes: npt.NDArray[Any]) -> Trait:
        return cls(np.where(codes < 0, np.nan, codes), True)

    @classmethod
    def of_numbers(cls, numbers: npt.NDArray[Any]) -> Trait:
        """The numbers' ranks, so that a few extreme ones do not decide."""
        ranks = np.searchsorted(np.sort(numbers), numbers)
        return cls(np.where(np.isnan(numbers), np.nan, ranks), False)


def pairs_within(codes: npt.NDArray[Any]) -> Pairs:
    """Random pairs of rows with the same code. A code of -1 is a gap."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(codes >= 0))
    order = order[np.argsort(codes[order], kind="stable")]
    pairs = np.stack([order[:-1], order[1:]])
    return pairs[:, codes[pairs[0]] == codes[pairs[1]]]


def likeness(pairs: Pairs, trait: Trait) -> float:
    """1 if each pair agrees, and about 0 if no more than any two rows. NaN if too few tell."""
    differences = trait.values[pairs[0]] - trait.values[pairs[1]]
    differences = differences[~np.isnan(differences)]
    known = trait.values[~np.isnan(trait.values)]
    shares = np.unique(known, return_counts=True)[1] / max(len(known), 1)
    unequal = 1 - np.square(shares).sum()
    if len(differences) * min(unequal, 0.5) < _FEWEST_DIFFERENCES:
        return math.nan
    if trait.are_classes:
        return float(1 - np.mean(differences != 0) / unequal)
    return float(1 - np.mean(np.square(differences)) / (2 * known.var()))
