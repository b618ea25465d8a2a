"""The origins that a forecaster is trained, validated and tested on."""

from __future__ import annotations

import functools
import logging
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock.data.cells import Floats
from oarlock.data.dataset import Batch, Dataset, Indexes, Lazy
from oarlock.data.forecast.history import read_history, remember, remembered
from oarlock.data.forecast.layout import WEIGHTS, ForecastLayout
from oarlock.data.forecast.panel import Panel, naive_error
from oarlock.data.forecast.windows import Windows
from oarlock.data.pipeline import Pipeline
from oarlock.data.table import TableSource
from oarlock.errors import DataError

_MOST_VALIDATED, _MOST_TESTED = 6000, 100_000  # origins; of more, an even choice is scored
_FEWEST_HELD = 12  # steps of each series, where it is long enough
_MOST_HELD_SHARE = 0.3
_LEAST_SCALE = 0.02  # of a series' spread, so that one that repeats exactly does not count for all
_log = logging.getLogger(__name__)


class ForecastBatch(Batch):
    """A feed, with what it takes to score its forecasts in their own units."""

    windows: Windows
    truths: Floats  # [origins, targets, horizon], with NaN where there is none to score


class _Layer(Lazy):
    """One data layer of some samples."""

    is_slow = False

    def __init__(self, samples: ForecastSamples, name: str) -> None:
        self._samples = samples
        self._name = name

    def __len__(self) -> int:
        return len(self._samples.origins)

    def take(self, samples: Indexes) -> Any:
        return self._samples.batch(samples)[self._name]

    def fingerprint(self) -> int:
        return self._samples.checksum


