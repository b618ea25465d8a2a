"""Numbers and dates."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt

from oarlock.data.cells import Floats
from oarlock.data.dataset import Stored
from oarlock.data.encoders.base import Encoder, EntryError, Role, TargetInfo
from oarlock.data.encoders.scaling import ColumnScales, Moments, inherit_scale
from oarlock.data.spelling import column_key
from oarlock.data.table import Chunk
from oarlock.errors import DataError, suggest
from oarlock.proto import ColumnConfig, DataConfig
from oarlock.proto.trainer_config_pb2 import ColumnFit
from oarlock.values.spec import Spec

DAY = 86_400
YEAR = 365.2425 * DAY
DATE_PARTS = {"trend": 1, "year": 2, "week": 7, "day": 4}  # each with its width
CALENDAR_PARTS = ("year", "week", "day")
_FILLED = "is missing, which it never was in training. The mean stands in for it."
FAR = "is far outside the training data, so a nearer value stands in for it."
_NO_AMOUNT = (
    "is negative, and the cost poisson is for amounts. Correct it; or use square_error, and take "
    "the exponential off the last layer."
)
TOO_FAR = (
    "is too far from the training data to predict from. Correct it; or if it stands for no value, "
    "list it in data.missing_values."
)


class Number(Encoder):
    """Numbers, standardized, with a flag for each column that had gaps in training."""

    fields: ClassVar[tuple[str, ...]] = ("log", "scale", "soft_clip")
    takes_several = True
    takes_held_out_rows = True

    @functools.cached_property
    def _moments(self) -> Moments:
        return Moments()

    @functools.cached_property
    def _scaling(self) -> ColumnScales:
        return ColumnScales(self.entry)

    _units: list[str] | None = None

    def values(self, chunk: Chunk) -> Floats:
        """The numbers before scaling, as [rows, columns]."""
        if self._units is None:
            head = chunk.table.head
            self._units = [fit.unit for fit in self.entry.fitted] or [
                chunk.table.parser.common_unit(head.texts(name)[:100]) for name in self.columns
            ]
        values = chunk.number_columns(self.columns, self._units)
        return np.sign(values) * np.log1p(abs(values)) if self.entry.log else values

    def observe(self, chunk: Chunk) -> None:
        for key in ("log", "soft_clip"):
            if getattr(self.entry, key) and self.role.is_target:
                raise EntryError(f"{key} is for inputs, and this is a target. Remove it.", key)
        values = self.values(chunk)
        if self.role.is_amount:
            self._refuse(chunk, values < 0, _NO_AMOUNT)
        self._moments.add(values)

    def _is_bounded(self) -> bool:
        return not self.role.is_scored

    def finish(self) -> None:
        self._moments.write(self.entry, with_range=self._is_bounded())
        columns = zip(self.entry.fitted, self._units or (), self._moments.lowest, strict=True)
        for fit, unit, lowest in columns:
            if self.role.is_target and lowest >= 0:
                fit.never_negative = True
            if unit:
                fit.unit = unit
            if self.role.as_given or not self.entry.scale:
                fit.mean = 0
                fit.spread = 1
            elif self.role.is_amount:
                fit.spread = fit.mean or 1
                fit.mean = 0

    def spec(self) -> Spec:
        flags = 0 if self.role.is_target else sum(fit.has_missing for fit in self.entry.fitted)
        return Spec((len(self.entry.fitted) + flags,))

    def encode(self, chunk: Chunk) -> Stored:
        values = self.values(chunk)
        self._warn(chunk, "missing", np.isnan(values) & ~self._scaling.had_gaps, _FILLED)
        self._warn_of_far(chunk, values)
        self._require_limits(chunk, values)
        if chunk.table.options.is_unlabelled and not self.role.is_scored:
            self._require_reach(chunk, values)
        return self._scaling.standardized(values, flags=not self.role.is_target)

    def _warn_of_far(self, chunk: Chunk, values: Floats) -> None:
        self._warn(chunk, "far", self._scaling.is_far(values), FAR)

    def _warn(self, chunk: Chunk, topic: str, cells: npt.NDArray[np.bool_], problem: str) -> None:
        for position in np.flatnonzero(cells.any(0)).tolist():
            chunk.warn(topic, self.columns[position], cells[:, position], problem)

    def _require_reach(self, chunk: Chunk, values: Floats) -> None:
        beyond = self._scaling.is_beyond_reach(values)
        if self.entry.scale and not self.role.as_given:
            self._refuse(chunk, beyond, TOO_FAR)

    def _require_limits(self, chunk: Chunk, values: Floats) -> None:
        if self.role.is_weight:
            wrong = values < 0
            problem = (
                "is negative, and it is the weight of its row. Correct it; or if it stands for no "
                "value, list it in data.missing_values."
            )
        elif self.role.is_probability:
            wrong = (values < 0) | (values > 1)
            problem = "is not from 0 to 1, as its cost needs. Write 1 for yes and 0 for no."
        else:
            return
        self._refuse(chunk, wrong, problem)

    def _refuse(self, chunk: Chunk, wrong: npt.NDArray[np.bool_], problem: str) -> None:
        if wrong.any():
            row, position = np.argwhere(wrong)[0].tolist()
            raise DataError(chunk.about(row, self.columns[position], problem))

    def blanks(self, chunk: Chunk) -> npt.NDArray[np.bool_]:
        return np.asarray(np.isnan(self.values(chunk)).any(1))

    def strata(self, chunk: Chunk) -> tuple[npt.NDArray[Any], bool]:
        return self.values(chunk)[:, 0], False

    def target_info(self) -> TargetInfo:
        fits = self.entry.fitted
        return TargetInfo(
            self.columns, means=[fit.mean for fit in fits], spreads=[fit.spread for fit in fits]
        )

    def features(self) -> Sequence[Hashable]:
        names = list(map(column_key, self.columns))
        fits = zip(names, self.entry.fitted, strict=True)
        flags = [(name, "missing") for name, fit in fits if fit.has_missing]
        return names if self.role.is_target else [*names, *flags]

    def owners(self) -> Sequence[str]:
        fits = zip(self.columns, self.entry.fitted, strict=True)
        return [*self.columns, *(name for name, fit in fits if fit.has_missing)]

    def inherit(self, earlier: Sequence[ColumnConfig]) -> Sequence[str]:
        forecast = self._columns_of("window") & self._columns_of("number")
        return [
            f"the scale of {name!r}"
            for name, fit, old in self._same_columns(earlier)
            if not inherit_scale(fit, old, name in forecast)
        ]

    def _columns_of(self, kind: str) -> set[str]:
        return {name for entry in self.data.columns if entry.type == kind for name in entry.column}


class Date(Encoder):
    """A date, as a trend and as its place in the year, the week and the day."""

    fields = ("parts",)
    takes_held_out_rows = True

    def __init__(self, entry: ColumnConfig, role: Role, data: DataConfig) -> None:
        super().__init__(entry, role, data)
        self._parts = list(entry.parts or DATE_PARTS)
        self._moments = Moments()
        for part in self._parts:
            if part not in DATE_PARTS:
                raise EntryError(
                    f"a date has no part {part!r}. {suggest(part, DATE_PARTS)}", "parts"
                )
        if role.is_target:
            raise EntryError("a date cannot be a target. Give it as a number of days.", "type")

    def observe(self, chunk: Chunk) -> None:
        self._moments.add(chunk.dates(self.columns[0])[:, None])

    def finish(self) -> None:
        self._moments.write(self.entry, with_range=True)
        first = self._moments.lowest[0]
        last = self._moments.highest[0]
        if first < last:  # the trend runs from -1 to 1
            self.entry.fitted[0].mean = (first + last) / 2
            self.entry.fitted[0].spread = (last - first) / 2

    def spec(self) -> Spec:
        return Spec(
            (sum(map(DATE_PARTS.__getitem__, self._parts)) + self.entry.fitted[0].has_missing,)
        )

    def encode(self, chunk: Chunk) -> Stored:
        seconds = chunk.dates(self.columns[0])[:, None]
        fit = self.entry.fitted[0]
        if not fit.has_missing:
            chunk.warn("missing", self.columns[0], np.isnan(seconds[:, 0]), _FILLED)

        trend = ((seconds - fit.mean) / fit.spread).clip(*trend_bounds(fit))
        chosen = [
            trend if part == "trend" else calendar_features(seconds, [part]) for part in self._parts
        ]
        if fit.has_missing:
            chosen.append(np.isnan(seconds))
        return np.nan_to_num(np.hstack(chosen, dtype=np.float32))

    def features(self) -> Sequence[Hashable]:
        name = column_key(self.columns[0])
        parts = [(name, part, place) for part in self._parts for place in range(DATE_PARTS[part])]
        return [*parts, (name, "missing")] if self.entry.fitted[0].has_missing else parts

    def inherit(self, earlier: Sequence[ColumnConfig]) -> Sequence[str]:
        for name, fit, old in self._same_columns(earlier):
            known = copy.copy(old)
            known.lowest, known.highest = (old.mean + old.spread * end for end in trend_bounds(old))
            if not inherit_scale(fit, known):
                return [f"the span of {name!r}"]
        return []


def calendar_features(seconds: Floats, parts: Sequence[str]) -> Floats:
    """Each time's place in the year, the week or the day. `seconds` is [rows, 1]."""

    def wave(*periods: float) -> Floats:
        angles = 2 * math.pi * seconds / periods
        return np.hstack([np.sin(angles), np.cos(angles)])

    def place_in(part: str) -> Any:
        if part == "week":
            return np.floor(seconds / DAY) % 7 == np.arange(7)
        return wave(YEAR) if part == "year" else wave(DAY, DAY / 2)

    return np.hstack([seconds[:, :0], *map(place_in, parts)], dtype=np.float32)


def trend_bounds(fit: ColumnFit) -> tuple[float, float]:
    """The trend at the first and the last date of training. A network cannot extend it."""
    if not fit.HasField("lowest"):
        return -1, 1
    return (fit.lowest - fit.mean) / fit.spread, (fit.highest - fit.mean) / fit.spread


def times(chunk: Chunk, name: str) -> Floats:
    """A column that puts rows in order: dates, or else numbers."""
    try:
        return chunk.dates(name, in_utc=True)  # a local hour comes twice when the clocks go back
    except DataError as error:
        try:
            return chunk.numbers(name)
        except DataError:
            raise error from None
