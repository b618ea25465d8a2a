"""The Encoder contract: from the cells of some columns to the values of a data layer."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import numpy.typing as npt

from oarlock.data.dataset import Column, Stored
from oarlock.data.spelling import column_key
from oarlock.data.table import Chunk
from oarlock.proto import ColumnConfig, DataConfig
from oarlock.proto.model_config_pb2 import CaffeImageConfig
from oarlock.proto.trainer_config_pb2 import ColumnFit
from oarlock.values.spec import Spec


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
    is_scored: bool = False  # a cost reads it, so its values are never bounded
    is_built_target: bool = False  # of a cost that is built from layers
    is_weight: bool = False  # of each row, in a cost
    is_squared: bool = False  # as a target, its errors are
    is_amount: bool = False  # as a target, it is 0 or more, and must stay so when it is scaled
    is_probability: bool = False  # as a label, it is from 0 to 1
    caffe_images: CaffeImageConfig | None = None  # how its image files are read, if as Caffe does


class TargetInfo(NamedTuple):
    """What a target's values stand for, to say a prediction in the user's own terms."""

    columns: Sequence[str] = ()
    classes: Sequence[str] = ()  # by id
    means: Sequence[float] = ()
    spreads: Sequence[float] = ()
    separator: str = " "
    # If set, the predicted class is the one whose probability times this is the highest.
    decision_weights: Sequence[float] = ()


class Encoder(ABC):
    """Turns the cells of some columns into the values of a data layer.

    `observe` and `finish` fit it, and all that it learns is kept in its entry of data.columns.
    """

    fields: ClassVar[tuple[str, ...]] = ()  # what it reads of its entry
    takes_several: ClassVar[bool] = False  # columns
    needs_column: ClassVar[bool] = True  # or else it describes another entry's
    reads_neighbours: ClassVar[bool] = False  # it must see every row of the file, in order
    # Whether a refit fits it on the validation rows too, which must not flatter their score.
    takes_held_out_rows = False

    def __init__(self, entry: ColumnConfig, role: Role, data: DataConfig) -> None:
        self.entry = entry
        self.role = role
        self.data = data

    @property
    def columns(self) -> Sequence[str]:
        return self.entry.column

    @property
    def is_fitted(self) -> bool:
        return bool(self.entry.fitted)

    @abstractmethod
    def observe(self, chunk: Chunk) -> None:
        """Takes in the next training rows."""

    @abstractmethod
    def finish(self) -> None:
        """Writes what it has learned into its entry."""

    @abstractmethod
    def spec(self) -> Spec:
        """The shape and the kind of its values, once it is fitted."""

    @abstractmethod
    def encode(self, chunk: Chunk) -> Stored:
        """The data layer's values for these rows."""

    def blanks(self, chunk: Chunk) -> npt.NDArray[np.bool_]:
        """The rows that have no target."""
        return chunk.blanks(self.columns[0])

    def strata(self, chunk: Chunk) -> tuple[npt.NDArray[Any], bool] | None:
        """What to stratify a split by, and whether that is a class."""
        return None

    def metric_input(self, chunk: Chunk) -> Column | None:
        """Marks, by values above 0, the labels that training never saw."""
        return None

    def target_info(self) -> TargetInfo:
        return TargetInfo(self.columns)

    def features(self) -> Sequence[Hashable]:
        """A name for each of the layer's values or ids, by which two models' weights pair up."""
        return list(self.target_info().classes)

    def owners(self) -> Sequence[str]:
        """The column behind each of its values; for all but plain numbers, one name for all."""
        spec = self.spec()
        return [", ".join(self.columns)] * (spec.size if spec == Spec((spec.size,)) else 1)

    def inherit(self, earlier: Sequence[ColumnConfig]) -> Sequence[str]:
        """Adds to its own fit what an earlier model's entries of the same type knew.

        It returns what is new in its data, in words.
        """
        return []

    def _same_layer(self, earlier: Sequence[ColumnConfig]) -> ColumnConfig:
        """The earlier entry of its layer, or an empty one."""
        return next((each for each in earlier if each.layer == self.entry.layer), ColumnConfig())

    def _same_columns(
        self, earlier: Sequence[ColumnConfig]
    ) -> Iterator[tuple[str, ColumnFit, ColumnFit]]:
        """Each column that an earlier entry read too: its name, its own fit and the earlier one."""
        known = {
            column_key(name): fit
            for entry in earlier
            if (entry.log, entry.scale) == (self.entry.log, self.entry.scale)
            for name, fit in zip(entry.column, entry.fitted, strict=False)
        }
        for name, fit in zip(self.columns, self.entry.fitted, strict=False):
            if column_key(name) in known:
                yield name, fit, known[column_key(name)]


class Unfitted(Encoder):
    """The base of the encoders that learn nothing from the training rows."""

    @property
    def is_fitted(self) -> bool:
        return True

    def observe(self, chunk: Chunk) -> None:
        """There is nothing to learn."""

    def finish(self) -> None:
        """There is nothing to write."""


def entry_above(entry: ColumnConfig, kind: str, data: DataConfig) -> ColumnConfig:
    """The entry that one with no column describes: the nearest of this type above it."""
    above = itertools.takewhile(lambda other: other.layer != entry.layer, data.columns)
    found = [other for other in above if other.type == kind]
    if not found or entry.column:
        problem = f"{entry.type} has no column, and follows an entry of the type {kind}."
        raise EntryError(problem, "type")
    return found[-1]
