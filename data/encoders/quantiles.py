"""Each number's place among the quantiles of its column."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence

import numpy as np
import numpy.typing as npt

from oarlock.data.cells import Floats
from oarlock.data.dataset import Stored
from oarlock.data.encoders.base import EntryError, Role, entry_above
from oarlock.data.encoders.numbers import Number
from oarlock.data.spelling import column_key
from oarlock.data.table import Chunk
from oarlock.proto import ColumnConfig, DataConfig
from oarlock.values.spec import Spec

_MOST_BINS = 4096
_MOST_KEPT = 20_000  # rows, to find the quantiles in
_NEARLY_ALL = 0.9
_LEAST_INSIDE, _LEAST_FILLED = 0.25, 0.05  # of the new quantiles, and of the old range
MISSING_PLACE = 0.5


def described_entries(entry: ColumnConfig, data: DataConfig) -> list[ColumnConfig]:
    """The entries whose quantiles this one gives: all the numbers of the nearest layer above."""
    layer = entry_above(entry, "number", data).layer
    return [each for each in data.columns if (each.layer, each.type) == (layer, "number")]


class Quantiles(Number):
    """For each number of the layer above it, a place from 0 at its least to 1 at its most.

    The place climbs by the same amount from each quantile to the next. So it has no tails, and
    tells values apart where they are common.
    """

    fields = ("bins",)
    needs_column = False

    def __init__(self, entry: ColumnConfig, role: Role, data: DataConfig) -> None:
        super().__init__(entry, role, data)
        if not 1 <= entry.bins <= _MOST_BINS:
            raise EntryError(f"it needs bins, from 1 to {_MOST_BINS:,}.", "bins")
        self._described = described_entries(entry, data)
        self.layer_of_numbers = self._described[0].layer
        self._kept: list[Floats] = []
        self._seen = 0
        self._stride = 1

    @property
    def columns(self) -> Sequence[str]:
        return [name for each in self._described for name in each.column]

    def observe(self, chunk: Chunk) -> None:
        values = self.values(chunk)
        self._kept.append(values[-self._seen % self._stride :: self._stride])
        self._seen += len(values)
        if sum(map(len, self._kept)) > _MOST_KEPT:
            self._kept = [np.concatenate(self._kept)[::2]]
            self._stride *= 2

    def finish(self) -> None:
        columns = zip(self.columns, np.concatenate(self._kept).T, self._units or (), strict=True)
        for name, values, unit in columns:
            quantiles = _quantiles(values[~np.isnan(values)], self.entry.bins)
            self.entry.fitted.add(column=name, quantiles=quantiles, unit=unit or None)

    def spec(self) -> Spec:
        fits = self.entry.fitted
        if len(fits) != len(self.columns) or not all(fit.quantiles for fit in fits):
            raise EntryError(
                "its quantiles are not those of the numbers above. Remove `fitted`.", "fitted"
            )
        return Spec((len(fits),))

    @functools.cached_property
    def _knots(self) -> list[tuple[Floats, Floats]]:
        return [_knots_of(fit.quantiles) for fit in self.entry.fitted]

    def encode(self, chunk: Chunk) -> Stored:
        values = self.values(chunk)
        places = np.empty(values.shape, np.float32)
        for position, knots in enumerate(self._knots):
            places[:, position] = np.interp(values[:, position], *knots)
        places[np.isnan(values)] = MISSING_PLACE
        return places

    def features(self) -> Sequence[Hashable]:
        return list(map(column_key, self.columns))

    def inherit(self, earlier: Sequence[ColumnConfig]) -> Sequence[str]:
        """Keeps the earlier quantiles or, for data that goes past them, joins them to its own."""
        known = {column_key(fit.column): fit for entry in earlier for fit in entry.fitted}
        for fit in self.entry.fitted:
            old = known.get(column_key(fit.column))
            if not (old and old.unit == fit.unit and overlap(old.quantiles, fit.quantiles)):
                continue
            is_within = _inside(old.quantiles, fit.quantiles).mean() >= _NEARLY_ALL
            both = np.array([*old.quantiles, *fit.quantiles])
            fit.quantiles[:] = old.quantiles if is_within else _quantiles(both, self.entry.bins)
        return []


def _quantiles(values: Floats, bins: int) -> list[float]:
    found = (
        np.quantile(values, np.linspace(0, 1, bins + 1), method="nearest") if len(values) else [0]
    )
    return list(map(float, np.unique(found)))


def _knots_of(quantiles: Sequence[float]) -> tuple[Floats, Floats]:
    """The quantiles, and the place of each."""
    return np.array(quantiles), np.linspace(0, 1, len(quantiles))


def places_among(values: Floats, quantiles: Sequence[float]) -> Floats:
    return np.asarray(np.interp(values, *_knots_of(quantiles)))


def _inside(old: Sequence[float], new: Sequence[float]) -> npt.NDArray[np.bool_]:
    return (np.array(new) >= old[0]) & (np.array(new) <= old[-1])


def overlap(old: Sequence[float], new: Sequence[float]) -> bool:
    """Whether two columns' quantiles share enough of their ranges to be in the same unit."""
    is_inside = _inside(old, new)
    if is_inside.mean() < _LEAST_INSIDE:
        return False
    is_constant = len(new) == 1 or len(old) == 1
    return is_constant or bool(np.ptp(places_among(np.array(new), old)) >= _LEAST_FILLED)
