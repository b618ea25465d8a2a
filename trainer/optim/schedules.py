"""Learning-rate schedules. The rate follows from the step and the scores so far."""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterable, Mapping

from oarlock.proto import OptimizerConfig
from oarlock.trainer.optim.paddle_caffe_schedules import FORMULAS, MANUAL, old_rate

# Each with the fields that it reads, and their defaults.
SCHEDULES: dict[str, Mapping[str, float | None]] = {
    "constant": {},
    "cosine": {},
    "one_cycle": {},
    "polynomial": {"schedule_power": 1},
    "step": {"schedule_factor": 0.1, "schedule_passes": None, "schedule_steps": None},
    "exponential": {"schedule_factor": 0.9, "schedule_passes": None, "schedule_steps": None},
    "plateau": {"schedule_factor": 0.1, "schedule_patience": 2},
    **{name: {"learning_rate_decay_a": None, "learning_rate_decay_b": None} for name in FORMULAS},
    **{name: {"learning_rate_args": None} for name in MANUAL},
}
_CYCLE_RISE, _CYCLE_START, _CYCLE_END = 0.3, 1 / 25, 1 / 25e4
_NOTICEABLE = 1e-4  # the share by which a score must beat the best to end a plateau


def _wave(start: float, end: float, done: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * min(done, 1))) / 2


class Schedule:
    """With no `total_steps`, what depends on the length of a pass or of the run does not happen."""

    def __init__(
        self,
        config: OptimizerConfig,
        total_steps: int | None,
        passes: int,
        first_step: int = 0,
        batch_size: int = 1,
    ) -> None:
        self._first_step, self._batch_size = first_step, batch_size
        self._config, self._total = config, total_steps or math.inf
        per_pass = self._per_pass = self._total / passes
        self.warmup = config.warmup_steps or round(
            config.warmup_passes * (total_steps or 0) / passes
        )
        self._marks: list[float] = [*config.schedule_steps] or [
            n * per_pass for n in config.schedule_passes or [1]
        ]
        self._plateaus = 0

    def observe(self, losses: Iterable[float]) -> None:
        """Takes the score of every pass so far; lower is better."""
        best, waited, self._plateaus = math.inf, 0, 0
        for loss in losses:
            if loss + _NOTICEABLE * abs(loss) < best:
                best, waited = loss, 0
            elif (waited := waited + 1) > self._config.schedule_patience:
                self._plateaus, waited = self._plateaus + 1, 0

    def rate(self, step: int) -> float:
        """Steps count from 0."""
        step -= self._first_step
        rate = max(
            self._scheduled(step), min(self._config.min_learning_rate, self._config.learning_rate)
        )
        return rate * (step + 1) / self.warmup if step < self.warmup else rate

    def _scheduled(self, step: int) -> float:
        config, marks = self._config, self._marks
        top, bottom, factor = config.learning_rate, config.min_learning_rate, config.schedule_factor
        since, length = max(step - self.warmup, 0), max(self._total - self.warmup, 1)
        match config.learning_rate_schedule:
            case "cosine":
                return _wave(top, min(bottom, top), since / length)
            case "polynomial":
                left = max(1 - since / length, 0)
                return bottom + (top - bottom) * math.pow(left, config.schedule_power)
            case "one_cycle" if math.isfinite(length):
                peak = _CYCLE_RISE * length - 1
                if since < peak:
                    return _wave(top * _CYCLE_START, top, since / peak)
                return _wave(top, top * _CYCLE_END, (since - peak) / (length - 1 - peak))
            case "step":
                drops = step // marks[0] if len(marks) == 1 else bisect.bisect(sorted(marks), step)
                return top * math.pow(factor, drops)
            case "exponential":
                return top * math.pow(factor, since / marks[0])
            case "plateau":
                return top * factor**self._plateaus
            case "pass_manual":
                return old_rate(config, step // self._per_pass)
            case name if name in (*FORMULAS, *MANUAL):
                if config.formulas == "paddle":  # it counted the samples, with this batch's
                    return old_rate(config, (step + 1) * self._batch_size)
                return old_rate(config, step // (config.accumulate_batches or 1))
        return top
