"""The data that a config names, read, checked and split."""

from __future__ import annotations

import copy
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from oarlock.data.array_files import read_dataset
from oarlock.data.dataset import Dataset, rows_of
from oarlock.data.reading import place_of, read_labelled
from oarlock.data.running_text import read_running_text
from oarlock.data.sources import STANDARD_INPUT
from oarlock.data.splits import by_row, per_row
from oarlock.data.splits.by_group import GroupSplit
from oarlock.data.splits.copies import copies_in_arrays
from oarlock.errors import DataError
from oarlock.graph.lowering import lower
from oarlock.kernels.types import Array
from oarlock.model.data_checks import require_fed, require_matching_lengths
from oarlock.model.preprocessing import existing, open_pipeline
from oarlock.model.resolved import ResolvedConfig, prepare
from oarlock.proto import TrainerConfig
from oarlock.proto.config import Config
from oarlock.runtime.batch_rows import arrange
from oarlock.values.feed import checked, holds_pixels
from oarlock.values.spec import Spec


class RunData(NamedTuple):
    train: Dataset
    validation: Dataset | None
    test: Dataset | None

    def counts(self) -> dict[str, int]:
        parts = zip(("training", "validation", "test"), self, strict=True)
        return {name: len(part) for name, part in parts if part is not None}


def generator(config: TrainerConfig, number: int) -> np.random.Generator | None:
    """Each pass has its own, so resuming needs no random state.

    There is none where carried state needs the samples in order.
    """
    training = config.training
    return None if training.prev_batch_state else np.random.default_rng([training.seed, number])


def _read(
    resolved: ResolvedConfig, path: Path, is_training_file: bool, told: Mapping[str, Any]
) -> tuple[Dataset, Array | None]:
    """What the objective needs or, for a model without one, every data layer; and any split."""
    graph = resolved.graph
    layers = _layers_to_read(resolved)
    settings = resolved.config.data
    parts = None
    if resolved.ranks.count > 1 and (path == STANDARD_INPUT or path.is_fifo()):
        raise DataError(f"{path} is a pipe, which only one rank could read. Save it to a file.")
    if settings.columns or settings.HasField("text"):
        require_fed(resolved, layers)
    if settings.columns:
        pipeline = open_pipeline(resolved.as_config, layers)
        if unfitted := [each.entry.layer for each in pipeline.encoders if not each.is_fitted]:
            problem = f"nothing is known yet of the values of {unfitted[0]!r}. Train it first."
            raise resolved.source.error(("data", "columns"), problem)
        dataset, parts = read_labelled(pipeline, path, is_training_file, resolved.ranks, **told)
        place = functools.partial(
            place_of, pipeline, path, pipeline.read_options(is_training_file, **told)
        )
        require_matching_lengths(graph, dataset, layers, place)
    elif settings.HasField("text"):
        encoding = told.get("encoding", settings.encoding if is_training_file else "")
        dataset = read_running_text(path, settings, encoding)
    else:
        dataset = read_dataset(path, layers)
    try:
        rows = {}
        for name, column in dataset.whole(sample=bool(settings.columns)).items():
            if name in layers:
                array, own, _ = checked(name, layers[name], column)
                rows[name] = own._replace(ids=array.reshape(-1)) if layers[name].ids else own
        if not settings.columns and not any(own.total for own in rows.values()):
            raise DataError("every sequence is empty.")
        arrange(lower(graph, graph.objective), rows)
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    return dataset, parts


def read_for(
    resolved: ResolvedConfig, path: Path, told: Mapping[str, Any] | None = None
) -> Dataset:
    """`told` is what the command line says of the file."""
    return _read(resolved, path, False, told or {})[0]


def _held_out(resolved: ResolvedConfig, dataset: Dataset) -> Array:
    """The samples held out of arrays or a running text. Columns are split as they are read."""
    data = resolved.config.data
    total = len(dataset)
    count = by_row.held_count(data.validation, total)
    if data.split == "time":
        return np.arange(total) >= total - count
    label = _label(resolved, dataset)
    if data.split == "stratified_group" and count:
        held = _held_with_copies(resolved, dataset, label)
        if held is not None:
            return held
    rng = np.random.default_rng([resolved.config.training.seed, 0])
    if data.split.startswith("stratified") and label is not None:
        return by_row.Stratified(data.validation, rng).choose(label, label.dtype.kind != "f")
    return np.isin(np.arange(total), rng.permutation(total)[:count])


