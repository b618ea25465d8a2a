"""The folds of a cross-validation, which keep together what the validation split does."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from oarlock.data.cells import Floats
from oarlock.data.splits import by_row
from oarlock.errors import DataError


class Folds(NamedTuple):
    """The fold of each row."""

    numbers: npt.NDArray[Any]  # from 0; -1 for rows that are only ever trained on
    are_in_time_order: bool  # then a fold is scored after training on the earlier ones alone

    def parts(self, fold: int) -> npt.NDArray[np.int8]:
        """Each row's part in the split of one fold."""
        parts = np.full(len(self.numbers), by_row.TRAINING, np.int8)
        parts[self.numbers == fold] = by_row.VALIDATION
        if self.are_in_time_order:
            parts[self.numbers > fold] = by_row.UNUSED
        return parts


def _require_enough(found: int, needed: int, what: str) -> None:
    if found < needed:
        raise DataError(
            f"these folds need {needed} {what}, and the data has {found}. Lower --folds."
        )


def by_time(times: Floats, count: int) -> Folds:
    """One more stretch of time than folds. The first is only trained on, as are rows with none."""
    moments = np.unique(times[~np.isnan(times)])
    _require_enough(len(moments), count + 1, "different times")
    starts = np.nanquantile(times, np.arange(1, count + 1) / (count + 1), method="higher")
    if len(np.unique([moments[0], *starts])) <= count:  # some times have very many rows
        starts = moments[np.arange(1, count + 1) * len(moments) // (count + 1)]
    numbers = np.searchsorted(starts, np.nan_to_num(times, nan=-np.inf), "right") - 1
    return Folds(numbers, are_in_time_order=True)


def by_group(
    grouping: npt.NDArray[Any], strata: npt.NDArray[Any], count: int, rng: np.random.Generator
) -> Folds:
    """Deals the groups out in the order of their strata. A row's group is its first row."""
    firsts = rng.permutation(np.flatnonzero(grouping == np.arange(len(grouping))))
    _require_enough(len(firsts), count, "groups of rows")
    firsts = firsts[np.lexsort((np.bincount(grouping)[firsts], strata[firsts]))]
    rounds = np.tile(np.arange(count), (-(-len(firsts) // count), 1))
    numbers = np.zeros(len(grouping), np.int32)
    numbers[firsts] = rng.permuted(rounds, axis=1).ravel()[: len(firsts)]
    return Folds(numbers[grouping], are_in_time_order=False)
