"""The data that a config names, read, checked and split."""

from __future__ import annotations

import copy
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oarlock.data.dataset import Dataset
from oarlock.data.reading import read_dataset
from oarlock.errors import Error
from oarlock.feed import holds_pixels
from oarlock.files import read_bytes
from oarlock.proto.config import Config
from oarlock.spec import Spec
from oarlock.trainer.job import Job, prepare


class RunData(NamedTuple):
    train: Dataset
    validation: Dataset | None
    test: Dataset | None

    def counts(self) -> dict[str, int]:
        parts = zip(("training", "validation", "test"), self, strict=True)
        return {name: len(part) for name, part in parts if part is not None}


def generator(job: Job, number: int) -> np.random.Generator:
    """Number 0 splits the data, and each pass has its own, so resuming needs no random state."""
    return np.random.default_rng([job.config.training.seed, number])


def read_for(job: Job, path: Path) -> Dataset:
    """Reads what the objective needs or, for a model without one, every data layer."""
    return read_dataset(path, _layers_to_read(job))


def _layers_to_read(job: Job) -> dict[str, Spec]:
    return job.graph.data_for(job.graph.objective) or job.graph.data


def read_configured(job: Job, key: str) -> Dataset:
    """Reads data.train or data.test. If it is missing, the message points at the config."""
    path = Path(getattr(job.config.data, key))
    try:
        read_bytes(path, limit=0)
    except Error as error:
        raise job.source.error(("data", key), str(error)) from None
    return read_for(job, path)


def read_run_data(job: Job) -> tuple[Job, RunData]:
    """Also returns the job with what the training data settles.

    The test data is read too, so that a fault in it is found before training and not after.
    """
    files, train, validation = job.config.data, read_configured(job, "train"), None
    job = _with_pixels_settled(job, train)
    if files.validation:
        count = max(1, round(files.validation * len(train)))
        if count >= len(train):
            problem = f"validation would hold out all {len(train)} samples. Lower it, or add data."
            raise job.source.error(("data", "validation"), problem)
        train, validation = train.split(count, generator(job, 0))
    return job, RunData(train, validation, read_configured(job, "test") if files.test else None)


def _with_pixels_settled(job: Job, train: Dataset) -> Job:
    """Writes down how whole numbers were read, so that the model reads later ones alike."""
    config = copy.deepcopy(job.config)
    for name, spec in _layers_to_read(job).items():
        if not spec.ids and (rows := train.rows(name)).dtype.kind in "iu":
            config.model.layers[job.graph.get_node(name).index].pixels = holds_pixels(spec, rows)
    return prepare(Config(config, job.source))
