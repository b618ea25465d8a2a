"""Numbers and dates."""

from __future__ import annotations

import functools
import math
from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt

from oarlock.data.cells.numbers import common_unit
from oarlock.data.dataset import Stored
from oarlock.data.encoders.base import Encoder, EntryError, Meaning, Moments, Role, standardized
from oarlock.data.table import Chunk, Floats
from oarlock.errors import DataError, suggest
from oarlock.proto import ColumnConfig, DataConfig
from oarlock.spec import Spec

DAY = 86_400
YEAR = 365.2425 * DAY
DATE_PARTS = {"trend": 1, "year": 2, "week": 7, "day": 4}  # each with its width
_FILLED = "is missing, which it never was in training. The mean stands in for it."


class Number(Encoder):
    fields: ClassVar[tuple[str, ...]] = ("log", "scale")
    takes_several = True

    @functools.cached_property
    def _moments(self) -> Moments:
        return Moments()

    _units: list[str] | None = None

    def _values(self, chunk: Chunk) -> Floats:
        if self._units is None:
            head = chunk.table.head
            self._units = [fit.unit for fit in self.entry.fitted] or [
                common_unit(head.texts(name)[:100]) for name in self.columns
            ]
        values = np.stack(
            [chunk.numbers(*each) for each in zip(self.columns, self._units, strict=True)], 1
        )
        return np.sign(values) * np.log1p(abs(values)) if self.entry.log else values

    def observe(self, chunk: Chunk) -> None:
        if self.entry.log and self.role.is_target:
            raise EntryError("log is for inputs, and this is a target. Remove it.", "log")
        self._moments.add(self._values(chunk))

    def finish(self) -> None:
        self._moments.write(self.entry)
        for fit, unit in zip(self.entry.fitted, self._units or (), strict=True):
            if unit:
                fit.unit = unit
            if self.role.as_given or not self.entry.scale:
                fit.mean, fit.spread = 0, 1

    def spec(self) -> Spec:
        flags = 0 if self.role.is_target else sum(fit.has_missing for fit in self.entry.fitted)
        return Spec((len(self.entry.fitted) + flags,))

    def encode(self, chunk: Chunk) -> Stored:
        values = self._values(chunk)
        for name, fit, gaps in zip(
            self.columns, self.entry.fitted, np.isnan(values).T, strict=True
        ):
            if not fit.has_missing:
                chunk.note("missing", name, gaps, _FILLED)
        return standardized(values, self.entry, flags=not self.role.is_target)

    def blanks(self, chunk: Chunk) -> npt.NDArray[np.bool_]:
        return np.asarray(np.isnan(self._values(chunk)).any(1))

    def strata(self, chunk: Chunk) -> tuple[npt.NDArray[Any], bool]:
        return self._values(chunk)[:, 0], False

    def meaning(self) -> Meaning:
        fits = self.entry.fitted
        return Meaning(
            self.columns, means=[fit.mean for fit in fits], spreads=[fit.spread for fit in fits]
        )


class Date(Encoder):
    fields = ("parts",)

    def __init__(self, entry: ColumnConfig, role: Role, data: DataConfig) -> None:
        super().__init__(entry, role, data)
        self._parts, self._moments = list(entry.parts or DATE_PARTS), Moments()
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
        self._moments.write(self.entry)
        first, last = self._moments.lowest[0], self._moments.highest[0]
        if first < last:  # the trend runs from -1 to 1
            self.entry.fitted[0].mean, self.entry.fitted[0].spread = (
                (first + last) / 2,
                (last - first) / 2,
            )

    def spec(self) -> Spec:
        return Spec(
            (sum(map(DATE_PARTS.__getitem__, self._parts)) + self.entry.fitted[0].has_missing,)
        )

    def encode(self, chunk: Chunk) -> Stored:
        seconds, fit = chunk.dates(self.columns[0])[:, None], self.entry.fitted[0]
        if not fit.has_missing:
            chunk.note("missing", self.columns[0], np.isnan(seconds[:, 0]), _FILLED)

        def wave(*periods: float) -> Floats:
            angles = 2 * math.pi * seconds / periods
            return np.hstack([np.sin(angles), np.cos(angles)])

        parts = {
            "trend": ((seconds - fit.mean) / fit.spread).clip(-1, 1),  # a network cannot extend it
            "year": wave(YEAR),
            "week": np.floor(seconds / DAY) % 7 == np.arange(7),
            "day": wave(DAY, DAY / 2),
        }
        chosen = [parts[part] for part in self._parts] + [np.isnan(seconds)] * fit.has_missing
        return np.nan_to_num(np.hstack(chosen, dtype=np.float32))


def times(chunk: Chunk, name: str) -> Floats:
    """A column that puts rows in order: dates, or else numbers."""
    try:
        return chunk.dates(name, in_utc=True)  # a local hour comes twice when the clocks go back
    except DataError as error:
        try:
            return chunk.numbers(name)
        except DataError:
            raise error from None
