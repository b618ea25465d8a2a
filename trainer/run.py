"""A training run on data that is read: in memory, or in a folder from which it can resume."""

from __future__ import annotations

import logging
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from oarlock.errors import DataError, Error
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.model.model_file import require_storable
from oarlock.model.resolved import ResolvedConfig, prepare
from oarlock.trainer.checkpoint import (
    Checkpoint,
    DataMarks,
    PassRecord,
    RunState,
    as_it_was_fitted,
    require_same_run,
)
from oarlock.trainer.datasets import FROM_CONFIG, RunData, Tables, read_run_data
from oarlock.trainer.loop import BestWeights, TrainLoop, Watcher
from oarlock.trainer.metrics.scores import evaluate
from oarlock.trainer.run_folder import RunFolder
from oarlock.trainer.signals import Stopped, stop_requests
from oarlock.trainer.step import TrainStep

_log = logging.getLogger(__name__)


class TrainedModel(NamedTuple):
    """What a run comes to: the model of its best pass, and its scores."""

    resolved: ResolvedConfig  # with the preprocessing that was fitted
    weights: Mapping[str, Array]
    history: list[PassRecord]
    best: PassRecord  # of the pass that the weights are from
    test: dict[str, float] | None  # the scores of any test data
    file: Path | None  # where the model is saved, if the run has a folder


class Run:
    """A run that keeps its best weights in memory, and writes nothing."""

    def __init__(self, resolved: ResolvedConfig, data: RunData) -> None:
        self.loop = TrainLoop(resolved, data)
        self._resolved = resolved
        self._training = resolved.config.training
        self.is_new = True  # and not resumed

    def train(
        self, kernels: Kernels, watchers: Sequence[Watcher], initial: Mapping[str, Array] | None
    ) -> TrainedModel:
        """Makes the passes, from the weights `initial`, and scores any test data."""
        train_step = self._new_step(kernels, initial)
        best = BestWeights(train_step)
        self.loop.run(train_step, [best, *watchers])
        self._report_early_stop()
        return self._tested(train_step, best.weights, None)

    def _new_step(self, kernels: Kernels, initial: Mapping[str, Array] | None) -> TrainStep:
        total = self.loop.total_steps
        train_step = TrainStep(self._resolved, kernels, initial, total)
        warmup = train_step.schedule.warmup
        if warmup >= total:
            _log.warning("the warm-up takes %d steps, and the whole run has %d.", warmup, total)
        return train_step

    def _report_early_stop(self) -> None:
        if len(self.loop.history) < self._training.num_passes:
            patience = self._training.patience
            _log.info("Stopped early: %d passes brought no better %s.", patience, self.loop.best_by)

    def _tested(
        self, train_step: TrainStep, weights: Mapping[str, Array], file: Path | None
    ) -> TrainedModel:
        loop = self.loop
        train_step.engine.store.assign(weights)
        test = loop.data.test
        scores = evaluate(self._resolved, train_step.engine, test) if test else None
        return TrainedModel(self._resolved, weights, loop.history, loop.best(), scores, file)


