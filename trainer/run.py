"""A whole training run in its folder: saving, stopping and resuming."""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from oarlock.errors import DataError, Error
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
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
    def start_pass(self, loop: TrainLoop) -> None: ...

    def batch_done(self, loop: TrainLoop, train_step: TrainStep) -> None: ...

    def end_pass(self, loop: TrainLoop) -> None: ...


class Outcome(NamedTuple):
    model: Path
    best: PassRecord  # of the pass that the model is from
    test: dict[str, float] | None


class Run:
    """Making a Run checks the folder, and changes nothing."""

    def __init__(
        self, resolved: ResolvedConfig, data: RunData, folder: RunFolder, resume: bool
    ) -> None:
        checkpoint = resolved.ranks.from_first(
            lambda: folder.latest_checkpoint() if resume else None
        )
        self._checkpoint = checkpoint
        if checkpoint is None:
            require_storable(resolved.as_config)
        elif config := as_it_was_fitted(resolved.as_config, checkpoint):
            resolved, data = read_run_data(
                prepare(config)._replace(ranks=resolved.ranks), data.test is not None
            )
        self._resolved = resolved
        self._folder = folder
        self._training = resolved.config.training
        self.loop = TrainLoop(resolved, data)
        self._marks = marks_of(data)
        self._saved_at = time.monotonic()
        if checkpoint is None:
            folder.require_unused(resume)
        else:
            require_same_run(checkpoint, resolved.config, self._marks, folder.path)
            with self._trusting_checkpoint():
                self.loop.restore(checkpoint.progress)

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
        loop = self.loop
        if not loop.is_finished():
            self._folder.start(self._resolved.config)
        train_step = TrainStep(self._resolved, kernels, initial, loop.total_steps)
        if train_step.schedule.warmup >= loop.total_steps:
            _log.warning(
                "the warm-up takes %d steps, and the whole run has %d.",
                *(train_step.schedule.warmup, loop.total_steps),
            )
        if self._checkpoint is not None:
            self._restore(train_step, self._checkpoint)
        with stop_requests(self._resolved.ranks) as requests:
            try:
                while not loop.is_finished():
                    self._one_pass(train_step, watchers, requests)
            except Stopped:
                if loop.done or self._training.saving_period > 1:
                    self._save_checkpoint(train_step)
                _log.info("Saved %s %s.", self._folder.path, self._place())
                raise
        if len(loop.history) < self._training.num_passes:
            _log.info(
                "Stopped early: %d passes brought no better %s.",
                *(self._training.patience, loop.best_by),
            )
        return self._outcome(train_step)

    def _place(self) -> str:
        whole = len(self.loop.history)
        batch = self.loop.done
        loop = self._training.num_passes
        if batch:
            return f"in pass {whole + 1} of {loop}, after batch {batch} of {self.loop.batches}"
        return f"after pass {whole} of {loop}"

    def _restore(self, train_step: TrainStep, checkpoint: ModelFile) -> None:
        loop = self.loop
        state = checkpoint.progress
        steps = len(loop.history) * loop.batches + loop.done
        with self._trusting_checkpoint():
            train_step.restore(checkpoint.arrays, {"updates": steps, **state, "steps": steps})

        self._checkpoint = checkpoint._replace(arrays={})  # they may be large
        if loop.history:
            self._folder.save_metrics(loop.history)
        if loop.is_finished():
            done = len(loop.history)
            _log.info("%s is already finished, after %d passes.", self._folder.path, done)
            return
        _log.info("Resuming %s %s.", self._folder.path, self._place())
        if (ranks := state.get("ranks", 1)) != self._resolved.ranks.count:
            _log.info(
                "It ran on %s, so its rounding will differ.", f"{ranks} rank{'s' * (ranks != 1)}"
            )
        elif (threads := state.get("threads")) not in (None, train_step.engine.kernels.threads):
            _log.info("With --threads %d it would match an unbroken run bit for bit.", threads)

    def _is_due(self, train_step: TrainStep) -> bool:
        batches = self._training.saving_period_by_batches
        minutes = self._training.saving_period_minutes
        is_late = minutes > 0 and time.monotonic() - self._saved_at >= 60 * minutes
        return bool(self._resolved.ranks.highest(is_late)) or (
            batches > 0 and train_step.steps % batches == 0
        )

    def _one_pass(
        self, train_step: TrainStep, watchers: Sequence[Watcher], requests: Requests
    ) -> None:
        loop = self.loop
        for each in watchers:
            each.start_pass(loop)
        for _ in loop.steps(train_step):
            for each in watchers:
                each.batch_done(loop, train_step)
            requests.grant()
            if loop.done < loop.batches and self._is_due(train_step):
                self._save_checkpoint(train_step)
        record = loop.finish(train_step, requests.grant)
        # The checkpoint is what says that a pass is done. So the model goes before it, and the
        # metrics, which resuming rewrites, after.
        if loop.best() is record:
            self._save_model(train_step)
        if loop.is_finished() or (len(loop.history) - 1) % (self._training.saving_period or 1) == 0:
            self._save_checkpoint(train_step)
        self._folder.save_metrics(loop.history)
        for each in watchers:
            each.end_pass(loop)
        requests.grant()

    def _save_checkpoint(self, train_step: TrainStep) -> None:
        train_step.require_finite_weights()
        loop = self.loop
        (arrays, state) = train_step.state()
        state |= loop.state() | self._marks
        state |= {"threads": train_step.engine.kernels.threads, "ranks": self._resolved.ranks.count}
        self._folder.save_checkpoint(
            len(loop.history), loop.done, self._resolved.config, arrays, state
        )
        self._saved_at = time.monotonic()

    def _save_model(self, train_step: TrainStep) -> None:
        with train_step.optimizer.averaged():
            self._folder.save_model(self._resolved.config, train_step.engine.store.on_host())

    def _best_weights(self, train_step: TrainStep) -> Mapping[str, Array]:
        try:
            return self._folder.saved_weights()
        except DataError as error:
            if (best := self.loop.best()) is not self.loop.history[-1]:
                raise Error(
                    f"{error} It held pass {best['pass']}; the files in checkpoints/ are models of "
                    "later passes."
                ) from None
        self._save_model(train_step)
        return self._folder.saved_weights()

    def _outcome(self, train_step: TrainStep) -> Outcome:
        test = self.loop.data.test
        train_step.engine.store.assign(
            self._resolved.ranks.from_first(lambda: self._best_weights(train_step))
        )
        scores = evaluate(self._resolved, train_step.engine, test) if test else None
        return Outcome(self._folder.model, self.loop.best(), scores)
