"""The regular grid of times that a series is on: its step, and the days and hours that it has."""

from __future__ import annotations

import re
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from oarlock.data.cells import Floats
from oarlock.data.encoders.numbers import DAY
from oarlock.proto.trainer_config_pb2 import ForecastConfig

Positions: TypeAlias = npt.NDArray[np.int64]

HOUR = 3600
WEEK = 7 * DAY
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
SECONDS_IN = {"week": WEEK, "day": DAY, "hour": HOUR, "minute": 60, "second": 1}
MONTHS_IN = {"year": 12, "quarter": 3, "month": 1}
_STEP = re.compile(r"(\d+\.?\d*(?:e-?\d+)?)? ?(?:([a-z]+?)s?)?")
_FIRST_MONDAY = 4 * DAY  # of 1970


class Step(NamedTuple):
    """From one time to the next."""

    unit: str  # "seconds" or "months", for dates; "number"; or "row"
    size: float = 1

    @classmethod
    def parse(cls, text: str) -> Step | None:
        """The step that a text such as `15 minutes` names, if it names one."""
        found = _STEP.fullmatch(text.strip().lower())
        if not found or not any(found.groups()):
            return None
        count, word = float(found[1] or 1), found[2]
        if not 0 < count < 1e15:
            return None
        if word in SECONDS_IN:
            return cls("seconds", count * SECONDS_IN[word])
        if word in MONTHS_IN and count.is_integer():
            return cls("months", count * MONTHS_IN[word])
        return {None: cls("number", count), "row": cls("row") if count == 1 else None}.get(word)

    def __str__(self) -> str:
        if self.unit in ("number", "row"):
            return f"{self.size:.12g}" if self.unit == "number" else "row"
        units = SECONDS_IN if self.unit == "seconds" else MONTHS_IN
        word = next((word for word, size in units.items() if not self.size % size), "second")
        count = self.size / units[word]
        return word if count == 1 else f"{count:g} {word}s"

    @property
    def is_of_dates(self) -> bool:
        return self.unit in ("seconds", "months")

    @property
    def is_within_a_day(self) -> bool:
        return self.unit == "seconds" and self.size < DAY


def weekday_of(seconds: Floats) -> Positions:
    """From 0, for Monday."""
    return ((seconds - _FIRST_MONDAY) % WEEK // DAY).astype(np.int64)


def hour_of(seconds: Floats) -> Positions:
    return (seconds % DAY // HOUR).astype(np.int64)


def month_of(seconds: Any) -> Positions:
    """The months since January 1970."""
    return np.asarray(seconds).astype("M8[s]").astype("M8[M]").astype(np.int64)


def _start_of(months: Any) -> Floats:
    return np.asarray(months).astype("M8[M]").astype("M8[s]").astype(float)


class TimeGrid:
    """Turns the times of a series into whole steps from its first one, and back."""

    def __init__(self, config: ForecastConfig) -> None:
        step = Step.parse(config.step)
        assert step, "the config's checks have passed"
        self.step = step
        self._weekdays = [WEEKDAYS.index(name) for name in config.weekdays or WEEKDAYS]
        self._hours = list(config.hours or range(24))
        self._has_breaks = bool(config.weekdays or config.hours)

    def is_open(self, times: Floats) -> npt.NDArray[np.bool_]:
        """Where the times are on a day and in an hour that have steps."""
        if not self._has_breaks:
            return np.ones(len(times), bool)
        return np.isin(weekday_of(times), self._weekdays) & np.isin(hour_of(times), self._hours)

    def _open_steps(self, first: float) -> tuple[Positions, int]:
        """Which steps of the week from `first` on there are, and how many the week would have."""
        count = round(WEEK / self.step.size)
        return np.flatnonzero(self.is_open(first + self.step.size * np.arange(count))), count

    def positions(self, times: Floats) -> Positions:
        """The nearest step of each of a series' times, which are in order."""
        if self.step.unit == "row":
            return np.arange(len(times))
        counted = month_of(times) if self.step.unit == "months" else times
        steps: Positions = np.rint((counted - counted[0]) / self.step.size).astype(np.int64)
        if not self._has_breaks:
            return steps
        own, count = self._open_steps(times[0])
        return steps // count * len(own) + np.searchsorted(own, steps % count)

    def times(self, known: Floats, count: int) -> Floats:
        """The times of the first `count` steps of a series whose rows are at the times `known`."""
        steps = np.arange(count)
        if self.step.unit == "row":
            usual = np.median(np.diff(known)) if len(known) > 1 else 1
            return np.append(known, known[-1] + usual * np.arange(1, count + 1))[:count]
        if self.step.unit == "months":
            return self._month_times(known, month_of(known[0]) + steps * int(self.step.size))
        if self._has_breaks:
            own, whole = self._open_steps(known[0])
            steps = steps // len(own) * whole + own[steps % len(own)]
        times: Floats = known[0] + self.step.size * steps
        return times

    def _month_times(self, known: Floats, months: Positions) -> Floats:
        """The same day of each month as the latest rows have; in a shorter month, its last."""
        latest = known[-12:]
        days, time_of_day = np.divmod(latest - _start_of(month_of(latest)), DAY)
        ends_each_month = (month_of(latest + DAY) > month_of(latest)).all()
        day = 31 if ends_each_month else max(days[-2:]) if days[-1] >= 27 else days[-1]
        last_days = _start_of(months + 1) - DAY
        times: Floats = np.minimum(_start_of(months) + day * DAY, last_days) + time_of_day[-1]
        return times
