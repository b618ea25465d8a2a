"""The data that a config names, read, checked and split."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from oarlock.data.dataset import Dataset
from oarlock.data.reading import read_dataset
from oarlock.trainer.job import Job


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


def read_for(job: Job, path: str | Path) -> Dataset:
    """Reads what the objective needs or, for a model without one, every data layer."""
    return read_dataset(Path(path), job.graph.data_for(job.graph.objective) or job.graph.data)


def read_run_data(job: Job) -> RunData:
    """Reads the test data too, so that a fault in it is found before training and not after."""
    files = job.config.data
    train, validation = read_for(job, files.train), None
    if files.validation:
        count = max(1, round(files.validation * len(train)))
        if count >= len(train):
            problem = f"validation would hold out all {len(train)} samples. Lower it, or add data."
            raise job.source.error(("data", "validation"), problem)
        train, validation = train.split(count, generator(job, 0))
    return RunData(train, validation, read_for(job, files.test) if files.test else None)


def sample_counts(job: Job) -> dict[str, int]:
    if job.config.data.train:
        return read_run_data(job).counts()
    return {"test": len(read_for(job, job.config.data.test))}
