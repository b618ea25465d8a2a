"""A network with its optimizer and schedule: the training step."""

from __future__ import annotations

import math
from collections.abc import Mapping

from oarlock.errors import RunError
from oarlock.feed import Feed
from oarlock.graph.engine import Request
from oarlock.graph.plan import Plan
from oarlock.kernels.interface import Array, Kernels
from oarlock.trainer.augment import Augmenter
from oarlock.trainer.augment_settings import pictures
from oarlock.trainer.job import Job
from oarlock.trainer.optimizer import Optimizer
from oarlock.trainer.schedules import Schedule

TRAINING = Request(objective=True, train=True)
DIVERGENCE_FIX = "Lower optimizer.learning_rate, or scale the data to about 1."


class Learner:
    def __init__(
        self,
        job: Job,
        kernels: Kernels,
        weights: Mapping[str, Array] | None,
        total_steps: int | None = None,
    ) -> None:
        self.engine = job.start(kernels, weights)
        self.optimizer = Optimizer(job.config.optimizer, self.engine)
        self.schedule = Schedule(job.config.optimizer, total_steps, job.config.training.num_passes)
        self.steps = 0  # one for each batch
        self._waiting, self._batches_per_update = 0, job.config.optimizer.accumulate_batches or 1
        augment, seed = job.config.data.augment, job.config.training.seed
        changed = pictures(augment, job.graph)
        self._augmenter = Augmenter(augment, changed, kernels, seed) if changed else None

    @property
    def rate(self) -> float:
        """The learning rate of the next step."""
        return self.schedule.rate(self.steps)

    def _augment(self, plan: Plan) -> None:
        if self._augmenter:
            self._augmenter.apply(plan, self.steps)

    def step(self, feed: Feed) -> tuple[float, Plan]:
        """The mean cost before the update, and the plan that holds the forward pass."""
        self.engine.use_randomness_of(self.steps)
        plan = self.engine.forward(feed, TRAINING, self._augment)
        cost = plan.cost(mean=True)
        if not math.isfinite(cost):
            raise RunError(
                f"training diverged at step {self.steps + 1}: {plan.not_finite_origin()}. "
                + DIVERGENCE_FIX
            )
        plan.backward(mean=True)
        self.optimizer.gather(max(1, len(plan.value(next(iter(plan.objective))))))
        self.steps, self._waiting = self.steps + 1, self._waiting + 1
        if self._waiting == self._batches_per_update:
            self.flush()
        return cost, plan

    def flush(self) -> None:
        """Makes an update of the batches that are waiting for one, if any."""
        if self._waiting:
            self.optimizer.update(self.schedule.rate(self.steps - 1))
            self._waiting = 0
