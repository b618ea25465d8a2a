"""The Encoder contract: from the cells of some columns to the values of a data layer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import numpy.typing as npt

from oarlock.data.dataset import Column, Stored
from oarlock.data.table import Chunk, Floats
from oarlock.proto import ColumnConfig, DataConfig
from oarlock.spec import Spec


class EntryError(Exception):
    """A mistake in one entry of data.columns. The caller adds the file and the line of `field`."""

    def __init__(self, message: str, field: str) -> None:
        super().__init__(message)
        self.field = field


class Role(NamedTuple):
    """What the model wants of a data layer."""

    is_target: bool = False  # only costs read it
    as_ids: bool = False
    as_given: bool = False  # numbers, such as weights, that must not be scaled
    is_per_step: bool = False  # as a sequence, it has a label for each step of the input
    is_sequence: bool = False
    shape: tuple[int, ...] = ()


class Meaning(NamedTuple):
    """What a target's values stand for, to say a prediction in the user's own terms."""

    columns: Sequence[str] = ()
    classes: Sequence[str] = ()  # by id
    means: Sequence[float] = ()
    spreads: Sequence[float] = ()
    separator: str = " "


class Encoder(ABC):
    """It is fitted by `observe` and `finish`, and keeps all that it learns in its entry."""

    fields: ClassVar[tuple[str, ...]] = ()  # what it reads of its entry
    takes_several: ClassVar[bool] = False  # columns
    reads_neighbours: ClassVar[bool] = False  # it must see every row of the file, in order

    def __init__(self, entry: ColumnConfig, role: Role, data: DataConfig) -> None:
        self.entry, self.role, self.data = entry, role, data

    @property
    def columns(self) -> Sequence[str]:
        return self.entry.column

    @property
    def is_fitted(self) -> bool:
        return bool(self.entry.fitted)

    @abstractmethod
    def observe(self, chunk: Chunk) -> None: ...

    @abstractmethod
    def finish(self) -> None: ...

    @abstractmethod
    def spec(self) -> Spec: ...

    @abstractmethod
    def encode(self, chunk: Chunk) -> Stored: ...

    def blanks(self, chunk: Chunk) -> npt.NDArray[np.bool_]:
        """The rows that have no target."""
        return chunk.blanks(self.columns[0])

    def strata(self, chunk: Chunk) -> tuple[npt.NDArray[Any], bool] | None:
        """What to stratify a split by, and whether that is a class."""
        return None

    def aside(self, chunk: Chunk) -> Column | None:
        """Marks, by values above 0, the labels that training never saw."""
        return None

    def meaning(self) -> Meaning:
        return Meaning(self.columns)


class Moments:
    """The mean and the standard deviation of each column, of the values that are not missing."""

    def __init__(self) -> None:
        self.rows = 0
        self._count: Any = 0
        self._mean: Any = 0.0
        self._squares: Any = 0.0
        self.lowest: Any = np.inf
        self.highest: Any = -np.inf

    def add(self, values: Floats) -> None:
        known = ~np.isnan(values)
        count = known.sum(0)
        mean = np.where(known, values, 0).sum(0) / np.maximum(count, 1)
        gap, weight = mean - self._mean, count / np.maximum(self._count + count, 1)
        self._squares += (
            np.square(np.where(known, values - mean, 0)).sum(0) + gap**2 * self._count * weight
        )
        self._mean, self._count, self.rows = (
            self._mean + gap * weight,
            self._count + count,
            self.rows + len(values),
        )
        self.lowest = np.minimum(
            self.lowest, np.where(known, values, np.inf).min(0, initial=np.inf)
        )
        self.highest = np.maximum(
            self.highest, np.where(known, values, -np.inf).max(0, initial=-np.inf)
        )

    def write(self, entry: ColumnConfig) -> None:
        spreads = np.sqrt(self._squares / np.maximum(self._count, 1))
        for mean, spread, count, varies in zip(
            self._mean, spreads, self._count, self.lowest < self.highest, strict=True
        ):
            fit = entry.fitted.add(mean=mean, spread=spread if varies else 1)
            if count < self.rows:
                fit.has_missing = True


def standardized(values: Floats, entry: ColumnConfig, flags: bool) -> npt.NDArray[np.float32]:
    """What is missing becomes the mean. `flags` adds a column for each that had gaps."""
    scaled = (values - [fit.mean for fit in entry.fitted]) / [fit.spread for fit in entry.fitted]
    gaps = np.isnan(values)
    marked = [flags and fit.has_missing for fit in entry.fitted]
    return np.hstack(
        [np.where(gaps, 0, scaled).clip(-1e30, 1e30), gaps[:, marked]], dtype=np.float32
    )
