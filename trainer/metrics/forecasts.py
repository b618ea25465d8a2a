"""The scores of a forecast, in its own units and beside those of the seasonal naive forecast."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.data.cells import Floats
from oarlock.data.dataset import Batch
from oarlock.data.forecast.samples import ForecastBatch
from oarlock.layers.base import Call
from oarlock.trainer.metrics.by_cost import Metric, MetricContext

_WORST_SHOWN = 10


class ForecastMetric(Metric):
    """MASE, RMSE and MAE. MASE is the mean of each series' own, as in the M4 competition."""

    def __init__(self, context: MetricContext) -> None:
        super().__init__(context)
        # Sums of: errors over their scale, naive errors over it, and the count of those.
        self._by_series: dict[str, Floats] = {}
        self._by_lead: Any = 0  # the same, and then squared errors and their count

    def names(self) -> list[str]:
        return ["mase", "rmse", "mae"] if self._context.in_full else []

    def add(self, cost: Any, call: Call, batch: Batch) -> None:
        if not (self._context.in_full and isinstance(batch, ForecastBatch)):
            return
        windows = batch.windows
        forecasts = windows.restored(call.kernels.fetch(call.inputs[0]))
        errors = abs(np.stack([forecasts, windows.seasonal_naive()]) - batch.truths)
        is_known = ~np.isnan(batch.truths)
        count = int(is_known.sum())
        self._count("mae", np.nansum(errors[0]), count)
        self._count("mse", np.nansum(np.square(errors[0])), count)
        self._count("naive_mse", np.nansum(np.square(errors[1])), count)
        scaled = errors / windows.panel.scales[windows.owners][..., None]
        sums = np.stack([*np.nan_to_num(scaled), ~np.isnan(scaled[0])])
        squares = np.stack([np.nan_to_num(np.square(errors[0])), is_known])
        self._by_lead = self._by_lead + np.concatenate([sums, squares]).sum((1, 2))
        by_origin = sums.sum(3)
        columns = self._context.target_info.columns
        for owner in np.unique(windows.owners):
            names = windows.panel.series[owner].names
            for name, own in zip(
                columns, by_origin[:, windows.owners == owner].sum(1).T, strict=True
            ):
                self._add_to(
                    ", ".join([*names, name] if len(columns) > 1 or not names else names), own
                )

    def _add_to(self, series: str, sums: Floats) -> None:
        if sums[2]:
            self._by_series[series] = self._by_series.get(series, 0) + sums

    def absorb(self, other: ForecastMetric) -> None:
        super().absorb(other)
        self._by_lead = self._by_lead + other._by_lead
        for series, sums in other._by_series.items():
            self._add_to(series, sums)

    def _mean_of_series(self, which: int) -> float:
        own = [sums[which] / sums[2] for sums in self._by_series.values()]
        return float(np.mean(own)) if own else math.nan

    def _values(self) -> dict[str, float]:
        values = super()._values()
        return values | {"rmse": math.sqrt(values.get("mse", 0)), "mase": self._mean_of_series(0)}

    def details(self) -> dict[str, Any]:
        found: dict[str, Any] = {
            "baseline": "the seasonal naive forecast",
            "baseline_rmse": math.sqrt(self._values().get("naive_mse", 0)),
        }
        if not self._by_series:
            return found
        found["baseline_mase"] = self._mean_of_series(1)
        found["leads"] = {
            str(lead): _scores(sums) | {"rmse": math.sqrt(sums[3] / sums[4])}
            for lead, sums in enumerate(self._by_lead.T, 1)
            if sums[2]
        }
        if len(self._by_series) > 1:
            worst = sorted(self._by_series.items(), key=lambda each: -each[1][0] / each[1][2])
            found["worst_series"] = {name: _scores(sums) for name, sums in worst[:_WORST_SHOWN]}
        return found


def _scores(sums: Floats) -> dict[str, float]:
    return {"mase": float(sums[0] / sums[2]), "baseline_mase": float(sums[1] / sums[2])}
