"""A whole training run in its folder: saving, stopping and resuming."""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from oarlock.errors import DataError, Error
from oarlock.kernels.interface import Array, Kernels
from oarlock.model.model_file import ModelFile, require_storable
from oarlock.model.resolved import ResolvedConfig, prepare
from oarlock.trainer.checkpoint import as_it_was_fitted, marks_of, require_same_run
from oarlock.trainer.datasets import RunData, read_run_data
from oarlock.trainer.loop import PassRecord, TrainLoop
from oarlock.trainer.metrics.scores import evaluate
from oarlock.trainer.run_folder import RunFolder
from oarlock.trainer.signals import Requests, Stopped, stop_requests
from oarlock.trainer.step import TrainStep

_log = logging.getLogger(__name__)


class Watcher(Protocol):
    def start_pass(self, passes: TrainLoop) -> None: ...

    def batch_done(self, passes: TrainLoop, learner: TrainStep) -> None: ...

    def end_pass(self, passes: TrainLoop) -> None: ...


class Outcome(NamedTuple):
    model: Path
    best: PassRecord  # of the pass that the model is from
    test: dict[str, float] | None


class Run:
    """Making a Run checks the folder, and changes nothing."""

    def __init__(self, job: ResolvedConfig, data: RunData, folder: RunFolder, resume: bool) -> None:
        checkpoint = job.ranks.from_first(lambda: folder.latest_checkpoint() if resume else None)
        self._checkpoint = checkpoint
        if checkpoint is None:
            require_storable(job.as_config)
        elif config := as_it_was_fitted(job.as_config, checkpoint):
            job, data = read_run_data(
                prepare(config)._replace(ranks=job.ranks), data.test is not None
            )
        self._job, self._folder, self._training = job, folder, job.config.training
        self.passes, self._marks = TrainLoop(job, data), marks_of(data)
        self._saved_at = time.monotonic()
        if checkpoint is None:
            folder.require_unused(resume)
        else:
            require_same_run(checkpoint, job.config, self._marks, folder.path)
            with self._trusting_checkpoint():
                self.passes.restore(checkpoint.progress)

    @contextlib.contextmanager
    def _trusting_checkpoint(self) -> Iterator[None]:
        try:
            yield
        except (KeyError, TypeError, ValueError, AttributeError):
            raise DataError(
                f"{self._folder.path}: its last checkpoint does not fit its own config. Remove "
                "that file from checkpoints/, and resume."
            ) from None

    @property
    def is_new(self) -> bool:
        return self._checkpoint is None

    def train(
        self, kernels: Kernels, watchers: Sequence[Watcher], initial: Mapping[str, Array] | None
    ) -> Outcome:
        passes = self.passes
        if not passes.is_finished():
            self._folder.start(self._job.config)
        learner = TrainStep(self._job, kernels, initial, passes.total_steps)
        if learner.schedule.warmup >= passes.total_steps:
            _log.warning(
                "the warm-up takes %d steps, and the whole run has %d.",
                *(learner.schedule.warmup, passes.total_steps),
            )
        if self._checkpoint is not None:
            self._restore(learner, self._checkpoint)
        with stop_requests(self._job.ranks) as requests:
            try:
                while not passes.is_finished():
                    self._one_pass(learner, watchers, requests)
            except Stopped:
                if passes.done or self._training.saving_period > 1:
                    self._save_checkpoint(learner)
                _log.info("Saved %s %s.", self._folder.path, self._place())
                raise
        if len(passes.history) < self._training.num_passes:
            _log.info(
                "Stopped early: %d passes brought no better %s.",
                *(self._training.patience, passes.best_by),
            )
        return self._outcome(learner)

    def _place(self) -> str:
        whole, batch, passes = len(self.passes.history), self.passes.done, self._training.num_passes
        if batch:
            return f"in pass {whole + 1} of {passes}, after batch {batch} of {self.passes.batches}"
        return f"after pass {whole} of {passes}"

    def _restore(self, learner: TrainStep, checkpoint: ModelFile) -> None:
        passes, state = self.passes, checkpoint.progress
        steps = len(passes.history) * passes.batches + passes.done
        with self._trusting_checkpoint():
            learner.restore(checkpoint.arrays, {"updates": steps, **state, "steps": steps})

        self._checkpoint = checkpoint._replace(arrays={})  # they may be large
        if passes.history:
            self._folder.save_metrics(passes.history)
        if passes.is_finished():
            done = len(passes.history)
            _log.info("%s is already finished, after %d passes.", self._folder.path, done)
            return
        _log.info("Resuming %s %s.", self._folder.path, self._place())
        if (ranks := state.get("ranks", 1)) != self._job.ranks.count:
            _log.info(
                "It ran on %s, so its rounding will differ.", f"{ranks} rank{'s' * (ranks != 1)}"
            )
        elif (threads := state.get("threads")) not in (None, learner.engine.kernels.threads):
            _log.info("With --threads %d it would match an unbroken run bit for bit.", threads)

    def _is_due(self, learner: TrainStep) -> bool:
        batches, minutes = (
            self._training.saving_period_by_batches,
            self._training.saving_period_minutes,
        )
        is_late = minutes > 0 and time.monotonic() - self._saved_at >= 60 * minutes
        return bool(self._job.ranks.highest(is_late)) or (
            batches > 0 and learner.steps % batches == 0
        )

    def _one_pass(
        self, learner: TrainStep, watchers: Sequence[Watcher], requests: Requests
    ) -> None:
        passes = self.passes
        for each in watchers:
            each.start_pass(passes)
        for _ in passes.steps(learner):
            for each in watchers:
                each.batch_done(passes, learner)
            requests.grant()
            if passes.done < passes.batches and self._is_due(learner):
                self._save_checkpoint(learner)
        record = passes.finish(learner, requests.grant)
        # The checkpoint is what says that a pass is done. So the model goes before it, and the
        # metrics, which resuming rewrites, after.
        if passes.best() is record:
            self._save_model(learner)
        if (
            passes.is_finished()
            or (len(passes.history) - 1) % (self._training.saving_period or 1) == 0
        ):
            self._save_checkpoint(learner)
        self._folder.save_metrics(passes.history)
        for each in watchers:
            each.end_pass(passes)
        requests.grant()

    def _save_checkpoint(self, learner: TrainStep) -> None:
        learner.require_finite_weights()
        passes, (arrays, state) = self.passes, learner.state()
        state |= passes.state() | self._marks
        state |= {"threads": learner.engine.kernels.threads, "ranks": self._job.ranks.count}
        self._folder.save_checkpoint(
            len(passes.history), passes.done, self._job.config, arrays, state
        )
        self._saved_at = time.monotonic()

    def _save_model(self, learner: TrainStep) -> None:
        with learner.optimizer.averaged():
            self._folder.save_model(self._job.config, learner.engine.store.on_host())

    def _best_weights(self, learner: TrainStep) -> Mapping[str, Array]:
        try:
            return self._folder.saved_weights()
        except DataError as error:
            if (best := self.passes.best()) is not self.passes.history[-1]:
                raise Error(
                    f"{error} It held pass {best['pass']}; the files in checkpoints/ are models of "
                    "later passes."
                ) from None
        self._save_model(learner)
        return self._folder.saved_weights()

    def _outcome(self, learner: TrainStep) -> Outcome:
        test = self.passes.data.test
        learner.engine.store.assign(self._job.ranks.from_first(lambda: self._best_weights(learner)))
        scores = evaluate(self._job, learner.engine, test) if test else None
        return Outcome(self._folder.model, self.passes.best(), scores)
