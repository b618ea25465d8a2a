"""The passes of a training run. It can be put down after any batch, and taken up again."""

from __future__ import annotations

import copy
import math
import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oarlock.data.dataset import Dataset
from oarlock.errors import suggest
from oarlock.kernels.cache import seconds_compiling
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.model.resolved import ResolvedConfig
from oarlock.trainer.checkpoint import Checkpoint, LoopState, PassRecord
from oarlock.trainer.datasets import RunData
from oarlock.trainer.metrics.scores import Scores, as_loss, evaluate
from oarlock.trainer.step import TrainStep, unseen_divergence

LAST = "last"  # as training.best_by
_MOST_PASSES = 2**32 - 1  # the field is a uint32


def _clock() -> float:
    """Seconds that leave out compiling, which says nothing of how long later passes will take."""
    return time.perf_counter() - seconds_compiling()


class Pace(NamedTuple):
    """How fast a run goes."""

    samples_per_second: float
    seconds_left: float  # of the whole run, if it does not stop early


class RunStart(NamedTuple):
    """A run whose data, device and first weights are settled."""

    loop: TrainLoop
    kernels: Kernels
    weights: Mapping[str, Array] | None  # None if they come from the seed or from a checkpoint
    folder: Path | None
    is_new: bool  # and not resumed


class Watcher:
    """Follows a run, as a callback does in Keras. Override the events that matter."""

    follows_refit = False  # whether it also gets the passes of training.refit

    def start_run(self, start: RunStart) -> None:
        """Called once by `train`, before any file of the run is written."""

    def start_pass(self, loop: TrainLoop) -> None:
        """Called before a pass, or before what is left of one."""

    def batch_done(self, loop: TrainLoop, train_step: TrainStep) -> None:
        """Called after each step."""

    def end_pass(self, loop: TrainLoop) -> None:
        """Called once the pass is validated, and its record is the last of `loop.history`."""


class BestWeights(Watcher):
    """Keeps a copy of the weights of the best pass, in memory."""

    def __init__(self, train_step: TrainStep) -> None:
        self._train_step = train_step
        self.weights: dict[str, Array] = {}

    def end_pass(self, loop: TrainLoop) -> None:
        if loop.best() is loop.history[-1]:
            self.weights = self._train_step.weights()


