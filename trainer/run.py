"""A training run on data that is read: in memory, or in a folder from which it can resume."""

from __future__ import annotations

import copy
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, cast

from oarlock.data.dataset import Dataset
from oarlock.errors import DataError, DivergedError, Error
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.model.model_file import require_storable
from oarlock.model.resolved import ResolvedConfig, prepare
from oarlock.proto import TrainerConfig
from oarlock.proto.trainer_config_pb2 import Calibration
from oarlock.runtime.engine import Engine, Weights
from oarlock.trainer.calibration import calibrate, calibrated_predictions, with_calibration
from oarlock.trainer.checkpoint import (
    Checkpoint,
    DataMarks,
    PassRecord,
    RunState,
    as_it_was_fitted,
    require_same_run,
)
from oarlock.trainer.datasets import FROM_CONFIG, RunData, Tables, read_folds, read_run_data
from oarlock.trainer.folds import fold_data
from oarlock.trainer.frozen import FrozenFeatures
from oarlock.trainer.loop import BestWeights, RefitLoop, TrainLoop, Watcher
from oarlock.trainer.metrics.scores import evaluate
from oarlock.trainer.run_folder import RunFolder, SavedModel
from oarlock.trainer.signals import Stopped, stop_requests
from oarlock.trainer.step import TrainStep

_INITIAL = "initial:"  # starts the name of a first weight, in a checkpoint
_log = logging.getLogger(__name__)


class TrainedModel(NamedTuple):
    """What a run comes to: the model of its best pass, and its scores."""

    resolved: ResolvedConfig  # with the preprocessing that was fitted
    weights: Mapping[str, Array]
    history: list[PassRecord]
    best: PassRecord  # of the pass that the weights are from
    test: dict[str, float] | None  # the scores of any test data
    file: Path | None  # where the model is saved, if the run has a folder
    is_refit: bool = False  # the weights are from as many passes over the validation rows too
    folds: Sequence[Mapping[str, float]] = ()  # the scores of each, with training.folds