class SavedRun(Run, Watcher):
    """A run that saves its model and checkpoints, and that Ctrl-C stops without loss.

    Making one checks the folder, and changes nothing. `tables` is where `data` came from: a
    checkpoint with other preprocessing has it read again.
    """

    def __init__(
        self,
        resolved: ResolvedConfig,
        data: RunData,
        folder: RunFolder,
        resume: bool,
        tables: Tables = FROM_CONFIG,
    ) -> None:
        ranks = resolved.ranks
        checkpoint = ranks.from_first(lambda: folder.latest_checkpoint() if resume else None)
        if checkpoint is None:
            require_storable(resolved.as_config)
        elif config := as_it_was_fitted(resolved.as_config, checkpoint):
            resolved = prepare(config)._replace(ranks=ranks)
            resolved, data = read_run_data(resolved, tables, with_test=data.test is not None)
        super().__init__(resolved, data)
        self.is_new = checkpoint is None
        self._checkpoint = checkpoint
        self._folder = folder
        self._marks = DataMarks(
            data=data.train.fingerprint(),
            split=data.train.selection_fingerprint(),
            samples=len(data.train) + len(data.validation or ()),
        )
        self._saved_at = time.monotonic()
        if checkpoint is None:
            folder.require_unused(resume)
        else:
            require_same_run(checkpoint, resolved.config, self._marks)
            self.loop.restore(checkpoint)

    def train(
        self, kernels: Kernels, watchers: Sequence[Watcher], initial: Mapping[str, Array] | None
    ) -> TrainedModel:
        loop = self.loop
        ranks = self._resolved.ranks
        if not loop.is_finished():
            self._folder.start(self._resolved.config)
        self._train_step = self._new_step(kernels, initial)
        if self._checkpoint is not None:
            self._resume(self._checkpoint)
            self._checkpoint = None  # its arrays may be large
        with stop_requests(ranks) as requests:
            try:
                loop.run(self._train_step, [self, *watchers], requests.grant)
            except Stopped:
                if loop.done or self._training.saving_period > 1:
                    self._save_checkpoint()
                _log.info("Saved %s %s.", self._folder.path, self._place())
                raise
        self._report_early_stop()
        weights = ranks.from_first(self._best_weights)
        return self._tested(self._train_step, weights, self._folder.model)

    def batch_done(self, loop: TrainLoop, train_step: TrainStep) -> None:
        if loop.done < loop.batches and self._is_checkpoint_due():
            self._save_checkpoint()

    def end_pass(self, loop: TrainLoop) -> None:
        # The checkpoint is what says that a pass is done. So the model goes before it, and the
        # metrics, which resuming rewrites, after.
        if loop.best() is loop.history[-1]:
            self._save_model()
        if loop.is_finished() or (len(loop.history) - 1) % (self._training.saving_period or 1) == 0:
            self._save_checkpoint()
        self._folder.save_metrics(loop.history)

    def _place(self) -> str:
        """How far the run has come, in words."""
        loop = self.loop
        passes = len(loop.history)
        total = self._training.num_passes
        if loop.done:
            return f"in pass {passes + 1} of {total}, after batch {loop.done} of {loop.batches}"
        return f"after pass {passes} of {total}"

    def _resume(self, checkpoint: Checkpoint) -> None:
        loop = self.loop
        path = self._folder.path
        self._train_step.restore(checkpoint, loop.steps_done)
        if loop.history:
            self._folder.save_metrics(loop.history)
        if loop.is_finished():
            _log.info("%s is already finished, after %d passes.", path, len(loop.history))
            return
        _log.info("Resuming %s %s.", path, self._place())
        ranks = checkpoint.progress["ranks"]
        threads = checkpoint.progress["threads"]
        if ranks != self._resolved.ranks.count:
            noun = "rank" if ranks == 1 else "ranks"
            _log.info("It ran on %d %s, so its rounding will differ.", ranks, noun)
        elif threads != self._train_step.engine.kernels.threads:
            _log.info("With --threads %d it would match an unbroken run bit for bit.", threads)

    def _is_checkpoint_due(self) -> bool:
        minutes = self._training.saving_period_minutes
        is_late = minutes > 0 and time.monotonic() - self._saved_at >= 60 * minutes
        if self._resolved.ranks.highest(is_late):  # their clocks differ
            return True
        batches = self._training.saving_period_by_batches
        return batches > 0 and self._train_step.steps % batches == 0

    def _save_checkpoint(self) -> None:
        loop = self.loop
        self._train_step.require_finite_weights()
        arrays, step_state = self._train_step.state()
        state: RunState = {
            **step_state,
            **loop.state(),
            **self._marks,
            "threads": self._train_step.engine.kernels.threads,
            "ranks": self._resolved.ranks.count,
        }
        self._folder.save_checkpoint(self._resolved.config, arrays, state)
        self._saved_at = time.monotonic()

    def _save_model(self) -> None:
        with self._train_step.optimizer.averaged():
            self._folder.save_model(self._resolved.config, self._train_step.engine.store.on_host())

    def _best_weights(self) -> Mapping[str, Array]:
        """The saved model's weights. A lost model is saved again if it was of the last pass."""
        try:
            return self._folder.saved_weights()
        except DataError as error:
            best = self.loop.best()
            if best is not self.loop.history[-1]:
                raise Error(
                    f"{error} It held pass {best['pass']}; the files in checkpoints/ are models of "
                    "later passes."
                ) from None
        self._save_model()
        return self._folder.saved_weights()