def _label(resolved: ResolvedConfig, dataset: Dataset) -> Array | None:
    """The first target that is one value for each sample."""
    for node in resolved.graph.nodes():
        if node.is_cost and node.inputs[1:]:
            column = dataset.columns.get(node.inputs[1])
            if isinstance(column, np.ndarray) and column.size == len(dataset):
                return column.ravel()
    return None


def _held_with_copies(
    resolved: ResolvedConfig, dataset: Dataset, label: Array | None
) -> Array | None:
    """A choice that keeps the copies of a sample on one side. None if there are no copies."""
    read = {
        name
        for node in resolved.graph.nodes()
        for name in (node.inputs[:1] if node.is_cost else node.inputs)
    }
    inputs = {name: column for name, column in dataset.whole().items() if name in read}
    ids = [name for name in inputs if resolved.graph.data[name].ids]
    rng = np.random.default_rng([resolved.config.training.seed, 0])
    split = GroupSplit(
        resolved.config.data.validation, rng, copies_in_arrays(inputs, ids, len(dataset))
    )
    for block in per_row.blocks(len(dataset)):
        if label is None:
            split.add_strata(np.zeros(block.stop - block.start), are_classes=False)
        else:
            split.add_strata(label[block], are_classes=label.dtype.kind != "f")
    return split.choose()


def _layers_to_read(resolved: ResolvedConfig) -> dict[str, Spec]:
    return resolved.graph.data_for(resolved.graph.objective) or resolved.graph.data


def read_configured(resolved: ResolvedConfig, key: str) -> Dataset:
    return _read(resolved, existing(resolved.as_config, key), key == "train", {})[0]


def read_run_data(
    resolved: ResolvedConfig, with_test: bool = True
) -> tuple[ResolvedConfig, RunData]:
    """Also returns the job with what the training data settles.

    The test data is read too, so that a fault in it is found before training and not after.
    """
    whole, parts = _read(resolved, existing(resolved.as_config, "train"), True, {})
    if parts is None:
        resolved = _with_pixels_settled(resolved, whole)
    data = split_arrays(resolved, whole) if parts is None else _split(resolved, whole, parts)
    test = read_configured(resolved, "test") if with_test and resolved.config.data.test else None
    return resolved, data._replace(test=test)


def count_samples(resolved: ResolvedConfig) -> tuple[ResolvedConfig, dict[str, int]]:
    """The config as its data settles it, and the size of each part of the data that it names."""
    if resolved.config.data.train:
        resolved, data = read_run_data(resolved)
        return resolved, data.counts()
    if resolved.config.data.test:
        return resolved, {"test": len(read_configured(resolved, "test"))}
    return resolved, {}


def split_arrays(resolved: ResolvedConfig, whole: Dataset) -> RunData:
    return _split(resolved, whole, _held_out(resolved, whole))


def _split(resolved: ResolvedConfig, whole: Dataset, parts: Array) -> RunData:
    train, validation = (whole.part(parts, code) for code in (by_row.TRAINING, by_row.VALIDATION))
    if resolved.config.data.validation and not (train and validation):
        problem = (
            f"validation would hold out {'none' if train else 'all'} of the {len(whole)} samples."
        )
        raise resolved.source.error(("data", "validation"), f"{problem} Change it, or add data.")
    if not train:
        raise DataError(f"{resolved.config.data.train}: it has too few rows to train on.")
    return RunData(train, validation or None, None)


def _with_pixels_settled(resolved: ResolvedConfig, train: Dataset) -> ResolvedConfig:
    """Writes down how whole numbers were read, so that the model reads later ones alike."""
    config = copy.deepcopy(resolved.config)
    columns = train.whole()
    for name, spec in _layers_to_read(resolved).items():
        if not spec.ids and (rows := rows_of(columns[name])).dtype.kind in "iu":
            config.model.layers[resolved.graph.get_node(name).index].pixels = holds_pixels(
                spec, rows
            )
    return prepare(Config(config, resolved.source))._replace(ranks=resolved.ranks)
