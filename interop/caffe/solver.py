"""A solver as our optimizer and training sections."""

from __future__ import annotations

from typing import Any

from oarlock.interop.caffe import schema_pb2 as caffe
from oarlock.interop.caffe.layer_syntax import tidy
from oarlock.proto import OptimizerConfig, TrainerConfig
from oarlock.proto.source import Source


def _method(solver: caffe.Solver) -> dict[str, Any] | None:
    name = (
        caffe.Solver.Type.Name(solver.solver_type)
        if solver.HasField("solver_type")
        else solver.type
    )
    momentum = tidy(solver.momentum)
    delta = tidy(solver.delta)
    methods: dict[str, dict[str, Any]] = {
        "sgd": {"momentum": momentum},
        "nesterov": {"momentum": momentum},
        "adagrad": {"ada_epsilon": delta},
        "rmsprop": {"ada_rou": tidy(solver.rms_decay), "ada_epsilon": delta},
        "adadelta": {"ada_rou": momentum, "ada_epsilon": delta},
        "adam": {
            "adam_beta1": momentum,
            "adam_beta2": tidy(solver.momentum2),
            "adam_epsilon": delta,
        },
    }
    name = name.lower()
    if name not in methods:
        return None
    return {"learning_method": name, **methods[name]}


def _schedule(solver: caffe.Solver) -> dict[str, Any] | None:
    gamma = tidy(solver.gamma)
    power = tidy(solver.power)
    marks = sorted(solver.stepvalue)
    if solver.lr_policy == "fixed" or (solver.lr_policy == "multistep" and not marks):
        return {}
    if solver.lr_policy == "multistep":  # each factor holds up to and including its update
        lasts = enumerate([*(mark - 1 for mark in marks), marks[-1]])
        pieces = ",".join(f"{last}:{gamma ** min(count, 64):.9g}" for count, last in lasts)
        return {"learning_rate_schedule": "manual", "learning_rate_args": pieces}
    known = {
        "step": ("discexp", gamma, solver.stepsize),
        "exp": ("exp", gamma, 1),
        "inv": ("poly", gamma, power),
        "poly": ("caffe_poly", solver.max_iter, power),
        "sigmoid": ("sigmoid", gamma, solver.stepsize),
    }.get(solver.lr_policy)
    keys = "learning_rate_schedule", "learning_rate_decay_a", "learning_rate_decay_b"
    return dict(zip(keys, known, strict=True)) if known else None


def convert(solver: caffe.Solver, source: Source) -> TrainerConfig:
    """A config with the solver's settings, and no model yet."""
    method = _method(solver)
    schedule = _schedule(solver)
    batches = max(solver.iter_size, 1)
    decay = {"L2": "decay_rate", "L1": "decay_rate_l1"}.get(solver.regularization_type)
    for key, found in (("type", method), ("lr_policy", schedule), ("regularization_type", decay)):
        if found is None:
            source.refuse(f"the {key} {getattr(solver, key)!r}", "the solver", (key,))
    fields = {"learning_rate": tidy(solver.base_lr), **(method or {}), **(schedule or {})}
    config = TrainerConfig(optimizer=OptimizerConfig(formulas="caffe", **fields))
    optimizer = config.optimizer
    training = config.training
    if solver.weight_decay:
        setattr(optimizer, decay or "decay_rate", tidy(solver.weight_decay))
    if batches > 1:
        optimizer.accumulate_batches = batches
    if solver.clip_gradients > 0:  # Caffe clips the sum of the batches, and we their mean
        optimizer.gradient_clipping_norm = tidy(solver.clip_gradients) / batches
    for key, count in (
        ("num_steps", solver.max_iter),
        ("saving_period_by_batches", solver.snapshot),
    ):
        if count > 0:
            setattr(training, key, count * batches)
    if solver.random_seed >= 0:
        training.seed = solver.random_seed
    return config
