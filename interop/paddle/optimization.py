"""An OptimizationConfig as our optimizer section.

The old engine summed the cost of a batch, and ours takes the mean, so its gradients were B times
as large. Each setting is scaled so that the steps stay the same.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator

from oarlock.interop.paddle.schema_pb2 import OptimizationConfig
from oarlock.proto import TrainerConfig

# Each with the fields that it reads, and the power of B that multiplies them.
_ADAM = {"adam_beta1": 0, "adam_beta2": 0}
_METHODS: dict[str, dict[str, int]] = {
    "momentum": {"learning_rate": 1},
    "torch_momentum": {"learning_rate": 1},
    "adagrad": {"learning_rate": 0, "ada_epsilon": -2},
    "decayed_adagrad": {"learning_rate": 0, "ada_epsilon": -2, "ada_rou": 0},
    "rmsprop": {"learning_rate": 0, "ada_epsilon": -2, "ada_rou": 0},
    "adadelta": {"learning_rate": 1, "ada_epsilon": -2, "ada_rou": 0},
    "adam": {"learning_rate": 0, "adam_epsilon": -1, **_ADAM},
    "adamax": {"learning_rate": 0, **_ADAM},
}
_SCHEDULES = ("poly", "caffe_poly", "exp", "discexp", "linear", "manual", "pass_manual")
_log = logging.getLogger(__name__)


def convert(old: OptimizationConfig, config: TrainerConfig) -> Iterator[str]:
    """Writes the old settings into `config`, and yields those that it cannot convert."""
    new = config.optimizer
    size = max(old.batch_size, 1)
    config.training.batch_size = size
    if old.algorithm not in ("sgd", "async_sgd"):
        yield f"the algorithm {old.algorithm!r}"
    if old.shrink_parameter_value:
        yield "shrink_parameter_value"
    if old.average_window:
        new.unsupported.append("average_window")
    if old.learning_method not in _METHODS:
        yield f"the learning method {old.learning_method!r}"
        return
    new.formulas = "paddle"
    new.learning_method = old.learning_method
    powers = _METHODS[old.learning_method]
    for key, power in powers.items():
        setattr(new, key, getattr(old, key) * size**power)
    if old.gradient_clipping_threshold > 0:
        new.gradient_clipping_threshold = old.gradient_clipping_threshold / size
    schedule = old.learning_rate_schedule
    a = old.learning_rate_decay_a
    b = old.learning_rate_decay_b
    if schedule == "constant" or (schedule == "poly" and not a * b):
        return
    if schedule not in _SCHEDULES:
        yield f"the schedule {schedule!r}"
    elif old.learning_method in ("adagrad", "adam", "adamax"):
        _log.warning("the old %s ignored its schedule, so that is left out.", old.learning_method)
    elif "manual" in schedule:
        new.learning_rate_schedule = schedule
        new.learning_rate_args = old.learning_rate_args
    else:
        scale = size ** powers["learning_rate"] if schedule == "linear" else 1  # they are rates
        new.learning_rate_schedule = schedule
        new.learning_rate_decay_a = a * scale
        new.learning_rate_decay_b = b * scale
