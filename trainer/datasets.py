"""The data of a run or a test: read, checked against the model, and split."""

from __future__ import annotations

import copy
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from oarlock.data.array_files import read_dataset
from oarlock.data.dataset import Dataset
from oarlock.data.forecast import samples as forecast_samples
from oarlock.data.pipeline import Pipeline
from oarlock.data.reading import place_of, read_labelled
from oarlock.data.running_text import read_running_text
from oarlock.data.sources import STANDARD_INPUT
from oarlock.data.splits import by_row
from oarlock.data.splits.arrays import group_split, held_out_samples
from oarlock.data.splits.folds import Folds, by_time
from oarlock.data.table import Table, TableSource
from oarlock.errors import DataError
from oarlock.graph.lowering import lower
from oarlock.kernels.types import Array
from oarlock.model.data_checks import require_fed, require_matching_lengths
from oarlock.model.preprocessing import existing, open_pipeline
from oarlock.model.resolved import ResolvedConfig, prepare
from oarlock.proto.config import Config
from oarlock.runtime.batch_rows import arrange
from oarlock.values.feed import checked, holds_pixels
from oarlock.values.ragged import rows_of
from oarlock.values.spec import Spec


class Tables(NamedTuple):
    """The data of a run, each a path or a table in memory. None is the file in the config."""

    train: TableSource | None = None
    test: TableSource | None = None

    def name_in(self, config: Config) -> None:
        """Puts the paths in the config, and takes out those that a table in memory replaces."""
        for key, source in self._asdict().items():
            if isinstance(source, Table):
                _require_columns(config, source)
                config.message.data.ClearField(key)
            elif source is not None:
                setattr(config.message.data, key, str(Path(source).absolute()))

    @property
    def train_in_memory(self) -> Table | None:
        return self.train if isinstance(self.train, Table) else None


FROM_CONFIG = Tables()


class RunData(NamedTuple):
    """The samples of a run, encoded for the model's data layers."""

    train: Dataset
    validation: Dataset | None
    test: Dataset | None

    def counts(self) -> dict[str, int]:
        parts = zip(("training", "validation", "test"), self, strict=True)
        return {name: len(part) for name, part in parts if part is not None}


def read_run_data(
    resolved: ResolvedConfig, tables: Tables = FROM_CONFIG, with_test: bool = True
) -> tuple[ResolvedConfig, RunData]:
    """The config with what the training data settles, and the data.

    The test data is read too, so that a fault in it is found before training and not after.
    """
    source = _source(resolved, tables, "train")
    if resolved.config.data.HasField("forecast"):
        data = RunData(*forecast_samples.for_training(_checked_pipeline(resolved), source), None)
    else:
        whole, parts = _read(resolved, source, is_training_file=True)
        if parts is None:
            resolved = _with_pixels_settled(resolved, whole)
            parts = held_out_samples(resolved.config, whole, *_split_keys(resolved, whole))
        data = _split(resolved, whole, parts, str(source))
    if with_test and (tables.test is not None or resolved.config.data.test):
        data = data._replace(test=read_for(resolved, _source(resolved, tables, "test")))
    return resolved, data


def read_folds(resolved: ResolvedConfig, data: RunData, tables: Tables) -> Folds | None:
    """The fold of each row, for training.folds. A forecast's samples know their own."""
    config = resolved.config
    count = config.training.folds
    if not count or config.data.HasField("forecast"):
        return None
    if config.data.columns:
        source = _source(resolved, tables, "train")
        return open_pipeline(resolved.as_config).holdout(source).folds(count)
    whole = Dataset(data.train.columns)
    if config.data.split == "time":
        return by_time(np.arange(len(whole), dtype=float), count)
    return group_split(config, whole, *_split_keys(resolved, whole)).folds(count)


def read_configured(resolved: ResolvedConfig, key: str) -> Dataset:
    """All the samples of data.train or data.test."""
    return _read(resolved, existing(resolved.as_config, key), is_training_file=key == "train")[0]


def read_for(
    resolved: ResolvedConfig, source: TableSource, overrides: Mapping[str, Any] | None = None
) -> Dataset:
    """All the samples of some data to score. `overrides` are options for reading its file."""
    return _read(resolved, source, False, **(overrides or {}))[0]


def count_samples(resolved: ResolvedConfig) -> tuple[ResolvedConfig, dict[str, int]]:
    """The config as its data settles it, and the size of each part of the data that it names."""
    if resolved.config.data.train:
        resolved, data = read_run_data(resolved)
        return resolved, data.counts()
    if resolved.config.data.test:
        return resolved, {"test": len(read_configured(resolved, "test"))}
    return resolved, {}


def split_arrays(resolved: ResolvedConfig, whole: Dataset) -> RunData:
    """Samples in memory, parted into training and validation data as the config says."""
    parts = held_out_samples(resolved.config, whole, *_split_keys(resolved, whole))
    return _split(resolved, whole, parts, resolved.config.data.train)


def _source(resolved: ResolvedConfig, tables: Tables, key: str) -> TableSource:
    """The table in memory for "train" or "test", or else the file that the config names."""
    given = getattr(tables, key)
    return given if isinstance(given, Table) else existing(resolved.as_config, key)


