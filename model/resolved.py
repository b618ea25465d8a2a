"""A config that has passed every check that needs no data and no arrays."""

from __future__ import annotations

import logging
from typing import NamedTuple

from oarlock.data.table import Table
from oarlock.graph.graph import Graph
from oarlock.kernels.reference import Kernels
from oarlock.model.preprocessing import settle
from oarlock.model.settings import check_patience, check_settings, settle_split, write_out_defaults
from oarlock.model.settings.advice import likely_mistakes, require_softmax, require_supported
from oarlock.model.settings.augment import augmented_layers
from oarlock.proto import TrainerConfig
from oarlock.proto.config import Config
from oarlock.proto.source import Source
from oarlock.runtime.engine import Engine, Weights, start
from oarlock.system.ranks import ALONE, Ranks

_log = logging.getLogger(__name__)


class ResolvedConfig(NamedTuple):
    """A checked config with its graph: what training, scoring and predicting start from."""

    config: TrainerConfig  # layer names, inputs and defaults are written out
    graph: Graph
    ranks: Ranks = ALONE  # those that share each of its batches

    @property
    def source(self) -> Source:
        return self.graph.source

    @property
    def as_config(self) -> Config:
        return Config(self.config, self.source)

    def start(self, kernels: Kernels, weights: Weights) -> Engine:
        """An engine for the graph. Parameters that `weights` lacks are drawn from the seed."""
        return start(self.config, self.graph, kernels, weights, self.ranks)

    def require_training_data(self, train_table: Table | None = None) -> None:
        """Refuses a run that has neither a data.train nor a table in memory in its place."""
        if train_table is not None:
            check_patience(self.as_config)
        elif not self.config.data.train:
            problem = (
                "there is no training data. Add `data: {train: FILE}`, or --set data.train=FILE."
            )
            raise self.source.error(("data",), problem)
        if not self.graph.data:
            raise self.source.error(("model",), "the model has no data layer to feed. Add one.")

    def require_trainable(self) -> None:
        """Refuses a config that can predict but not train, and warns of likely mistakes."""
        require_supported(self.config, self.source)
        graph = self.graph
        graph.require_objective()
        require_softmax(graph)
        if not any(graph.parameters[name].learns for name in graph.objective_parameters()):
            problem = "there is nothing to train: no cost depends on a parameter that can change."
            raise self.source.error(("model",), problem)
        for index, entry in enumerate(self.config.model.parameters):
            if entry.update_hooks:
                raise self.source.error(
                    ("model", "parameters", index, "update_hooks"),
                    f"parameter {entry.name!r}: this version cannot train with update_hooks. "
                    "Remove it.",
                )
        for node in graph.needed_for(graph.objective):
            is_alone = self.config.training.batch_size == 1 and node.name not in graph.sequences
            if is_alone and node.layer.needs_two_rows(train=True):
                raise graph.lone_row_error(node, "Raise training.batch_size, or use layer_norm.")
        self.warn_of_likely_mistakes()

    def fewest_rows(self, train: bool) -> int:
        """The fewest rows that a batch can have: two where a layer takes statistics over them."""
        nodes = self.graph.needed_for(self.graph.objective)
        return 2 if any(node.layer.needs_two_rows(train) for node in nodes) else 1

    def warn_of_likely_mistakes(self) -> None:
        for warning in likely_mistakes(self.config, self.graph):
            _log.warning("%s", warning)


def prepare(config: Config, train_table: Table | None = None) -> ResolvedConfig:
    """Checks a config and resolves it.

    It reads no data, unless there is preprocessing to fit: the model's sizes depend on that.
    `train_table` is fitted on in place of data.train.
    """
    check_settings(config)
    settle_split(config)
    if config.message.data.columns or config.message.data.HasField("text"):
        settle(config, train_table)
    graph = Graph(config.message.model, config.source)
    if config.message.training.prev_batch_state:
        graph.require_carriable()
    resolved = TrainerConfig()
    resolved.CopyFrom(config.message)
    resolved.model.CopyFrom(graph.config)
    write_out_defaults(resolved)
    augmented_layers(resolved.data.augment, graph)  # for its checks
    return ResolvedConfig(resolved, graph)
