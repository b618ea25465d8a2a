"""The windows before some origins, scaled, as the data layers take them.

An origin is the first step that a forecast is for. Arrays are [origins, targets, steps].
"""

from __future__ import annotations

import functools

import numpy as np

from oarlock.data.cells import Floats
from oarlock.data.dataset import Indexes
from oarlock.data.forecast.layout import AHEAD, HISTORY, PAST
from oarlock.data.forecast.panel import Panel

LEAST_SPREAD = 1e-6  # of the size of a window's mean
TINY = 1e-12
MOST_LEVEL = 4.0


class Windows:
    """What is known at each of some origins."""

    def __init__(self, panel: Panel, origins: Indexes) -> None:
        self.panel = panel
        self.layout = panel.layout
        self.origins = origins
        self.owners = panel.owners[origins]
        self.leads = origins[:, None] + np.arange(self.layout.horizon)
        starts = panel.starts[self.owners][:, None]
        steps = origins[:, None] + np.arange(-self.layout.window, 0)
        self._steps = np.maximum(steps, starts)
        values = panel.filled[self._steps].transpose(0, 2, 1)
        self._is_real = (steps >= starts)[:, None] & ~np.isnan(values)
        count = np.maximum(self._is_real.sum(2, keepdims=True), 1)
        self.means = np.where(self._is_real, values, 0).sum(2, keepdims=True) / count
        self._centred = np.where(self._is_real, values - self.means, 0)
        spreads = np.sqrt(np.square(self._centred).sum(2, keepdims=True) / count)
        self.spreads = spreads + LEAST_SPREAD * abs(self.means) + TINY

    def _levels(self) -> Floats:
        """Where each window lies among all the data, and against its own spread: [origins, 3M]."""
        if not self.layout.config.level:
            return np.zeros((len(self.origins), 0))
        fits = self.layout.target.entry.fitted
        mean, spread = (np.array([getattr(fit, key) for fit in fits]) for key in ("mean", "spread"))
        means, spreads = self.means[..., 0], self.spreads[..., 0]
        levels = (
            (means - mean) / spread,
            np.log(spreads / spread) / 2,
            np.arcsinh(means / spreads) / 2,
        )
        return np.hstack(levels).clip(-MOST_LEVEL, MOST_LEVEL)

    @functools.cached_property
    def inputs(self) -> dict[str, Floats]:
        panel = self.panel
        layout = self.layout
        count = len(self.origins)
        scaled = (self._centred / self.spreads).astype(np.float32)
        levels = self._levels()
        first = self._steps[:, 0]
        lengths = np.maximum(self.origins - first, 1)[:, None]
        usual = (panel.known_before[self.origins] - panel.known_before[first]) / lengths
        by_lead = [
            np.linspace(0, 1, layout.horizon)[None, :, None],
            scaled[:, :, layout.seasonal_steps].transpose(0, 2, 1),
            levels[:, None],
            panel.calendar[self.leads],
            panel.known[self.leads],
            panel.known[self._steps[:, layout.seasonal_steps]],
            usual[:, None],
        ]
        whole = [np.broadcast_to(each, (count, layout.horizon, each.shape[2])) for each in by_lead]
        ahead = np.concatenate(whole, 2, dtype=np.float32).transpose(0, 2, 1)[:, :, None]
        return {
            HISTORY: np.hstack([scaled.reshape(count, -1), levels], dtype=np.float32),
            AHEAD: np.ascontiguousarray(ahead),
            PAST: panel.past[self._steps[:, -layout.past_window :]].reshape(count, -1),
        }

    def restored(self, output: Floats) -> Floats:
        """A network's output in the targets' own units, and no lower than a series can be."""
        values = output.reshape(len(output), self.layout.targets, -1) * self.spreads + self.means
        restored: Floats = np.maximum(values, self.panel.floors[self.owners][..., None])
        return restored

    def seasonal_naive(self) -> Floats:
        """The forecast that repeats the last season."""
        forecast: Floats = self._centred[:, :, self.layout.seasonal_steps] + self.means
        return forecast

    def error_units(self) -> Floats:
        """How large errors are to be expected, by the window and by its series: [origins, M, 1]."""
        season = self.layout.season
        are_real = self._is_real[..., season:] & self._is_real[..., :-season]
        errors = abs(self._centred[..., season:] - self._centred[..., :-season]) * are_real
        count = are_real.sum(2, keepdims=True)
        scales = self.panel.scales[self.owners][..., None]
        scales = np.where(np.isnan(scales), self.spreads, scales)
        own = np.where(count > 0, errors.sum(2, keepdims=True) / np.maximum(count, 1), scales)
        units: Floats = (own + scales) / 2
        return units
