"""Scores a trained model on a table: what `oarlock test` does."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from oarlock.data.table import TableSource
from oarlock.kernels.devices import open_device
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.model.preprocessing import rename_labels
from oarlock.model.resolved import ResolvedConfig
from oarlock.trainer.datasets import read_for
from oarlock.trainer.metrics.scores import Scores, evaluate
from oarlock.trainer.mpi.consistency import require_agreement


class Evaluation(NamedTuple):
    """A model's scores on some data. Of several ranks, only the first has them."""

    scores: dict[str, float]  # the count of samples, the cost and each metric
    details: dict[str, Any]  # the baselines, and the scores of each class


def evaluate_model(
    resolved: ResolvedConfig,
    weights: Mapping[str, Array],
    data: TableSource,
    *,
    label_map: Mapping[str, str] | None = None,
    read_overrides: Mapping[str, Any] | None = None,
    open_kernels: Callable[[], Kernels] = open_device,
) -> Evaluation:
    """The scores of every row of `data`, which is checked before the device is opened."""
    rename_labels(resolved.as_config, label_map or {})
    dataset = read_for(resolved, data, read_overrides)
    scores = Scores(resolved, in_full=True)
    require_agreement(resolved, {"test": dataset})
    engine = resolved.start(open_kernels(), weights)
    result = evaluate(resolved, engine, dataset, scores)
    return Evaluation(result, scores.details() if resolved.ranks.is_first else {})
