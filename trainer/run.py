"""A whole training run: passes over the data, validation, saving and resuming."""

from __future__ import annotations

import logging
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from oarlock.errors import Error, RunError, listed, suggest
from oarlock.kernels.interface import Array, Kernels
from oarlock.proto import TrainerConfig
from oarlock.trainer.job import Job
from oarlock.trainer.learner import DIVERGENCE_FIX, Learner
from oarlock.trainer.memory import require_memory
from oarlock.trainer.metrics import Scores, as_loss, evaluate
from oarlock.trainer.model_file import ModelFile, read_model
from oarlock.trainer.run_data import RunData, generator, read_run_data
from oarlock.trainer.run_folder import RunFolder

_log = logging.getLogger(__name__)
_OPTIMIZER_PREFIX = "optimizer:"

PassRecord = dict[str, float]  # one line of metrics.jsonl


class Progress(Protocol):
    def start_pass(self, number: int, passes: int, batches: int) -> None: ...

    def batch_done(self, cost: float) -> None: ...

    def end_pass(self, record: PassRecord) -> None: ...


class Outcome(NamedTuple):
    model: Path
    best: PassRecord  # of the pass that the model is from
    test: dict[str, float] | None


class Run:
    """Making a Run checks the folder, and changes nothing."""

    def __init__(self, job: Job, data: RunData, folder: RunFolder, resume: bool) -> None:
        self._checkpoint = folder.latest_checkpoint() if resume else None
        if (
            self._checkpoint
            and job.config.data.split == "stratified"
            and not self._checkpoint.config.message.data.split
        ):
            job.config.data.split = self._checkpoint.config.message.data.split = (
                "random"  # as it was before the field
            )
            job, data = read_run_data(job)
        self._job, self._data, self._folder = job, data, folder
        self._training = job.config.training
        require_memory(job, min(self._training.batch_size, len(data.train)))
        self._fewest = min(job.fewest_rows(train=True), self._training.batch_size)
        self._batches = data.train.batch_count(self._training.batch_size, self._fewest)
        self._running, self._held_out = Scores(job, in_full=False), Scores(job, in_full=True)
        self._best_by = _checked_best_by(job, self._held_out)
        self._fingerprint = data.train.fingerprint()
        self._history: list[PassRecord] = []
        if self._checkpoint is None:
            folder.require_unused(resume)
        else:
            self._require_same_run(self._checkpoint)
            self._history = self._checkpoint.progress["history"]

    @property
    def is_new(self) -> bool:
        return not self._history

    def train(
        self, kernels: Kernels, progress: Progress, initial: Mapping[str, Array] | None
    ) -> Outcome:
        passes = self._training.num_passes
        if not self._is_finished():
            self._folder.start(self._job.config)
        learner = Learner(self._job, kernels, initial, self._batches * passes)
        if learner.schedule.warmup >= self._batches * passes:
            _log.warning(
                "the warm-up takes %d steps, and the whole run has %d.",
                learner.schedule.warmup,
                self._batches * passes,
            )
        if self._checkpoint is not None:
            self._restore(learner, self._checkpoint)
        while not self._is_finished():
            learner.schedule.observe(map(self._loss, self._history))
            self._history.append(self._one_pass(learner, len(self._history) + 1, progress))
            self._save(learner)
            progress.end_pass(self._history[-1])
        if len(self._history) < passes:
            _log.info(
                "Stopped early: %d passes brought no better %s.",
                self._training.patience,
                self._best_by,
            )
        return self._outcome(learner)

    def _is_finished(self) -> bool:
        done, patience = len(self._history), self._training.patience
        if not (done and patience):
            return done >= self._training.num_passes
        first_best = min(self._history, key=self._loss)["pass"]
        return done >= self._training.num_passes or done - first_best >= patience

    def _require_same_run(self, checkpoint: ModelFile) -> None:
        changed = _changed_settings(checkpoint.config.message, self._job.config)
        if checkpoint.progress["data"] != self._fingerprint:
            changed.append("the training data")
        if changed:
            raise Error(
                f"cannot resume {self._folder.path}: it was started with something else for "
                f"{listed(changed)}. Undo that, or start a new run from its weights with "
                "--init-model-path."
            )

    def _state(self, learner: Learner) -> dict[str, Array]:
        remembered = {_OPTIMIZER_PREFIX + k: v for k, v in learner.optimizer.state().items()}
        return learner.engine.store.values | remembered

    def _restore(self, learner: Learner, checkpoint: ModelFile) -> None:
        for name, array in self._state(learner).items():
            array[...] = checkpoint.arrays[name]
        learner.steps = int(self._history[-1]["step"])
        learner.optimizer.updates = checkpoint.progress.get("updates", learner.steps)
        self._folder.save_metrics(self._history)
        done, passes = len(self._history), self._training.num_passes
        if self._is_finished():
            _log.info("%s is already finished, after %d passes.", self._folder.path, done)
        else:
            _log.info("Resuming %s after pass %d of %d.", self._folder.path, done, passes)

    def _one_pass(self, learner: Learner, number: int, progress: Progress) -> PassRecord:
        size, scores = self._training.batch_size, self._running
        scores.reset()
        order = generator(self._job.config, number) if self._training.shuffle else None
        progress.start_pass(number, self._training.num_passes, self._batches)
        rate, started = learner.rate, time.perf_counter()
        learner.engine.reset_state()
        for feed in self._data.train.batches(
            size, order, self._training.batch_by_length, self._fewest
        ):
            cost, plan = learner.step(feed)
            scores.add(plan, feed)
            progress.batch_done(cost)
        learner.flush()
        for name, value in learner.engine.store.values.items():
            if not np.isfinite(value).all():
                raise RunError(
                    f"training diverged by step {learner.steps}: the weights of layer "
                    f"{self._job.graph.parameters[name].layer!r} have a NaN or an infinity. "
                    + DIVERGENCE_FIX
                )
        record = {"pass": number, "step": learner.steps, "learning_rate": rate, **scores.result()}
        if self._data.validation:
            with learner.optimizer.averaged():
                held_out = evaluate(
                    self._job, learner.engine, self._data.validation, self._held_out
                )
            record |= {f"validation_{k}": v for k, v in held_out.items() if k != "samples"}
        return record | {"seconds": round(time.perf_counter() - started, 3)}

    def _loss(self, record: PassRecord) -> float:
        """How bad a pass was: on the validation data or, without any, by its training cost."""
        if not self._data.validation:
            return record["cost"]
        score = record.get(f"validation_{self._best_by}")
        # Which metrics the held-out labels define is the same in every pass.
        return record["validation_cost"] if score is None else as_loss(self._best_by, score)

    def _best(self) -> PassRecord:
        """Without validation, it is the last pass."""
        return (
            min(reversed(self._history), key=self._loss)
            if self._data.validation
            else self._history[-1]
        )

    def _save(self, learner: Learner) -> None:
        # The checkpoint is what says that a pass is done. So the model goes before it, and the
        # metrics, which resuming rewrites, after.
        config = self._job.config
        if self._best() is self._history[-1]:
            with learner.optimizer.averaged():
                self._folder.save_model(config, learner.engine.store.values)
        progress: dict[str, Any] = {
            "history": self._history,
            "data": self._fingerprint,
            "updates": learner.optimizer.updates,
        }
        self._folder.save_checkpoint(len(self._history), config, self._state(learner), progress)
        self._folder.save_metrics(self._history)

    def _outcome(self, learner: Learner) -> Outcome:
        scores = None
        if self._data.test:
            learner.engine.store.assign(read_model(self._folder.model).arrays)
            scores = evaluate(self._job, learner.engine, self._data.test)
        return Outcome(self._folder.model, self._best(), scores)


def _checked_best_by(job: Job, scores: Scores) -> str:
    metric, known = job.config.training.best_by or "cost", scores.names()
    if metric not in known:
        problem = f"this model has no metric {metric!r}. {suggest(metric, known)}"
    elif metric != "cost" and not job.config.data.validation:
        problem = "best_by needs validation data. Add `validation: 0.1` to the data section."
    else:
        return metric
    raise job.source.error(("training", "best_by"), problem)


def _changed_settings(before: TrainerConfig, now: TrainerConfig) -> list[str]:
    """What differs, apart from what may: where the files are, and how long the run is."""
    changed = [] if before.model == now.model else ["the model"]
    for section in ("data", "optimizer", "training"):
        old, new = getattr(before, section), getattr(now, section)
        for key in old.DESCRIPTOR.fields_by_name:
            if key not in (
                "train",
                "test",
                "num_passes",
                "patience",
                "column_names",
                "format",
            ) and getattr(old, key) != getattr(new, key):
                was = getattr(old, key)
                changed.append(
                    f"{section}.{key}" + f" ({was})" * isinstance(was, str | int | float)
                )
    return changed
