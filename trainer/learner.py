"""A network with its optimizer and schedule: the training step."""

from __future__ import annotations

import math
from collections.abc import Mapping

from oarlock.errors import RunError
from oarlock.feed import Feed
from oarlock.graph.engine import Request
from oarlock.graph.plan import Plan
from oarlock.kernels.interface import Array, Kernels
from oarlock.trainer.job import Job
from oarlock.trainer.optimizer import Optimizer
from oarlock.trainer.schedules import SCHEDULES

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
        self.steps = 0
        self._total_steps = total_steps or math.inf
        self._base_rate = job.config.optimizer.learning_rate
        self._schedule = SCHEDULES[job.config.optimizer.learning_rate_schedule]

    @property
    def rate(self) -> float:
        """The learning rate of the next step."""
        return self._base_rate * self._schedule(min(self.steps / self._total_steps, 1))

    def step(self, feed: Feed) -> tuple[float, Plan]:
        """The mean cost before the update, and the plan that holds the forward pass."""
        self.engine.use_randomness_of(self.steps)
        plan = self.engine.forward(feed, TRAINING)
        cost = plan.cost(mean=True)
        if not math.isfinite(cost):
            raise RunError(
                f"training diverged at step {self.steps + 1}: {plan.not_finite_origin()}. "
                + DIVERGENCE_FIX
            )
        plan.backward(mean=True)
        self.optimizer.update(self.rate, self.steps + 1)
        self.steps += 1
        return cost, plan
