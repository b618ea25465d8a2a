"""The methods and schedules that the `optimizer` section can name, and their defaults.

`trainer/optim/` carries them out.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from oarlock.proto import OptimizerConfig


class Method(NamedTuple):
    """A learning_method: its update rule, what it keeps for each weight, and its defaults."""

    rule: str  # of the update kernel, or "paddle" or "caffe"
    slots: tuple[str, ...]
    defaults: Mapping[str, float]  # every field of its own is here


_ADAM = {"learning_rate": 1e-3, "adam_beta1": 0.9, "adam_beta2": 0.999, "adam_epsilon": 1e-8}
_MOMENTUM = Method("momentum", ("velocity",), {"learning_rate": 1e-3, "momentum": 0})
METHODS = {
    "adam": Method("adam", ("mean", "square"), _ADAM),
    "adamw": Method("adam", ("mean", "square"), _ADAM | {"decay_rate": 0.01}),
    "adamax": Method("adamax", ("mean", "peak"), _ADAM | {"learning_rate": 2e-3}),
    "momentum": _MOMENTUM,
    "sgd": _MOMENTUM,
    "nesterov": Method("nesterov", ("velocity",), {"learning_rate": 1e-3, "momentum": 0.9}),
    "adagrad": Method("adagrad", ("square",), {"learning_rate": 0.01, "ada_epsilon": 1e-10}),
    "adadelta": Method(
        "adadelta", ("moved", "square"), {"learning_rate": 1, "ada_rou": 0.9, "ada_epsilon": 1e-6}
    ),
    "rmsprop": Method(
        "rmsprop",
        ("velocity", "square"),
        {"learning_rate": 0.01, "momentum": 0, "ada_rou": 0.99, "ada_epsilon": 1e-8},
    ),
}
_OLD = {"learning_rate": 1e-3, "momentum": 0, "ada_rou": 0.95, "ada_epsilon": 1e-6}
_PADDLE = {
    "momentum": Method("paddle", ("velocity",), _MOMENTUM.defaults),
    "torch_momentum": Method("paddle", ("velocity",), _MOMENTUM.defaults),
    "adagrad": Method(
        "paddle",
        ("velocity", "square"),
        {"learning_rate": 1e-3, "momentum": 0, "ada_epsilon": 1e-6},
    ),
    "decayed_adagrad": Method("paddle", ("velocity", "square"), _OLD),
    "rmsprop": Method("paddle", ("velocity", "square", "mean"), _OLD),
    "adadelta": Method("paddle", ("velocity", "square", "moved"), _OLD),
    "adam": Method("paddle", ("mean", "square"), _ADAM),
    "adamax": Method("paddle", ("mean", "peak"), _ADAM),
}
_CAFFE = {name: METHODS[name] for name in ("adagrad", "adadelta", "rmsprop")} | {
    name: METHODS[name]._replace(rule="caffe") for name in ("sgd", "momentum", "nesterov", "adam")
}
FORMULAS = {"pytorch": METHODS, "paddle": _PADDLE, "caffe": _CAFFE}
OWN_FIELDS = ("momentum", "adam_beta1", "adam_beta2", "adam_epsilon", "ada_rou", "ada_epsilon")

# The schedules of PaddlePaddle and Caffe.
DECAY_SCHEDULES = ("poly", "caffe_poly", "exp", "discexp", "linear", "sigmoid")
MANUAL_SCHEDULES = ("manual", "pass_manual")
_DECAY_FIELDS = {"learning_rate_decay_a": None, "learning_rate_decay_b": None}
# Every schedule, with the fields that it reads and their defaults.
SCHEDULES: dict[str, Mapping[str, float | None]] = {
    "constant": {},
    "cosine": {},
    "one_cycle": {},
    "polynomial": {"schedule_power": 1},
    "step": {"schedule_factor": 0.1, "schedule_passes": None, "schedule_steps": None},
    "exponential": {"schedule_factor": 0.9, "schedule_passes": None, "schedule_steps": None},
    "plateau": {"schedule_factor": 0.1, "schedule_patience": 2},
    **dict.fromkeys(DECAY_SCHEDULES, _DECAY_FIELDS),
    **{name: {"learning_rate_args": None} for name in MANUAL_SCHEDULES},
}


def methods_for(config: OptimizerConfig) -> Mapping[str, Method]:
    """The methods that the config's `formulas` has."""
    return FORMULAS[config.formulas or "pytorch"]


def method_of(config: OptimizerConfig) -> Method:
    return methods_for(config)[config.learning_method]


def manual_pieces(text: str) -> list[tuple[float, float]]:
    """Where each piece of a manual schedule ends, and its factor. Raises ValueError."""
    pairs = (piece.split(":") for piece in text.split(","))
    return [(float(last), float(factor)) for last, factor in pairs]


def find_conflict(optimizer: OptimizerConfig) -> tuple[str, str] | None:
    """A field that does not go with the others, and what is wrong with it."""
    # With no method named, `momentum: 0.9` would quietly train with Adam.
    if optimizer.momentum and not optimizer.HasField("learning_method"):
        fix = "Add `learning_method: momentum`."
        return "momentum", f"momentum is set, but the default method is adam. {fix}"
    top = optimizer.learning_rate or method_of(optimizer).defaults["learning_rate"]
    if optimizer.min_learning_rate > top:
        problem = f"min_learning_rate is above the learning rate, {top}. Lower it."
        return "min_learning_rate", problem
    for stem in ("warmup", "schedule"):
        if getattr(optimizer, f"{stem}_steps") and getattr(optimizer, f"{stem}_passes"):
            return f"{stem}_steps", f"{stem}_steps and {stem}_passes are both set. Remove one."
    if fault := _schedule_fault(optimizer):
        return "learning_rate_schedule", fault
    return None


def _schedule_fault(optimizer: OptimizerConfig) -> str | None:
    name = optimizer.learning_rate_schedule
    marks = optimizer.schedule_passes or optimizer.schedule_steps
    if name == "step" and not marks:
        fix = "Add `schedule_passes: 10` for every 10 passes, or a list of the passes."
        return f"the step schedule needs to know when to step. {fix}"
    if name == "exponential" and len(marks) > 1:
        return "the exponential schedule has one period. Give one number."
    if name in MANUAL_SCHEDULES:
        try:
            manual_pieces(optimizer.learning_rate_args)
        except ValueError:
            return f"{name} needs learning_rate_args, as in 1000:1,2000:0.1."
    if name in DECAY_SCHEDULES:
        a = optimizer.learning_rate_decay_a
        b = optimizer.learning_rate_decay_b
        divisor = {"caffe_poly": a, "exp": b, "discexp": b}.get(name, 1)
        if not (math.isfinite(a + b) and divisor > 0 and (min(a, b) >= 0 or name == "sigmoid")):
            return f"{name} cannot have learning_rate_decay_a {a} and learning_rate_decay_b {b}."
    return None
