"""A config that has passed every check that needs no data and no arrays."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, NamedTuple

from oarlock.graph.graph import Graph
from oarlock.kernels.reference import Kernels
from oarlock.proto import TrainerConfig
from oarlock.proto.config import Config
from oarlock.proto.source import Source
from oarlock.system.ranks import ALONE, Ranks
from oarlock.trainer.advice import doubts, require_softmax, require_supported
from oarlock.trainer.augment_settings import pictures
from oarlock.trainer.settings import check_settings, settle_split, write_out_defaults

if TYPE_CHECKING:
    from oarlock.runtime.engine import Engine, Weights

_log = logging.getLogger(__name__)


class ResolvedConfig(NamedTuple):
    config: TrainerConfig  # resolved: layer names, inputs and defaults are written out
    graph: Graph
    ranks: Ranks = ALONE  # those that share each of its batches

    @property
    def source(self) -> Source:
        return self.graph.source

    @property
    def as_config(self) -> Config:
        return Config(self.config, self.source)

    def start(self, kernels: Kernels, weights: Weights) -> Engine:
        from oarlock.runtime.engine import start  # only now, since it imports NumPy

        return start(self.config, self.graph, kernels, weights, self.ranks)

    def require_training_data(self) -> None:
        if not self.config.data.train:
            problem = (
                "there is no training data. Add `data: {train: FILE}`, or --set data.train=FILE."
            )
            raise self.source.error(("data",), problem)
        if not self.graph.data:
            raise self.source.error(("model",), "the model has no data layer to feed. Add one.")

    def require_trainable(self) -> None:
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
        """In one batch."""
        return 1 + any(
            n.layer.needs_two_rows(train) for n in self.graph.needed_for(self.graph.objective)
        )

    def warn_of_likely_mistakes(self) -> None:
        for doubt in doubts(self.config, self.graph):
            _log.warning("%s", doubt)


def prepare(config: Config) -> ResolvedConfig:
    """Reads no data, unless there is preprocessing to fit: the model's sizes depend on that."""
    check_settings(config)
    settle_split(config)
    if config.message.data.columns or config.message.data.HasField("text"):
        from oarlock.model.preprocessing import settle

        settle(config)
    graph = Graph(config.message.model, config.source)
    if config.message.training.prev_batch_state:
        graph.require_carriable()
    resolved = TrainerConfig()
    resolved.CopyFrom(config.message)
    resolved.model.CopyFrom(graph.config)
    write_out_defaults(resolved)
    pictures(resolved.data.augment, graph)
    return ResolvedConfig(resolved, graph)
