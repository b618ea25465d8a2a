"""Where a plan's rows lie within the whole batch, of which other ranks may have the rest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oarlock.graph.operation import Key, Operation
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.layers.base import Division
from oarlock.system.ranks import ALONE, Ranks
from oarlock.values.spec import Rows


class Extent(NamedTuple):
    """The size of a value, or of a part of it."""

    rows: int
    samples: int  # the sequences, or else the rows


def _extent(rows: Rows) -> Extent:
    return Extent(rows.total, rows.total if rows.lengths is None else len(rows.lengths))


class Share:
    """The part of a batch that this rank has. Here that is all of it, as without MPI."""

    ranks = ALONE

    def __init__(self, rows: Mapping[Key, Rows], random_key: Array) -> None:
        self._rows = rows
        self._random_key = random_key

    def meet(self) -> None:
        """Learns the sizes of the other shares of the batch that is about to run."""

    def before(self, key: Key) -> Extent:
        """The size of a value in the shares that come before this one."""
        return Extent(0, 0)

    def whole(self, key: Key) -> Extent:
        """The size of a value in all the shares together."""
        return _extent(self._rows[key])

    def ranks_of(self, key: Key) -> Ranks:
        """The ranks among which a value's rows are divided."""
        return ALONE

    def division(self, key: Key) -> Division | None:
        return None

    def copies(self, key: Key) -> int:
        """How many ranks compute each row of a value."""
        return self.ranks.count // self.ranks_of(key).count

    def random_key(self, key: Key) -> Array:
        return self._random_key

    def total(self, own: float) -> float:
        """The sum of a number over the ranks."""
        return own


class _Part(Share):
    """One rank's run of samples. A value that depends on no data is whole on every rank."""

    def __init__(
        self,
        operations: Sequence[Operation],
        rows: Mapping[Key, Rows],
        ranks: Ranks,
        kernels: Kernels,
        random_key: Array,
    ) -> None:
        super().__init__(rows, random_key)
        self.ranks = ranks
        self._kernels = kernels
        self._places: dict[Key, int] = {}  # of the values that are divided
        for op in operations:
            if op.is_data or any(key in self._places for key in op.inputs):
                for key in op.outputs:
                    self._places[key] = len(self._places)
        self._random_keys = kernels.zeros(3 * len(self._places), np.int32).reshape(-1, 3)
        self._sample_keys = kernels.zeros(3 * len(self._places), np.int32).reshape(-1, 3)
        self._fractions = kernels.zeros(ranks.count * len(self._places)).reshape(-1, ranks.count)

    def meet(self) -> None:
        own = np.array([_extent(self._rows[key]) for key in self._places]).reshape(-1, 2)
        every = self.ranks.stack(own)
        self._before = every[: self.ranks.number].sum(0)
        self._whole = every.sum(0)
        with np.errstate(invalid="ignore"):
            self._kernels.put(self._fractions, (every[..., 0] / self._whole[:, 0]).T)
        for keys, first in zip((self._random_keys, self._sample_keys), self._before.T, strict=True):
            keys[...] = self._random_key
            self._kernels.put(keys[:, 2], first)

    def before(self, key: Key) -> Extent:
        if key not in self._places:
            return super().before(key)
        return Extent(*self._before[self._places[key]].tolist())

    def whole(self, key: Key) -> Extent:
        if key not in self._places:
            return super().whole(key)
        return Extent(*self._whole[self._places[key]].tolist())

    def ranks_of(self, key: Key) -> Ranks:
        return self.ranks if key in self._places else ALONE

    def division(self, key: Key) -> Division | None:
        if (place := self._places.get(key)) is None:
            return None
        return Division(
            self._fractions[place], lambda: self._whole.item(place, 0), self._sample_keys[place]
        )

    def random_key(self, key: Key) -> Array:
        if key not in self._places:
            return self._random_key
        own: Array = self._random_keys[self._places[key]]
        return own

    def total(self, own: float) -> float:
        return float(sum(self.ranks.stack(np.array([own], float))[:, 0].tolist()))


def share_of(
    operations: Sequence[Operation],
    rows: Mapping[Key, Rows],
    ranks: Ranks,
    kernels: Kernels,
    random_key: Array,
) -> Share:
    """The share of a batch that this rank has, given its own rows."""
    if ranks.count == 1:
        return Share(rows, random_key)
    return _Part(operations, rows, ranks, kernels, random_key)
