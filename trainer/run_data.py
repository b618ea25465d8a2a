"""The data that a config names, read, checked and split."""

from __future__ import annotations

import copy
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oarlock.data import vocabulary
from oarlock.data.dataset import Dataset
from oarlock.data.reading import read_dataset
from oarlock.data.text import read_tokens
from oarlock.errors import DataError, Error
from oarlock.feed import checked, holds_pixels
from oarlock.files import read_bytes
from oarlock.graph.lowering import arrange, lower
from oarlock.proto import TrainerConfig
from oarlock.proto.config import Config
from oarlock.proto.vocabularies import vocabularies
from oarlock.spec import Spec
from oarlock.trainer.job import Job, prepare


class RunData(NamedTuple):
    train: Dataset
    validation: Dataset | None
    test: Dataset | None

    def counts(self) -> dict[str, int]:
        parts = zip(("training", "validation", "test"), self, strict=True)
        return {name: len(part) for name, part in parts if part is not None}


def generator(config: TrainerConfig, number: int) -> np.random.Generator | None:
    """Number 0 splits the data, and each pass has its own, so resuming needs no random state.

    There is none where carried state needs the samples in order.
    """
    training = config.training
    return None if training.prev_batch_state else np.random.default_rng([training.seed, number])


def read_for(job: Job, path: Path) -> Dataset:
    """Reads what the objective needs or, for a model without one, every data layer."""
    graph, layers, settings = job.graph, _layers_to_read(job), job.config.data
    if fed := vocabularies(settings):
        if missing := [name for name in layers if name not in fed]:
            problem = f"nothing in the text feeds the data layer {missing[0]!r}. Give it a column."
            raise job.source.error(("data",), problem)
        labels = [node.inputs[1] for node in graph.nodes() if node.is_cost]
        dataset = vocabulary.encode(read_tokens(path, settings), settings, layers, labels, path)
    else:
        dataset = read_dataset(path, layers)
    try:
        rows = {}
        for name, column in dataset.whole().items():
            array, own = checked(name, layers[name], column)
            rows[name] = own._replace(ids=array.reshape(-1)) if layers[name].ids else own
        if not any(own.total for own in rows.values()):
            raise DataError("every sequence is empty.")
        arrange(lower(graph, graph.objective), rows)
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    return dataset


def fit_vocabularies(config: Config) -> None:
    tokens = read_tokens(_existing(config, "train"), config.message.data)
    vocabulary.fit(config.message.data, _split(config, tokens)[0])
    for index, entry in enumerate(config.message.data.columns):
        if not entry.vocabulary:
            problem = (
                f"no token of {entry.layer!r} occurs {entry.min_count} times. Lower min_count."
            )
            raise config.source.error(("data", "columns", index, "min_count"), problem)


def _existing(config: Config, key: str) -> Path:
    """data.train or data.test. If it is missing, the message points at the config."""
    path = Path(getattr(config.message.data, key))
    try:
        read_bytes(path, limit=0)
    except Error as error:
        raise config.source.error(("data", key), str(error)) from None
    return path


def _split(config: Config, dataset: Dataset) -> tuple[Dataset, Dataset | None]:
    if not (share := config.message.data.validation):
        return dataset, None
    if (count := max(1, round(share * len(dataset)))) >= len(dataset):
        problem = f"validation would hold out all {len(dataset)} samples. Lower it, or add data."
        raise config.source.error(("data", "validation"), problem)
    return dataset.split(count, generator(config.message, 0))


def _layers_to_read(job: Job) -> dict[str, Spec]:
    return job.graph.data_for(job.graph.objective) or job.graph.data


def read_configured(job: Job, key: str) -> Dataset:
    return read_for(job, _existing(Config(job.config, job.source), key))


def read_run_data(job: Job) -> tuple[Job, RunData]:
    """Also returns the job with what the training data settles.

    The test data is read too, so that a fault in it is found before training and not after.
    """
    whole = read_configured(job, "train")
    job = _with_pixels_settled(job, whole)
    train, validation = _split(Config(job.config, job.source), whole)
    test = read_configured(job, "test") if job.config.data.test else None
    return job, RunData(train, validation, test)


def _with_pixels_settled(job: Job, train: Dataset) -> Job:
    """Writes down how whole numbers were read, so that the model reads later ones alike."""
    config = copy.deepcopy(job.config)
    for name, spec in _layers_to_read(job).items():
        if not spec.ids and (rows := train.rows(name)).dtype.kind in "iu":
            config.model.layers[job.graph.get_node(name).index].pixels = holds_pixels(spec, rows)
    return prepare(Config(config, job.source))
