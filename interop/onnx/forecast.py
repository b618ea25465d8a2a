"""A forecaster's windows, scaled as in data/forecast/windows.py, from raw inputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import helper

from oarlock.data.encoders.numbers import DATE_PARTS
from oarlock.data.forecast.layout import AHEAD, HISTORY, PAST, ForecastLayout
from oarlock.data.forecast.windows import LEAST_SPREAD, MOST_LEVEL, TINY
from oarlock.interop.onnx import columns
from oarlock.interop.onnx.writer import DOUBLE, FLOAT, Writer
from oarlock.proto import ColumnConfig

TIMES = "times"


class RawWindows:
    """The inputs of an exported forecaster. All are float64, and [batch, steps, columns]."""

    def __init__(self, g: Writer, layout: ForecastLayout, inputs: list[Any]) -> None:
        self._g = g
        self._layout = layout
        self._inputs = inputs
        values = g("Transpose", self._input(HISTORY, layout.window, layout.targets), perm=[0, 2, 1])
        self._is_real = g("Not", g("IsNaN", values))
        count = g("Max", self._sum(g("Cast", self._is_real, to=DOUBLE)), np.float64(1))
        self._means = g("Div", self._sum(g("Where", self._is_real, values, np.float64(0))), count)
        centred = g("Where", self._is_real, g("Sub", values, self._means), np.float64(0))
        spreads = g("Sqrt", g("Div", self._sum(g("Mul", centred, centred)), count))
        least = g(
            "Add", g("Mul", g("Abs", self._means), np.float64(LEAST_SPREAD)), np.float64(TINY)
        )
        self._spreads = g("Add", spreads, least)
        self._scaled = g("Cast", g("Div", centred, self._spreads), to=FLOAT)
        self._is_negative = g(
            "Less", g("Where", self._is_real, values, np.float64(0)), np.float64(0)
        )

    def _input(self, name: str, *shape: int) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, DOUBLE, ["batch", *shape]))
        return name

    def _sum(self, x: str) -> str:
        return self._g("ReduceSum", x, [2])

    def _levels(self) -> list[str]:
        """Each as [N, M, 1]."""
        g = self._g
        if not self._layout.config.level:
            return []
        fits = self._layout.target.entry.fitted
        mean, spread = (
            np.array([[getattr(fit, key)] for fit in fits]) for key in ("mean", "spread")
        )
        ratios = (
            g("Div", g("Sub", self._means, mean), spread),
            g("Div", self._spreads, spread),
            g("Div", self._means, self._spreads),
        )
        first, second, third = (g("Cast", each, to=FLOAT) for each in ratios)
        levels = first, g("Mul", g("Log", second), 0.5), g("Mul", g("Asinh", third), 0.5)
        return [g("Clip", each, -MOST_LEVEL, MOST_LEVEL) for each in levels]

    def _encoded(self, layer: str, steps: int) -> str:
        """The columns of a layer at so many steps: [N, steps, size]."""
        g = self._g
        entries: Sequence[ColumnConfig] = [each.entry for each in self._layout.encoders(layer)]
        width = sum(columns.raw_width(each, False) for each in entries)
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(columns.raw_type(entries)))
        raw = g("Cast", g.rows(self._input(layer, steps, width), [width]), to=kind)
        return g.rows(
            columns.preprocessed(g, raw, entries, False), [steps, self._layout.row_size(layer)]
        )

    def _known(self) -> list[str]:
        """Each as [N, size, H], or [N, size, 1]."""
        g = self._g
        layout = self._layout
        if not layout.encoders(AHEAD):
            return []
        known = g("Transpose", self._encoded(AHEAD, layout.window + layout.horizon), perm=[0, 2, 1])
        before = g("Slice", known, [0], [layout.window], [2])
        is_real = g("ReduceMax", g("Cast", self._is_real, to=FLOAT), axes=[1])
        usual = g("Div", self._sum(g("Mul", before, is_real)), g("Max", self._sum(is_real), 1.0))
        ahead = g("Slice", known, [layout.window], [layout.window + layout.horizon], [2])
        return [ahead, g("Gather", before, layout.seasonal_steps, axis=2), usual]

    def _calendar(self) -> list[str]:
        g = self._g
        layout = self._layout
        if not (parts := layout.config.calendar):
            return []
        seconds = g.rows(self._input(TIMES, layout.horizon), [1])
        entry = ColumnConfig(type="date", parts=parts, fitted=[{}])
        shape = [layout.horizon, sum(DATE_PARTS[part] for part in parts)]
        features = g.rows(columns.preprocessed(g, seconds, [entry], False), shape)
        return [g("Transpose", features, perm=[0, 2, 1])]

    def fed(self, layer: str) -> str:
        """What one of the data layers history, ahead and past gets."""
        g = self._g
        layout = self._layout
        if layer == PAST:
            return g("Flatten", self._encoded(PAST, layout.past_window))
        if layer == HISTORY:
            return g(
                "Concat", *(g("Flatten", each) for each in (self._scaled, *self._levels())), axis=1
            )
        leads = np.linspace(0, 1, layout.horizon, dtype=np.float32)[None, None]
        naive = g("Gather", self._scaled, layout.seasonal_steps, axis=2)
        shape = g("Concat", g("Shape", HISTORY, end=1), [1, layout.horizon], axis=0)
        channels = (leads, naive, *self._levels(), *self._calendar(), *self._known())
        return g(
            "Unsqueeze", g("Concat", *(g("Expand", each, shape) for each in channels), axis=1), [2]
        )

    def restored(self, output: str) -> str:
        """[N, H, M] in the targets' units, and not below 0 after a window that never was."""
        g = self._g
        scaled = g("Cast", g.rows(output, [self._layout.targets, self._layout.horizon]), to=DOUBLE)
        values = g("Add", g("Mul", scaled, self._spreads), self._means)
        was_negative = g("ReduceMax", g("Cast", self._is_negative, to=FLOAT), axes=[2])
        fits = self._layout.target.entry.fitted
        floors = np.array([[0 if fit.never_negative else -np.inf] for fit in fits], float)
        bounded = g("Where", g("Greater", was_negative, 0.0), values, g("Max", values, floors))
        return g("Transpose", bounded, perm=[0, 2, 1])
