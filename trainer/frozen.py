"""The outputs of frozen layers, which are computed once and not in every pass."""

from __future__ import annotations

import logging
import time
import zlib
from collections.abc import Collection, Mapping

import numpy as np

from oarlock.data import cache
from oarlock.data.dataset import Dataset, Stored
from oarlock.data.store import Store, stored
from oarlock.graph.graph import Graph
from oarlock.graph.node import Node
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.layers.custom import Custom
from oarlock.model.resolved import ResolvedConfig
from oarlock.model.settings.augment import augmented_layers
from oarlock.proto import ModelConfig
from oarlock.runtime.engine import Engine, Request
from oarlock.trainer.datasets import RunData
from oarlock.values.ragged import rows_of

_FEWEST_FLOPS = 10_000  # of a row; less is sooner computed than stored
_WIDEST = 1 << 16  # values in a row
_LARGEST_IN_MEMORY = 1 << 28  # bytes
_SECONDS_BETWEEN_LINES = 30
_log = logging.getLogger(__name__)


def _is_fixed(node: Node, graph: Graph) -> bool:
    """Whether a layer gives the same for the same row, in every step of training."""
    config = node.config
    is_random = config.drop_rate or config.attention_drop_rate or isinstance(node.layer, Custom)
    mixes_rows = config.HasField("use_global_stats") and not config.use_global_stats
    if node.layer.is_random or node.layer.needs_whole_batch:
        return False
    is_static = all(graph.parameters[each.name].config.is_static for each in node.layer.parameters)
    is_apart = node.is_cost or node.layer.extras or node.name in graph.within
    return is_static and not (is_random or mixes_rows or is_apart)


def _last_fixed_layers(resolved: ResolvedConfig) -> list[str]:
    """The layers that are worth computing once, and that a changing layer reads."""
    graph = resolved.graph
    if resolved.config.training.prev_batch_state or graph.config.evaluators:
        return []
    augmented = augmented_layers(resolved.config.data.augment, graph)
    fixed: set[str] = set()
    read: dict[str, None] = {}
    for node in graph.needed_for(graph.objective):
        if fixed.issuperset(node.sources) and _is_fixed(node, graph) and node.name not in augmented:
            fixed.add(node.name)
        else:
            read |= dict.fromkeys(name for name in node.sources if name in fixed)

    def is_worthwhile(name: str) -> bool:
        before = graph.needed_for([name])
        spec = graph.values[name]
        is_storable = name not in graph.sequences and not spec.ids and spec.size <= _WIDEST
        flops = sum(node.layer.flops for node in before if node.layer.parameters)
        return is_storable and flops >= _FEWEST_FLOPS and any(node.is_data for node in before)

    return list(filter(is_worthwhile, read))


def _subgraph(graph: Graph, outputs: Collection[str], fed: Collection[str] = ()) -> Graph:
    """The layers that lead to `outputs`, with a data layer in the place of each that is `fed`."""
    needed = set(outputs)
    for node in reversed(graph.nodes()):
        if node.name in needed and node.name not in fed:
            needed.update(node.sources)
    model = ModelConfig(output_layer_names=outputs)
    static = set[str]()
    for node in (each for each in graph.nodes() if each.name in needed):
        if node.name in fed or node.is_data:
            spec = graph.data.get(node.name, node.spec)
            layer = model.layers.add(name=node.name, type="data", shape=spec.shape, pixels=False)
            if node.is_data:
                layer.CopyFrom(node.config)
        else:
            model.layers.append(node.config)
            static.update(each.name for each in node.layer.parameters)
    for name in sorted(static.intersection(graph.frozen_parameters())):
        model.parameters.add(name=name, is_static=True)
    return Graph(model, graph.source)


class FrozenFeatures:
    """A model in two parts: frozen layers, and the `head`, which is fed their outputs."""

    def __init__(self, resolved: ResolvedConfig, layers: list[str]) -> None:
        self._resolved = resolved
        self._layers = layers
        self._body = _subgraph(resolved.graph, layers)
        self.head = _subgraph(resolved.graph, list(resolved.graph.objective), fed=layers)

    @classmethod
    def of(cls, resolved: ResolvedConfig) -> FrozenFeatures | None:
        """None if nothing is frozen, or if dropout or augmentation changes what is."""
        if resolved.config.data.HasField("forecast"):  # its parts have different columns
            return None
        layers = _last_fixed_layers(resolved)
        return cls(resolved, layers) if layers else None

    def fed_to_head(self, data: RunData, kernels: Kernels, weights: Mapping[str, Array]) -> RunData:
        """The training and the validation data, as the head takes them."""
        given = data.train.columns
        inputs = Dataset({name: given[name] for name in self._body.data})
        own = {name: weights[name] for name in self._body.parameters}
        columns = {**given, **self._features(inputs, kernels, own)}
        columns = {name: columns[name] for name in self.head.data}
        validation = data.validation and data.validation.with_columns(columns)
        return data._replace(train=data.train.with_columns(columns), validation=validation)

    def _features(
        self, inputs: Dataset, kernels: Kernels, weights: Mapping[str, Array]
    ) -> dict[str, Stored]:
        """The features of every row. They are cached, so that resuming need not wait for them."""
        config = self._resolved.config
        ranks = self._resolved.ranks
        entry = cache.Entry(
            ("features", inputs.fingerprint()),
            [
                self._body.config.SerializeToString(deterministic=True),
                [each for each in config.data.columns if each.layer in self._body.data],
                [zlib.crc32(each.data) for each in weights.values()],
                # These bear on the rounding.
                (type(kernels), kernels.threads, config.training.batch_size, ranks.count),
            ],
        )
        cached = stored(entry)
        if all(ranks.exchange(bool(cached))) and cached:
            columns = cached[0]
        else:
            store = Store(entry, is_costly=True)
            self._compute(inputs, Engine(self._body, kernels, 0, weights), store)
            columns = store.finish([], keep=True)
        return {name: _in_memory_if_small(column) for name, column in columns.items()}

    def _compute(self, inputs: Dataset, engine: Engine, store: Store) -> None:
        ranks = self._resolved.ranks
        request = Request(tuple(self._layers))
        _log.info("Running the frozen layers once, on %s samples.", f"{len(inputs):,}")
        due = time.monotonic() + _SECONDS_BETWEEN_LINES
        done = 0
        for batch in inputs.batches(self._resolved.config.training.batch_size, ranks=ranks):
            own = {}
            if len(next(iter(batch.values()))):  # a rank's share may be empty
                plan = engine.forward(batch, request)
                own = {name: rows_of(plan.result(name)) for name in self._layers}
            for share in filter(None, ranks.exchange(own)):
                store.add(share)
                done += len(share[self._layers[0]])
            if time.monotonic() >= due:
                _log.info("frozen layers, sample %s/%s", f"{done:,}", f"{len(inputs):,}")
                due = time.monotonic() + _SECONDS_BETWEEN_LINES


def _in_memory_if_small(column: Stored) -> Stored:
    is_small = isinstance(column, np.ndarray) and column.nbytes <= _LARGEST_IN_MEMORY
    return np.array(column) if is_small else column
