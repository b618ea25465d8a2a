"""A config that has passed every check that needs no data and no arrays."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from oarlock.errors import out_of_range, suggest
from oarlock.graph.graph import Graph
from oarlock.kernels.interface import Array, Kernels
from oarlock.proto import ParameterConfig, TrainerConfig
from oarlock.proto.config import Config
from oarlock.proto.source import Source
from oarlock.proto.vocabularies import apply_sizes, check_text_settings, vocabularies
from oarlock.trainer.advice import doubts
from oarlock.trainer.schedules import SCHEDULES

if TYPE_CHECKING:
    from oarlock.graph.engine import Engine

_log = logging.getLogger(__name__)
_METHODS = ("adam", "momentum", "sgd")
_CHOICES = {"learning_method": _METHODS, "learning_rate_schedule": tuple(SCHEDULES)}
_RANGES = {
    ("data", "validation"): (0, 1),
    ("optimizer", "learning_rate"): (0, math.inf),
    ("optimizer", "momentum"): (0, 1),
    ("optimizer", "adam_beta1"): (0, 1),
    ("optimizer", "adam_beta2"): (0, 1),
    ("optimizer", "adam_epsilon"): (1e-30, math.inf),  # 0 would divide a zero gradient by zero
    ("optimizer", "gradient_clipping_norm"): (0, math.inf),
    ("optimizer", "gradient_clipping_threshold"): (0, math.inf),
    ("training", "batch_size"): (1, math.inf),
    ("training", "num_passes"): (1, math.inf),
}
_UNSUPPORTED_IN_TRAINING = ("decay_rate_l1", "update_hooks")


class Job(NamedTuple):
    config: TrainerConfig  # resolved: layer names, inputs and defaults are written out
    graph: Graph

    @property
    def source(self) -> Source:
        return self.graph.source

    def start(self, kernels: Kernels, weights: Mapping[str, Array] | None) -> Engine:
        from oarlock.graph.engine import Engine  # only now, since it imports NumPy

        training = self.config.training
        return Engine(self.graph, kernels, training.seed, weights, training.prev_batch_state)

    def require_training_data(self) -> None:
        if not self.config.data.train:
            problem = (
                "there is no training data. Add `data: {train: FILE}`, or --set data.train=FILE."
            )
            raise self.source.error(("data",), problem)

    def require_trainable(self) -> None:
        graph = self.graph
        graph.require_objective()
        if all(graph.parameters[name].config.is_static for name in graph.objective_parameters()):
            problem = "there is nothing to train: no cost depends on a parameter that can change."
            raise self.source.error(("model",), problem)
        for index, entry in enumerate(self.config.model.parameters):
            if key := _unsupported(entry):
                raise self.source.error(
                    ("model", "parameters", index, key),
                    f"parameter {entry.name!r}: this version cannot train with {key}. Remove it.",
                )
        self.warn_of_doubts()

    def warn_of_doubts(self) -> None:
        for doubt in doubts(self.config, self.graph):
            _log.warning("%s", doubt)


def prepare(config: Config) -> Job:
    """Reads no data, unless there is a vocabulary to fit: the model's sizes depend on that."""
    _check_settings(config)
    check_text_settings(config)
    if config.message.data.train and not all(vocabularies(config.message.data).values()):
        from oarlock.trainer.run_data import fit_vocabularies

        fit_vocabularies(config)
    apply_sizes(config)
    graph = Graph(config.message.model, config.source)
    if config.message.training.prev_batch_state:
        graph.require_carriable()
    resolved = TrainerConfig()
    resolved.CopyFrom(config.message)
    resolved.model.CopyFrom(graph.config)
    # Written out, so that a stored config keeps its meaning whatever later defaults are.
    for section in (resolved.optimizer, resolved.training):
        for field in section.DESCRIPTOR.fields:
            if field.has_default_value and _applies(field.name, resolved.optimizer.learning_method):
                setattr(section, field.name, getattr(section, field.name))
    return Job(resolved, graph)


def _unsupported(entry: ParameterConfig) -> str | None:
    return next((key for key in _UNSUPPORTED_IN_TRAINING if getattr(entry, key)), None)


def _applies(key: str, method: str) -> bool:
    return key != "momentum" if method == "adam" else not key.startswith("adam_")


def _check_settings(config: Config) -> None:
    message, source = config
    optimizer = message.optimizer
    for key, choices in _CHOICES.items():
        if (choice := getattr(optimizer, key)) not in choices:
            problem = f"unknown {key} {choice!r}. {suggest(choice, choices)}"
            raise source.error(("optimizer", key), problem)
    for (section, key), limits in _RANGES.items():
        value = getattr(getattr(message, section), key)
        if fault := out_of_range(f"{section}.{key}", value, *limits):
            raise source.error((section, key), fault)
    if message.training.prev_batch_state and message.training.batch_by_length:
        problem = "prev_batch_state needs the samples in order. Turn batch_by_length off."
        raise source.error(("training", "batch_by_length"), problem)
    # With no method named, `momentum: 0.9` would quietly train with Adam.
    if optimizer.momentum and not optimizer.HasField("learning_method"):
        problem = (
            "momentum is set, but the default method is adam. Add `learning_method: momentum`."
        )
        raise source.error(("optimizer", "momentum"), problem)
