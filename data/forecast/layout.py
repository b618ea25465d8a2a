"""What each data layer of a forecaster is fed, value by value.

history: each target's window, scaled by its own mean and spread; then any levels
ahead:   [channels, 1, horizon], with the channels that `ForecastLayout.channels` lists
past:    the latest steps of the columns that are not known ahead, oldest first
weights: what each error counts for; 0 where the truth is not known
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from oarlock.data.dataset import Indexes
from oarlock.data.encoders.base import Encoder
from oarlock.data.encoders.numbers import DATE_PARTS, Number
from oarlock.data.forecast.clock import TimeGrid
from oarlock.data.pipeline import Pipeline
from oarlock.values.spec import Spec

HISTORY, AHEAD, PAST, WEIGHTS = LAYERS = "history", "ahead", "past", "weights"
LEVELS = 3  # for each target: its window's mean, its spread, and the one over the other
_CALENDAR = "(calendar)"


class ForecastLayout:
    """The sizes of a forecast, and the encoders of its columns."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.data = pipeline.data
        config = self.config = pipeline.data.forecast
        self.clock = TimeGrid(config)
        self.horizon: int = config.horizon
        self.window: int = config.window
        self.season: int = config.season
        self.past_window: int = config.past_window or config.window
        (target,) = (each for each in pipeline.encoders if each.entry.layer not in LAYERS)
        assert isinstance(target, Number)
        self.target = target
        self.targets = len(target.columns)

    def encoders(self, layer: str) -> list[Encoder]:
        return [each for each in self.pipeline.encoders if each.entry.layer == layer]

    def row_size(self, layer: str) -> int:
        """The values that one row of the file has for the layer ahead or past."""
        return sum(each.spec().size for each in self.encoders(layer))

    @property
    def seasonal_steps(self) -> Indexes:
        """For each lead, the step of the window that is a whole number of seasons before it."""
        return self.window - self.season + np.arange(self.horizon) % self.season

    def _levels(self) -> list[str]:
        return list(self.target.columns) * LEVELS if self.config.level else []

    def _owners_in_a_row(self, layer: str) -> list[str]:
        return [name for each in self.encoders(layer) for name in each.owners()]

    def channels(self) -> list[str]:
        """The column behind each channel of `ahead`.

        They are: the lead; the seasonal naive forecast; any levels; the calendar; and the known
        columns at that step, a season before it, and as their mean over the window.
        """
        calendar = [_CALENDAR] * sum(DATE_PARTS[part] for part in self.config.calendar)
        return [
            "",
            *self.target.columns,
            *self._levels(),
            *calendar,
            *self._owners_in_a_row(AHEAD) * 3,
        ]

    def owners(self) -> Mapping[str, Sequence[str]]:
        """The column behind each value of each input."""
        time = self.data.time_column
        channels = (time if name == _CALENDAR else name for name in self.channels())
        windows = [name for name in self.target.columns for _ in range(self.window)]
        return {
            HISTORY: windows + self._levels(),
            AHEAD: [name for name in channels for _ in range(self.horizon)],
            PAST: self._owners_in_a_row(PAST) * self.past_window,
        }

    def specs(self) -> dict[str, Spec]:
        """What each data layer gets."""
        owners = self.owners()
        predicted = Spec((self.targets * self.horizon,))
        specs = {
            HISTORY: Spec((len(owners[HISTORY]),)),
            AHEAD: Spec((len(self.channels()), 1, self.horizon)),
            WEIGHTS: predicted,
            self.target.entry.layer: predicted,
        }
        return specs | ({PAST: Spec((len(owners[PAST]),))} if owners[PAST] else {})
