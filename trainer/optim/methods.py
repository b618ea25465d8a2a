"""The optimizers by name, each with its rule, its memory, and PyTorch's defaults."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from oarlock.proto import OptimizerConfig


class Method(NamedTuple):
    rule: str  # of the update kernel, or an old system's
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


def methods_for(config: OptimizerConfig) -> Mapping[str, Method]:
    return FORMULAS[config.formulas or "pytorch"]


def method_of(config: OptimizerConfig) -> Method:
    return methods_for(config)[config.learning_method]