class TrainLoop:
    """The loop over passes and batches, with validation, the history and early stopping.

    `earlier_passes` were made with the same TrainStep, and are not to be shuffled alike.
    """

    title = "pass"  # what its passes are called

    def __init__(self, resolved: ResolvedConfig, data: RunData, earlier_passes: int = 0) -> None:
        training = resolved.config.training
        self.resolved = resolved
        self.data = data
        self._training = training
        self._earlier_passes = earlier_passes
        self._fewest_rows = min(resolved.fewest_rows(train=True), training.batch_size)
        self.batches = data.train.batch_count(training.batch_size, self._fewest_rows)
        if training.num_steps:
            training.num_passes = min(-(-training.num_steps // self.batches), _MOST_PASSES)
            training.ClearField("num_steps")
        self.passes: int = training.num_passes  # unless it stops early
        self.running = Scores(resolved, in_full=False)  # of the pass that is under way
        self._held_out = Scores(resolved, in_full=True)
        self.best_by = checked_best_by(resolved, self._held_out, bool(data.validation))
        self.run_id = secrets.token_hex(8)  # tells this run from another with the same settings
        self.history: list[PassRecord] = []
        self.gradients: dict[str, dict[str, float]] = {}  # at the end of each pass, by layer
        self.done = 0  # batches of the pass that is under way
        self.cost = 0.0  # of the last batch, if costs are wanted
        self._started = _clock()
        self._seconds_before = 0.0
        self._is_stopping = False

    @property
    def total_steps(self) -> int:
        return self.batches * self._training.num_passes

    @property
    def steps_done(self) -> int:
        return self.batches * len(self.history) + self.done

    @property
    def _seconds(self) -> float:
        return self._seconds_before + _clock() - self._started

    def is_finished(self) -> bool:
        """Whether all the passes are made, or the patience has run out."""
        passes = len(self.history)
        if passes >= self.passes:
            return True
        if not (passes and self._training.patience):
            return False
        first_best = min(self.history, key=self.loss)
        if self.data.validation and not any(self.losses()):  # as a tagger's F1 is at first
            first_best = min(self.history, key=lambda record: record["validation_cost"])
        return passes - first_best["pass"] >= self._training.patience

    def run(
        self,
        train_step: TrainStep,
        watchers: Sequence[Watcher],
        check_stop: Callable[[], None] = lambda: None,
        wants_costs: bool = False,
    ) -> None:
        """Makes the passes that are left.

        `check_stop` is called wherever the run could be saved and resumed, and may raise.
        """
        while not (self.is_finished() or self._is_stopping):
            for each in watchers:
                each.start_pass(self)
            for cost in self.steps(train_step, wants_costs):
                self.cost = cost
                for each in watchers:
                    each.batch_done(self, train_step)
                check_stop()
                if self._is_stopping:
                    break
            self._finish_pass(train_step, check_stop)
            for each in watchers:
                each.end_pass(self)
            check_stop()

    def stop(self) -> None:
        """Makes `run` score the pass as far as it has come, and return."""
        self._is_stopping = True

    def steps(self, train_step: TrainStep, wants_costs: bool = False) -> Iterator[float]:
        """Trains on what is left of the pass, and gives each batch's cost if that is wanted."""
        training = self._training
        train_step.schedule.observe(self.losses())
        if not self.done:
            self.running.reset()
            train_step.engine.reset_state()
        self._started = _clock()
        for feed in self.data.train.batches(
            training.batch_size,
            self._shuffler(),
            training.batch_by_length,
            self._fewest_rows,
            skip=self.done,
            ranks=self.resolved.ranks,
            keep_places=training.prev_batch_state,
            defer=True,
        ):
            with train_step.engine.lock:
                cost, plan = train_step.step(feed, wants_costs)
                self.running.add(plan, feed)
                del plan  # if the next batch outgrows its buffers, they can be freed
            self.running.pool(self.resolved.ranks)
            self.done += 1
            if self.done == self.batches:
                self._note_gradients(train_step)
            yield cost

    def _shuffler(self) -> np.random.Generator | None:
        """The generator of this pass. Each has its own, so resuming needs no random state."""
        training = self._training
        if training.prev_batch_state or not training.shuffle:  # carried state needs the order
            return None
        return np.random.default_rng([training.seed, self._earlier_passes + len(self.history) + 1])

    def _finish_pass(self, train_step: TrainStep, after_batch: Callable[[], None]) -> None:
        """Validates a pass and records it. If `after_batch` raises, it can be called again."""
        with train_step.engine.lock:
            train_step.flush()
            train_step.require_finite_weights()
            record = {
                "pass": len(self.history) + 1,
                "step": train_step.steps,
                "learning_rate": train_step.schedule.rate(train_step.steps - self.done),
            }
            record |= self.running.result()
            if not math.isfinite(record["cost"]):
                raise unseen_divergence(train_step.steps - self.done + 1, train_step.steps)
            if validation := self.data.validation:
                with train_step.optimizer.averaged():
                    scores = evaluate(
                        self.resolved, train_step.engine, validation, self._held_out, after_batch
                    )
                record |= {f"validation_{k}": v for k, v in scores.items() if k != "samples"}
        record["seconds"] = round(self._seconds, 3)
        of_first_rank = self.resolved.ranks.exchange(record)[0]  # only it has the scores
        self.history.append(of_first_rank)
        self.done = 0
        self._seconds_before = 0.0

    def _note_gradients(self, train_step: TrainStep) -> None:
        """Records the root mean square of each layer's gradients."""
        store = train_step.engine.store
        by_layer: dict[str, list[str]] = {}
        for name, each in store.settings.items():
            if each.learns:
                by_layer.setdefault(each.layer, []).append(name)
        sizes = self.gradients[str(len(self.history) + 1)] = {}  # JSON's keys are texts
        for layer, names in by_layer.items():
            flat = [train_step.engine.kernels.fetch(store.grads[name]).ravel() for name in names]
            squares = sum(float(np.einsum("i,i", each, each, dtype=float)) for each in flat)
            size = math.sqrt(squares / sum(map(len, flat)))
            sizes[layer] = float(f"{size:.3g}")

    def pace(self) -> Pace:
        """The pace of the pass that is under way, or else of the last."""
        share = self.done / self.batches
        whole = self._seconds / share if share else self.history[-1]["seconds"]
        usual = self.history[-1]["seconds"] if self.history else whole  # it includes validation
        passes_left = 0 if self.is_finished() else self.passes - len(self.history)
        return Pace(len(self.data.train) / max(whole, 1e-3), usual * (passes_left - share))

    def loss(self, record: PassRecord) -> float:
        """How bad a pass was: on the validation data or, without any, by its training cost."""
        if not self.data.validation:
            return record["cost"]
        score = record.get(f"validation_{self.best_by}")
        # Which metrics the held-out labels define is the same in every pass.
        return record["validation_cost"] if score is None else as_loss(self.best_by, score)

    def losses(self) -> list[float]:
        """The loss of each pass so far, by which a schedule tells a plateau."""
        return list(map(self.loss, self.history))

    def best(self) -> PassRecord:
        """The record of the best pass. Without validation, that is the last."""
        if not self.data.validation or self.best_by == LAST:
            return self.history[-1]
        return min(reversed(self.history), key=self.loss)

    def state(self) -> LoopState:
        state = LoopState(run_id=self.run_id, history=self.history, gradients=self.gradients)
        if self.done:
            state["batch"] = self.done
            state["scores"] = self.running.state()
            state["seconds"] = self._seconds
        return state

    def restore(self, checkpoint: Checkpoint) -> None:
        state = checkpoint.progress
        self.run_id = state.get("run_id", self.run_id)
        self.history = state["history"]
        self.gradients = state["gradients"]
        self.done = state.get("batch", 0)
        if self.done > self.batches or not all(map(self._can_rank, self.history)):
            raise checkpoint.mismatch()
        if self.done:
            self._seconds_before = state["seconds"]
            if self.resolved.ranks.is_first:
                self.running.restore(checkpoint)

    def _can_rank(self, record: PassRecord) -> bool:
        if self.data.validation and "validation_cost" not in record:
            return False
        return not math.isnan(self.loss(record))


class RefitLoop(TrainLoop):
    """Repeats a finished loop up to its best pass, on other rows: all of them, or a fold's."""

    title = "refit pass"

    def __init__(self, first: TrainLoop, rows: Dataset) -> None:
        config = copy.deepcopy(first.resolved.config)
        for key in ("best_by", "patience"):
            config.training.ClearField(key)
        super().__init__(first.resolved._replace(config=config), RunData(rows, None, None))
        self.passes = int(first.best()["pass"])
        self.run_id = first.run_id
        self._first_losses = first.losses()

    def losses(self) -> list[float]:
        return self._first_losses[: len(self.history)]


def checked_best_by(resolved: ResolvedConfig, scores: Scores, has_validation: bool) -> str:
    """The metric that picks the best pass, or an error if the run will not have it."""
    known = [*scores.names(), LAST]
    default = "ndcg" if has_validation and "ndcg" in known else "cost"  # that cost is to rise
    metric = resolved.config.training.best_by or default
    if metric not in known:
        problem = f"this model has no metric {metric!r}. {suggest(metric, known)}"
    elif metric not in ("cost", LAST) and not has_validation:
        problem = "best_by needs validation data. Add `validation: 0.1` to the data section."
    else:
        return metric
    raise resolved.source.error(("training", "best_by"), problem)
