"""The passes of a training run. It can be put down after any batch, and taken up again."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from oarlock.errors import suggest
from oarlock.model.resolved import ResolvedConfig
from oarlock.trainer.datasets import RunData, generator
from oarlock.trainer.metrics.scores import Scores, as_loss, evaluate
from oarlock.trainer.step import TrainStep, require_memory, unseen_divergence

PassRecord = dict[str, float]  # one line of metrics.jsonl


class Pace(NamedTuple):
    samples_per_second: float
    seconds_left: float  # of the whole run, if it does not stop early


class TrainLoop:
    def __init__(self, resolved: ResolvedConfig, data: RunData, earlier: int = 0) -> None:
        """`earlier` passes were made with the same learner, and are not to be shuffled alike."""
        self.resolved = resolved
        self.data = data
        self._earlier = earlier
        self._training = training = resolved.config.training
        require_memory(resolved, min(training.batch_size, len(data.train)) // resolved.ranks.count)
        self._fewest = min(resolved.fewest_rows(train=True), training.batch_size)
        self.batches = data.train.batch_count(training.batch_size, self._fewest)
        if training.num_steps:
            training.num_passes = min(-(-training.num_steps // self.batches), 2**32 - 1)
            training.ClearField("num_steps")
        self.running = Scores(resolved, in_full=False)
        self._held_out = Scores(resolved, in_full=True)
        self.best_by = checked_best_by(resolved, self._held_out, bool(data.validation))
        self.history: list[PassRecord] = []
        self.gradients: dict[str, dict[str, float]] = {}  # at the end of each pass, by layer
        self.done = 0  # batches of the pass that is under way
        self._started = time.perf_counter()
        self._seconds_before = 0.0

    @property
    def total_steps(self) -> int:
        return self.batches * self._training.num_passes

    @property
    def _seconds(self) -> float:
        return self._seconds_before + time.perf_counter() - self._started

    def is_finished(self) -> bool:
        done = len(self.history)
        patience = self._training.patience
        if not (done and patience):
            return done >= self._training.num_passes
        first_best = min(self.history, key=self.loss)["pass"]
        return done >= self._training.num_passes or done - first_best >= patience

    def steps(self, train_step: TrainStep, wants_costs: bool = False) -> Iterator[float]:
        """Trains on what is left of the pass, and gives each batch's cost if that is wanted."""
        training = self._training
        number = self._earlier + len(self.history) + 1
        train_step.schedule.observe(map(self.loss, self.history))
        if not self.done:
            self.running.reset()
            train_step.engine.reset_state()
        self._started = time.perf_counter()
        order = generator(self.resolved.config, number) if training.shuffle else None
        for feed in self.data.train.batches(
            *(training.batch_size, order, training.batch_by_length, self._fewest),
            skip=self.done,
            ranks=self.resolved.ranks,
            keep_places=training.prev_batch_state,
        ):
            with train_step.engine.lock:
                cost, plan = train_step.step(feed, wants_costs)
                self.running.add(plan, feed)
            self.running.pool(self.resolved.ranks)
            self.done += 1
            if self.done == self.batches:
                self._note_gradients(train_step)
            yield cost

    def finish(
        self, train_step: TrainStep, after_batch: Callable[[], None] = lambda: None
    ) -> PassRecord:
        """Ends a pass whose steps are done. If `after_batch` raises, it can be called again."""
        with train_step.engine.lock:
            train_step.flush()
            train_step.require_finite_weights()
            rate = train_step.schedule.rate(train_step.steps - self.done)
            record = {
                "pass": len(self.history) + 1,
                "step": train_step.steps,
                "learning_rate": rate,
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
        self.history.append(
            self.resolved.ranks.exchange(record)[0]
        )  # the first rank has the scores
        self.done = 0
        self._seconds_before = 0.0
        return self.history[-1]

    def _note_gradients(self, train_step: TrainStep) -> None:
        """The root mean square, over each layer's parameters."""
        store = train_step.engine.store
        by_layer = dict[str, list[str]]()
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
        """Of the pass that is under way, or else of the last."""
        share = self.done / self.batches
        whole = self._seconds / share if share else self.history[-1]["seconds"]
        usual = self.history[-1]["seconds"] if self.history else whole  # it includes validation
        passes_left = 0 if self.is_finished() else self._training.num_passes - len(self.history)
        return Pace(len(self.data.train) / max(whole, 1e-3), usual * (passes_left - share))

    def loss(self, record: PassRecord) -> float:
        """How bad a pass was: on the validation data or, without any, by its training cost."""
        if not self.data.validation:
            return record["cost"]
        score = record.get(f"validation_{self.best_by}")
        # Which metrics the held-out labels define is the same in every pass.
        return record["validation_cost"] if score is None else as_loss(self.best_by, score)

    def best(self) -> PassRecord:
        """Without validation, it is the last pass."""
        if not self.data.validation:
            return self.history[-1]
        return min(reversed(self.history), key=self.loss)

    def state(self) -> dict[str, Any]:
        """As JSON can hold it."""
        state: dict[str, Any] = {"history": self.history, "gradients": self.gradients}
        if self.done:
            state |= {"batch": self.done, "scores": self.running.state(), "seconds": self._seconds}
        return state

    def restore(self, state: Mapping[str, Any]) -> None:
        self.history = state["history"]
        self.gradients = state.get("gradients", {})
        self.done = state.get("batch", 0)
        self._seconds_before = state.get("seconds", 0.0)
        if self.done > self.batches or any(math.isnan(self.loss(row)) for row in self.history):
            raise ValueError("it is of another run")
        if self.done and self.resolved.ranks.is_first:
            self.running.restore(state["scores"])


def checked_best_by(resolved: ResolvedConfig, scores: Scores, has_validation: bool) -> str:
    metric = resolved.config.training.best_by or "cost"
    known = scores.names()
    if metric not in known:
        problem = f"this model has no metric {metric!r}. {suggest(metric, known)}"
    elif metric != "cost" and not has_validation:
        problem = "best_by needs validation data. Add `validation: 0.1` to the data section."
    else:
        return metric
    raise resolved.source.error(("training", "best_by"), problem)
