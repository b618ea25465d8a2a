"""Learning-rate schedules. The rate follows from the step and the scores so far."""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterable

from oarlock.model.settings.optimizer import DECAY_SCHEDULES, MANUAL_SCHEDULES
from oarlock.proto import OptimizerConfig
from oarlock.trainer.optim.paddle_caffe import scheduled_rate

_CYCLE_RISE = 0.3
_CYCLE_START = 1 / 25
_CYCLE_END = 1 / 25e4
_NOTICEABLE = 1e-4  # the share by which a score must beat the best to end a plateau


def _cosine(start: float, end: float, done: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * min(done, 1))) / 2


class RateSchedule:
    """The learning rate at each step, with its warm-up.

    With no `total_steps`, what depends on the length of a pass or of the run does not happen.
    """

    def __init__(
        self,
        config: OptimizerConfig,
        total_steps: int | None,
        passes: int,
        first_step: int = 0,
        batch_size: int = 1,
    ) -> None:
        self._first_step = first_step
        self._batch_size = batch_size
        self._config = config
        self._total = total_steps or math.inf
        self._per_pass = self._total / passes
        warmup = config.warmup_passes * total_steps / passes if total_steps else 0
        self.warmup = config.warmup_steps or round(warmup)
        in_passes = [count * self._per_pass for count in config.schedule_passes or [1]]
        self._marks: list[float] = [*config.schedule_steps] or in_passes
        self._plateaus = 0

    def observe(self, losses: Iterable[float]) -> None:
        """Takes the score of every pass so far; lower is better."""
        best = math.inf
        waited = 0
        self._plateaus = 0
        for loss in losses:
            if loss + _NOTICEABLE * abs(loss) < best:
                best = loss
                waited = 0
            elif (waited := waited + 1) > self._config.schedule_patience:
                self._plateaus = self._plateaus + 1
                waited = 0

    def rate(self, step: int) -> float:
        """The rate of a step. Steps count from 0."""
        step -= self._first_step
        rate = max(
            self._scheduled(step), min(self._config.min_learning_rate, self._config.learning_rate)
        )
        return rate * (step + 1) / self.warmup if step < self.warmup else rate

    def _scheduled(self, step: int) -> float:
        config = self._config
        marks = self._marks
        top = config.learning_rate
        bottom = config.min_learning_rate
        factor = config.schedule_factor
        since = max(step - self.warmup, 0)
        length = max(self._total - self.warmup, 1)
        match config.learning_rate_schedule:
            case "cosine":
                return _cosine(top, min(bottom, top), since / length)
            case "polynomial":
                left = max(1 - since / length, 0)
                return bottom + (top - bottom) * math.pow(left, config.schedule_power)
            case "one_cycle" if math.isfinite(length):
                peak = _CYCLE_RISE * length - 1
                if since < peak:
                    return _cosine(top * _CYCLE_START, top, since / peak)
                return _cosine(top, top * _CYCLE_END, (since - peak) / (length - 1 - peak))
            case "step":
                drops = step // marks[0] if len(marks) == 1 else bisect.bisect(sorted(marks), step)
                return top * math.pow(factor, drops)
            case "exponential":
                return top * math.pow(factor, since / marks[0])
            case "plateau":
                return top * factor**self._plateaus
            case "pass_manual":
                return scheduled_rate(config, step // self._per_pass)
            case name if name in (*DECAY_SCHEDULES, *MANUAL_SCHEDULES):
                if config.formulas == "paddle":  # it counted the samples, with this batch's
                    return scheduled_rate(config, (step + 1) * self._batch_size)
                return scheduled_rate(config, step // (config.accumulate_batches or 1))
        return top
