"""The data of each fold of a cross-validation, and the summary of their scores."""

from __future__ import annotations

import functools
import statistics
from collections.abc import Mapping, Sequence

import numpy as np

from oarlock.data.dataset import Dataset
from oarlock.data.forecast.samples import ForecastSamples
from oarlock.data.splits import by_row
from oarlock.data.splits.folds import Folds
from oarlock.errors import DataError
from oarlock.trainer.datasets import RunData


def fold_data(data: RunData, folds: Folds | None, fold: int, count: int) -> RunData:
    """The rows to train on and those to score, in one fold. A forecast needs no `folds`."""
    if isinstance(data.train, ForecastSamples):
        return RunData(*data.train.fold(fold, count), None)
    assert folds is not None
    usable = data.train.joined(data.validation) if data.validation else data.train
    parts = folds.parts(fold)
    parts[np.isin(np.arange(len(parts)), usable.samples(), invert=True)] = by_row.UNUSED
    parts[_has_unseen_label(usable, len(parts)) & (parts == by_row.TRAINING)] = by_row.UNUSED
    train, held = (usable.part(parts, code) for code in (by_row.TRAINING, by_row.VALIDATION))
    if not (train and held):
        raise DataError(f"the data has too few rows for {count} folds. Lower --folds.")
    return RunData(train, held, None)


def _has_unseen_label(dataset: Dataset, rows: int) -> by_row.Flags:
    """The rows whose class only the validation part has. They are encoded as the first class."""
    marks = (each for each in dataset.metric_inputs.values() if isinstance(each, np.ndarray))
    flags = (each for each in marks if each.dtype == bool)
    return functools.reduce(np.logical_or, flags, np.zeros(rows, bool))


def means_and_spreads(scores: Sequence[Mapping[str, float]]) -> dict[str, tuple[float, float]]:
    """The mean and the standard deviation of each score that all the folds have."""
    keys = [key for key in scores[0] if all(key in each for each in scores)]
    values = {key: [each[key] for each in scores] for key in keys}
    return {key: (statistics.mean(own), statistics.stdev(own)) for key, own in values.items()}
