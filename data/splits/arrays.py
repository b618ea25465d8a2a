"""The split of samples that are all at hand: arrays, or the pieces of a running text."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import numpy.typing as npt

from oarlock.data.dataset import Dataset
from oarlock.data.splits import by_row, per_row
from oarlock.data.splits.by_group import GroupSplit
from oarlock.data.splits.copies import copies_in_arrays
from oarlock.proto import TrainerConfig


def held_out_samples(
    config: TrainerConfig,
    dataset: Dataset,
    label: npt.NDArray[np.generic] | None,
    inputs: Collection[str],
    ids: Collection[str],
) -> by_row.Flags:
    """Which samples are held out for validation.

    `label` has a value for each sample, to stratify by. Samples that are alike in the columns
    `inputs` stay on one side; `ids` names those of the columns that hold ids.
    """
    data = config.data
    total = len(dataset)
    count = by_row.held_count(data.validation, total)
    if data.split == "time":
        return np.arange(total) >= total - count
    if data.split == "stratified_group" and count:
        held = group_split(config, dataset, label, inputs, ids).choose()
        if held is not None:  # there are copies
            return held
    rng = _rng(config)
    if data.split.startswith("stratified") and label is not None:
        return by_row.Stratified(data.validation, rng).choose(label, label.dtype.kind != "f")
    return np.isin(np.arange(total), rng.permutation(total)[:count])


def group_split(
    config: TrainerConfig,
    dataset: Dataset,
    label: npt.NDArray[np.generic] | None,
    inputs: Collection[str],
    ids: Collection[str],
) -> GroupSplit:
    """A split that keeps copies together. The arguments are those of `held_out_samples`."""
    total = len(dataset)
    columns = {name: column for name, column in dataset.whole().items() if name in inputs}
    copies = copies_in_arrays(columns, [name for name in columns if name in ids], total)
    split = GroupSplit(config.data.validation, _rng(config), copies)
    for block in per_row.blocks(total):
        if label is None:
            split.add_strata(np.zeros(block.stop - block.start), are_classes=False)
        else:
            split.add_strata(label[block], are_classes=label.dtype.kind != "f")
    return split


def _rng(config: TrainerConfig) -> np.random.Generator:
    return np.random.default_rng([config.training.seed, 0])