def _require_columns(config: Config, table: Table) -> None:
    if not (config.message.data.columns or config.message.data.HasField("text")):
        problem = f"{table} is a table, and nothing says what its columns feed. Add data.columns."
        raise config.source.error(("data",), problem)


def _layers_to_read(resolved: ResolvedConfig) -> dict[str, Spec]:
    """The data layers that the objective needs or, for a model without one, all of them."""
    return resolved.graph.data_for(resolved.graph.objective) or resolved.graph.data


def _read(
    resolved: ResolvedConfig, source: TableSource, is_training_file: bool, **overrides: Any
) -> tuple[Dataset, Array | None]:
    """The checked samples and, if they are from columns, each one's part in the split."""
    layers = _layers_to_read(resolved)
    settings = resolved.config.data
    if isinstance(source, Table):
        _require_columns(resolved.as_config, source)
    elif resolved.ranks.count > 1 and (source == STANDARD_INPUT or source.is_fifo()):
        raise DataError(f"{source} is a pipe, which only one rank could read. Save it to a file.")
    if settings.HasField("text"):
        require_fed(resolved, layers)
    parts = None
    if settings.HasField("forecast"):
        pipeline = _checked_pipeline(resolved)
        return forecast_samples.for_scoring(pipeline, source, is_training_file, overrides), None
    if settings.columns:
        dataset, parts = _read_columns(resolved, source, is_training_file, overrides)
    elif settings.HasField("text"):
        encoding = overrides.get("encoding", settings.encoding if is_training_file else "")
        dataset = read_running_text(source, settings, encoding)
    else:
        assert isinstance(source, Path)
        dataset = read_dataset(source, layers)
    try:
        _require_fit_for_graph(resolved, dataset)
    except DataError as error:
        raise DataError(f"{source}: {error}") from None
    return dataset, parts


def _checked_pipeline(resolved: ResolvedConfig) -> Pipeline:
    """The pipeline of the layers to read, which must all be fed and fitted."""
    layers = _layers_to_read(resolved)
    require_fed(resolved, layers)
    pipeline = open_pipeline(resolved.as_config, layers)
    if unfitted := [each.entry.layer for each in pipeline.encoders if not each.is_fitted]:
        problem = f"nothing is known yet of the values of {unfitted[0]!r}. Train it first."
        raise resolved.source.error(("data", "columns"), problem)
    return pipeline


def _read_columns(
    resolved: ResolvedConfig,
    source: TableSource,
    is_training_file: bool,
    overrides: Mapping[str, Any],
) -> tuple[Dataset, Array]:
    layers = _layers_to_read(resolved)
    pipeline = _checked_pipeline(resolved)
    dataset, parts = read_labelled(pipeline, source, is_training_file, resolved.ranks, **overrides)
    options = pipeline.read_options(is_training_file, **overrides)
    place = functools.partial(place_of, pipeline, source, options)
    require_matching_lengths(resolved.graph, dataset, layers, place)
    return dataset, parts


def _require_fit_for_graph(resolved: ResolvedConfig, dataset: Dataset) -> None:
    """Checks the samples' shapes, ids and lengths against the layers that read them."""
    layers = _layers_to_read(resolved)
    has_columns = bool(resolved.config.data.columns)
    rows = {}
    for name, column in dataset.whole(sample=has_columns).items():
        if name in layers:
            array, own, *_ = checked(name, layers[name], column)
            rows[name] = own._replace(ids=array.reshape(-1)) if layers[name].ids else own
    if not has_columns and not any(own.total for own in rows.values()):
        raise DataError("every sequence is empty.")
    operations = lower(resolved.graph, resolved.graph.objective)
    if not any(op.layer.needs_whole_batch for op in operations):  # or only a batch can be checked
        arrange(operations, rows)


def _split_keys(
    resolved: ResolvedConfig, dataset: Dataset
) -> tuple[Array | None, set[str], list[str]]:
    """What arrays are split by: their label, the layers that are inputs, and those of ids."""
    graph = resolved.graph
    inputs: set[str] = set()
    for node in graph.nodes():
        inputs.update(node.inputs[: node.target_position] if node.is_cost else node.inputs)
    ids = [name for name, spec in graph.data.items() if spec.ids]
    return _label(resolved, dataset), inputs, ids


def _label(resolved: ResolvedConfig, dataset: Dataset) -> Array | None:
    """The first target that is one value for each sample."""
    for node in resolved.graph.nodes():
        if node.is_cost and node.inputs[1:]:
            column = dataset.columns.get(node.inputs[node.target_position])
            if isinstance(column, np.ndarray) and column.size == len(dataset):
                return column.ravel()
    return None


def _split(resolved: ResolvedConfig, whole: Dataset, parts: Array, name: str) -> RunData:
    train, validation = (whole.part(parts, code) for code in (by_row.TRAINING, by_row.VALIDATION))
    if resolved.config.data.validation and not (train and validation):
        problem = (
            f"validation would hold out {'none' if train else 'all'} of the {len(whole)} samples."
        )
        raise resolved.source.error(("data", "validation"), f"{problem} Change it, or add data.")
    if not train:
        raise DataError(f"{name}: it has too few rows to train on.")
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