class ForecastSamples(Dataset):
    """A sample for each origin. No step of a series from its `stops` on is trained on or scored.

    An error counts in its series' `units`, so that the cost is about the MASE.
    """

    def __init__(self, panel: Panel, origins: Indexes, stops: Indexes, units: Floats) -> None:
        self._units = units
        self.panel = panel
        self.origins = origins
        self._stops = stops
        layout = panel.layout
        self._layers = [name for name in layout.specs() if name in layout.pipeline.roles]
        self._power = 2 if layout.pipeline.roles[layout.target.entry.layer].is_squared else 1
        super().__init__({name: _Layer(self, name) for name in self._layers})

    @functools.cached_property
    def checksum(self) -> int:
        panel = self.panel
        checksum = 0
        for array in (panel.values, panel.times, panel.known, panel.past, self.origins):
            checksum = zlib.crc32(array.tobytes(), checksum)
        return checksum

    def batch(self, samples: Indexes, defer: bool = False) -> ForecastBatch:
        panel = self.panel
        layout = panel.layout
        if not len(samples):  # a rank's share may be empty
            batch = self.batch(np.zeros(1, np.intp))
            return ForecastBatch({name: np.asarray(each)[:0] for name, each in batch.items()})
        windows = Windows(panel, self.origins[samples])
        is_scored = windows.leads < self._stops[windows.owners][:, None]
        truths = np.where(is_scored[..., None], panel.values[windows.leads], np.nan).transpose(
            0, 2, 1
        )
        units = self._units[windows.owners][..., None]
        shares = np.divide(windows.spreads, units, np.ones_like(units), where=units > 0)
        weights = shares**self._power * ~np.isnan(truths) * (2 / self._power / truths[0].size)
        scaled = np.nan_to_num((truths - windows.means) / windows.spreads).clip(-1e15, 1e15)
        feed = windows.inputs | {
            WEIGHTS: weights.reshape(len(samples), -1).astype(np.float32),
            layout.target.entry.layer: scaled.reshape(len(samples), -1).astype(np.float32),
        }
        batch = ForecastBatch({name: feed[name] for name in self._layers})
        batch.windows = windows
        batch.truths = truths
        return batch

    def joined(self, other: Dataset) -> ForecastSamples:
        """The samples of all the steps, which the validation part's are among."""
        return _to_train_on(self.panel, self.panel.ends)

    def fold(self, fold: int, count: int) -> tuple[ForecastSamples, ForecastSamples]:
        """The samples before one of so many rolling origins, and those up to the next."""
        panel = self.panel
        typical = int(np.median(panel.ends - panel.starts))
        held = max(min(_held_steps(panel), typical // (2 * count)), 1)
        return _split(panel, panel.ends - held * (count - 1 - fold), held)


def _origins(panel: Panel, firsts: Indexes, stops: Indexes) -> Indexes:
    """The steps of each series from its first to before its stop that follow a known value."""
    steps = np.arange(1, len(panel.times))
    owners = panel.owners[1:]
    are_within = (steps >= np.maximum(firsts, panel.starts + 1)[owners]) & (steps < stops[owners])
    values_so_far = np.cumsum(panel.has_value)
    last_leads = np.minimum(steps + panel.layout.horizon, stops[owners]).clip(1) - 1
    has_truth = values_so_far[last_leads] > values_so_far[:-1]
    return np.flatnonzero(are_within & panel.has_value[:-1] & has_truth) + 1


def _thinned(origins: Indexes, most: int) -> Indexes:
    """At most so many. They are drawn, since every nth could all be at one point of the season."""
    if len(origins) <= most:
        return origins
    return np.sort(np.random.default_rng(0).choice(origins, most, replace=False))


def _units(panel: Panel, stops: Indexes) -> Floats:
    """For each series and target, the size of the naive forecast's errors before `stops`."""
    parts = (
        panel.values[start : max(stop, start + 1)]
        for start, stop in zip(panel.starts, stops, strict=True)
    )
    return np.array(
        [
            np.fmax(
                naive_error(own, panel.layout.season),
                _LEAST_SCALE * np.ma.masked_invalid(own).std(0).filled(0),
            )
            for own in parts
        ]
    )


def _to_train_on(panel: Panel, stops: Indexes) -> ForecastSamples:
    # A window of a few steps has no spread to speak of, so the first origins are left out.
    firsts = panel.starts + np.minimum(panel.layout.window, stops - panel.starts) // 4
    if most := panel.layout.config.max_origins:
        firsts = np.maximum(firsts, stops - most)
    return ForecastSamples(panel, _origins(panel, firsts, stops), stops, _units(panel, stops))


def _held_steps(panel: Panel) -> int:
    """How many of each series' last steps are held out: enough to score every lead."""
    typical = np.median(panel.ends - panel.starts)
    wanted = max(
        panel.layout.data.validation * typical, min(_FEWEST_HELD, _MOST_HELD_SHARE * typical)
    )
    return max(round(wanted), min(panel.layout.horizon, int(typical // 2)), 1)


def _split(panel: Panel, stops: Indexes, held: int) -> tuple[ForecastSamples, ForecastSamples]:
    """The samples before the last `held` steps of each series, and those of these steps."""
    cuts = np.maximum(stops - held, panel.starts)
    train = _to_train_on(panel, cuts)
    origins = _thinned(_origins(panel, cuts, stops), _MOST_VALIDATED)
    later = ForecastSamples(panel, origins, stops, _units(panel, stops))
    if not (train and later):
        raise DataError(
            f"the series are too short to train on, once their last {held} steps are held out. "
            "Give longer ones, or a shorter horizon."
        )
    return train, later


def for_training(pipeline: Pipeline, source: TableSource) -> tuple[Dataset, Dataset | None]:
    """The training and the validation samples. The config gets the ends of the series."""
    layout = ForecastLayout(pipeline)
    history = read_history(layout, source, {}, is_training_file=True)
    history.series = {key: own for key, own in history.series.items() if len(own.observed().times)}
    panel = Panel(history, layout.horizon)
    panel.warn_of_gaps()
    for series, scales in zip(panel.series, panel.scales, strict=True):
        series.scales = scales
        series.ranges = np.stack([each.reduce(series.values) for each in (np.fmin, np.fmax)])
    remember(history, pipeline.data)
    if (longest := (panel.ends - panel.starts).max()) <= layout.horizon:
        raise DataError(
            f"{source}: its longest series has {longest} steps, too few to learn a forecast of "
            f"{layout.horizon}. Give a shorter horizon."
        )
    if pipeline.data.validation:
        return _split(panel, panel.ends, _held_steps(panel))
    return _to_train_on(panel, panel.ends), None


def _unseen_firsts(panel: Panel) -> Indexes:
    """The first step of each series that training has not seen."""
    is_seen = panel.times <= np.array([each.trained_until for each in panel.series])[panel.owners]
    return panel.offsets + np.bincount(panel.owners, is_seen).astype(np.intp)


def for_scoring(
    pipeline: Pipeline, source: TableSource, is_training_file: bool, overrides: Mapping[str, Any]
) -> Dataset:
    """A backtest: every origin in the file that training has not seen, with all of its leads."""
    layout = ForecastLayout(pipeline)
    history = read_history(layout, source, overrides, is_training_file=is_training_file)
    panel = Panel(history.after(remembered(layout)), layout.horizon)
    panel.warn_of_gaps()
    panel.warn_of_leaps()
    first_rows = panel.first_rows
    is_continued = first_rows > panel.starts
    settled = panel.starts + np.minimum(layout.window, (panel.ends - panel.starts) // 2)
    firsts = np.where(is_continued, first_rows, settled)
    unseen = _unseen_firsts(panel)
    if (unseen < panel.ends).any():
        firsts = np.where(unseen > first_rows, unseen, firsts)
    elif not is_training_file:
        _log.warning("training saw every row of %s, so these scores flatter the model.", source)
    last_whole = np.maximum(panel.ends - layout.horizon, firsts)
    origins = _origins(panel, firsts, panel.ends)
    origins = origins[origins <= last_whole[panel.owners[origins]]]
    if not len(origins):
        raise DataError(
            f"{source}: no row has both a value and an earlier one to forecast it from. Give more "
            "of each series."
        )
    return ForecastSamples(panel, _thinned(origins, _MOST_TESTED), panel.ends, panel.scales)