class Run:
    """A run that keeps its best weights in memory, and writes nothing."""

    def __init__(
        self, resolved: ResolvedConfig, data: RunData, tables: Tables = FROM_CONFIG
    ) -> None:
        resolved.config.ClearField("calibration")  # it is of weights that training will replace
        self.loop = TrainLoop(resolved, data)
        self._resolved = resolved
        self._training = resolved.config.training
        self._frozen = FrozenFeatures.of(resolved)
        self._has_features = False
        self._refits = self._training.refit and bool(data.validation)
        self._folds = read_folds(resolved, data, tables)
        for fold in range(self._training.folds):  # so that too few rows are refused at once
            fold_data(data, self._folds, fold, self._training.folds)
        # The given weights, for a refit or a fold to start from.
        self._initial: dict[str, Array] = {}
        self.is_new = True  # and not resumed

    def train(
        self, kernels: Kernels, watchers: Sequence[Watcher], initial: Mapping[str, Array] | None
    ) -> TrainedModel:
        """Makes the passes, from the weights `initial`, and scores any test data."""
        self._start(kernels, initial)
        self._compute_features()
        best = BestWeights(self._train_step)
        self.loop.run(self._train_step, [best, *watchers])
        self._report_early_stop()
        weights: Mapping[str, Array] = best.weights
        config = self._resolved.config
        calibration = self._resolved.ranks.from_first(lambda: self._calibration(best.weights))
        if self._refits:
            self._start_refit().run(self._train_step, [w for w in watchers if w.follows_refit])
            weights = self._train_step.weights()
        if calibration:
            config, weights = with_calibration(self._resolved, weights, calibration)
        return self._tested(config, weights, None, list(self._fold_scores(0)))

    def _new_step(self, loop: TrainLoop, kernels: Kernels, weights: Weights) -> None:
        head = self._frozen.head if self._frozen else None
        self._train_step = TrainStep(self._resolved, kernels, weights, loop.total_steps, head)

    def _start(self, kernels: Kernels, initial: Mapping[str, Array] | None) -> None:
        self._new_step(self.loop, kernels, initial)
        warmup = self._train_step.schedule.warmup
        if warmup >= (total := self.loop.total_steps):
            _log.warning("the warm-up takes %d steps, and the whole run has %d.", warmup, total)
        if initial and (self._refits or self._training.folds):
            store = self._train_step.engine.store
            changing = initial.keys() - self._resolved.graph.frozen_parameters()
            self._initial = {name: store.copy_of_value(name) for name in changing}

    def _compute_features(self) -> None:
        """Puts the outputs of any frozen layers in the place of their data."""
        if self._frozen and not self._has_features:
            engine = self._train_step.engine
            weights = engine.store.on_host()
            self.loop.data = self._frozen.fed_to_head(self.loop.data, engine.kernels, weights)
            self._has_features = True

    def _calibration(self, weights: Mapping[str, Array]) -> Calibration | None:
        """What the validation data shows of the best pass; None if the run has no use for it."""
        validation = self.loop.data.validation
        if not (validation and (self._refits or calibrated_predictions(self._resolved))):
            return None
        trained = self._train_step.engine
        own = {name: weights[name] for name in trained.graph.parameters}
        return calibrate(self._resolved, Engine(trained.graph, trained.kernels, 0, own), validation)

    def _fold_scores(self, first: int) -> Iterator[dict[str, float]]:
        """Trains and scores the folds from this one on. Only the first rank gets their scores."""
        count = self._training.folds
        for fold in range(first, count):
            self._compute_features()
            train, held, _ = fold_data(self.loop.data, self._folds, fold, count)
            assert held
            sizes = f"{len(train):,}", f"{len(held):,}"
            _log.info(
                "Fold %d of %d: %s samples to train on, %s to score.", fold + 1, count, *sizes
            )
            self._start_again(train).run(self._train_step, [])
            with self._train_step.optimizer.averaged():
                scores = evaluate(self._resolved, self._train_step.engine, held)
            yield scores

    def _start_refit(self) -> RefitLoop:
        self._compute_features()
        train, validation, _ = self.loop.data
        assert validation
        return self._start_again(train.joined(validation))

    def _start_again(self, rows: Dataset) -> RefitLoop:
        """A loop over these rows, for which the weights start again."""
        loop = RefitLoop(self.loop, rows)
        engine = self._train_step.engine
        now = engine.store.on_host()
        frozen = {name: now[name] for name in self._resolved.graph.frozen_parameters()}
        self._new_step(loop, engine.kernels, frozen | self._initial)
        return loop

    def _report_early_stop(self) -> None:
        if len(self.loop.history) < self._training.num_passes:
            patience = self._training.patience
            _log.info("Stopped early: %d passes brought no better %s.", patience, self.loop.best_by)

    def _tested(
        self,
        config: TrainerConfig,
        weights: Mapping[str, Array],
        file: Path | None,
        folds: Sequence[Mapping[str, float]],
    ) -> TrainedModel:
        loop = self.loop
        engine = self._train_step.engine
        engine.store.assign(weights)
        if self._frozen:
            engine = self._resolved.start(engine.kernels, engine)
        test = loop.data.test
        scores = evaluate(self._resolved, engine, test) if test else None
        resolved = self._resolved._replace(config=config)
        return TrainedModel(
            resolved, weights, loop.history, loop.best(), scores, file, self._refits, folds
        )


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
        super().__init__(resolved, data, tables)
        self.is_new = checkpoint is None
        self._checkpoint = checkpoint
        self._folder = folder
        self._marks = DataMarks(
            data=data.train.fingerprint(),
            split=data.train.selection_fingerprint(),
            samples=len(data.train) + len(data.validation or ()),
        )
        self._saved_at = time.perf_counter()
        self._unsaved_best: Mapping[str, Array] | None = None
        if checkpoint is None:
            folder.require_unused(resume)
        else:
            require_same_run(checkpoint, resolved.config, self._marks)
            self.loop.restore(checkpoint)

    def train(
        self, kernels: Kernels, watchers: Sequence[Watcher], initial: Mapping[str, Array] | None
    ) -> TrainedModel:
        if not self.loop.is_finished():
            self._folder.start(self._resolved.config)
        self._start(kernels, initial)
        if self._checkpoint is not None:
            self._resume(self._checkpoint)
            self._checkpoint = None  # its arrays may be large
        if not self.loop.is_finished():
            self._compute_features()
        self._run(self.loop, watchers)
        self._report_early_stop()
        config, weights = self._finish(watchers)
        return self._tested(config, weights, self._folder.model, self._cross_validate())

    def _finish(self, watchers: Sequence[Watcher]) -> tuple[TrainerConfig, Mapping[str, Array]]:
        """Calibrates and refits the best pass, as far as that is not done, and saves the model."""
        resolved = self._resolved
        weights, calibration = resolved.ranks.from_first(self._saved_model)
        if calibration and not self._refits:
            config = copy.deepcopy(resolved.config)
            config.calibration.CopyFrom(calibration)
            return config, weights
        if calibration is None:
            if self._refits or calibrated_predictions(resolved):
                self._compute_features()
            calibration = resolved.ranks.from_first(lambda: self._calibration(weights))
            if calibration is None:
                return resolved.config, weights
            if self._refits:
                self._save_validated(with_calibration(resolved, weights, calibration)[1])
        final = self._refit(watchers) if self._refits else weights
        config, final = with_calibration(resolved, final, calibration)
        self._folder.save_model(config, final)
        return config, final

    def _save_validated(self, weights: Mapping[str, Array]) -> None:
        frozen = set(self._resolved.graph.frozen_parameters())
        self._folder.save_validated({name: weights[name] for name in weights if name not in frozen})

    def _cross_validate(self) -> list[dict[str, float]]:
        """The scores of training.folds. Each is saved when it is done."""
        if not self._training.folds:
            return []
        passes = int(self.loop.best()["pass"])
        scores = self._resolved.ranks.from_first(lambda: self._folder.fold_scores(passes))
        for each in self._fold_scores(len(scores)):
            scores.append(each)
            self._folder.save_fold_scores(passes, scores)
        return scores

    def _run(self, loop: TrainLoop, watchers: Sequence[Watcher]) -> None:
        with stop_requests(self._resolved.ranks) as requests:
            try:
                loop.run(self._train_step, [self, *watchers], requests.grant)
            except Stopped:
                if loop.done or self._training.saving_period > 1:
                    self._save_checkpoint(loop)
                _log.info("Saved %s %s.", self._folder.path, _place(loop))
                raise
            except DivergedError:
                self._save_best()
                raise

    def _refit(self, watchers: Sequence[Watcher]) -> Mapping[str, Array]:
        """Trains again on all the rows, or goes on with that."""
        loop = self._start_refit()
        checkpoint = self._resolved.ranks.from_first(self._folder.refit_checkpoint)
        if checkpoint and checkpoint.progress.get("refit_after") == len(self.loop.history):
            loop.restore(checkpoint)
            self._train_step.restore(checkpoint, loop.steps_done)
        del checkpoint  # its arrays may be large
        if not loop.is_finished():
            _log.info("Training again on all %s samples.", f"{len(loop.data.train):,}")
        self._run(loop, [each for each in watchers if each.follows_refit])
        return self._train_step.weights()

    def batch_done(self, loop: TrainLoop, train_step: TrainStep) -> None:
        if loop.done < loop.batches and self._is_checkpoint_due():
            self._save_checkpoint(loop)

    def end_pass(self, loop: TrainLoop) -> None:
        # The checkpoint is what says that a pass is done. So the model goes before it, and the
        # metrics, which resuming rewrites, after.
        if loop is self.loop and loop.best() is loop.history[-1]:
            self._unsaved_best = self._train_step.weights()
        if loop.is_finished() or (len(loop.history) - 1) % (self._training.saving_period or 1) == 0:
            self._save_checkpoint(loop)
        if loop is self.loop:
            self._folder.save_metrics(loop.history)

    def _resume(self, checkpoint: Checkpoint) -> None:
        loop = self.loop
        path = self._folder.path
        self._train_step.restore(checkpoint, loop.steps_done)
        initial = (name for name in checkpoint.arrays if name.startswith(_INITIAL))
        self._initial = {name.removeprefix(_INITIAL): checkpoint.arrays[name] for name in initial}
        if loop.history:
            self._folder.save_metrics(loop.history)
        if loop.is_finished():
            state = "has made its" if self._refits else "is already finished, after"
            _log.info("%s %s %d passes.", path, state, len(loop.history))
            return
        _log.info("Resuming %s %s.", path, _place(loop))
        ranks = checkpoint.progress["ranks"]
        threads = checkpoint.progress["threads"]
        if ranks != self._resolved.ranks.count:
            noun = "rank" if ranks == 1 else "ranks"
            _log.info("It ran on %d %s, so its rounding will differ.", ranks, noun)
        elif threads != self._train_step.engine.kernels.threads:
            _log.info("With --threads %d it would match an unbroken run bit for bit.", threads)

    def _is_checkpoint_due(self) -> bool:
        minutes = self._training.saving_period_minutes
        is_late = minutes > 0 and time.perf_counter() - self._saved_at >= 60 * minutes
        if self._resolved.ranks.highest(is_late):  # their clocks differ
            return True
        batches = self._training.saving_period_by_batches
        return batches > 0 and self._train_step.steps % batches == 0

    def _save_checkpoint(self, loop: TrainLoop) -> None:
        self._save_best()
        self._train_step.require_finite_weights()
        arrays, step_state = self._train_step.state()
        machine = {
            "threads": self._train_step.engine.kernels.threads,
            "ranks": self._resolved.ranks.count,
        }
        state = cast(RunState, {**step_state, **loop.state(), **self._marks, **machine})
        if loop is self.loop:
            arrays |= {_INITIAL + name: value for name, value in self._initial.items()}
        else:
            state["refit_after"] = len(self.loop.history)
        self._folder.save_checkpoint(self._resolved.config, arrays, state)
        self._saved_at = time.perf_counter()

    def _save_best(self) -> None:
        if self._unsaved_best is not None:
            self._folder.save_model(self._resolved.config, self._unsaved_best)
            self._unsaved_best = None

    def _saved_model(self) -> SavedModel:
        """The saved model. The last pass stands in for a lost one that it was, or that is refit."""
        try:
            return self._folder.saved_model()
        except DataError as error:
            best = self.loop.best()
            if best is not self.loop.history[-1] and not self._refits:
                raise Error(
                    f"{error} It held pass {best['pass']}; the files in checkpoints/ are models of "
                    "later passes."
                ) from None
        self._folder.save_model(self._resolved.config, self._train_step.weights())
        return self._folder.saved_model()


def _place(loop: TrainLoop) -> str:
    """How far a loop has come, in words."""
    passes = len(loop.history)
    if loop.done:
        within = f"after batch {loop.done} of {loop.batches}"
        return f"in {loop.title} {passes + 1} of {loop.passes}, {within}"
    return f"after {loop.title} {passes} of {loop.passes}"
