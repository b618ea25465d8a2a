"""Rescales the heads of an earlier model that is far off on the new data.

A head that is confidently wrong, or wrong in size, takes longer to mend by small steps than a fresh
one takes to learn. Rescaling it keeps what the layers before it have learned.
"""

from __future__ import annotations

import functools
import logging
from collections.abc import Mapping

import numpy as np

from oarlock.data.dataset import Batch, Dataset
from oarlock.errors import listed
from oarlock.graph.predictions import OutputLayers, output_layers
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.model.resolved import ResolvedConfig
from oarlock.runtime.engine import Engine, Request
from oarlock.values.ragged import rows_of

_log = logging.getLogger(__name__)
_SAMPLES = 256
_WORTHWHILE = 0.5  # of the cost: a head is left alone unless rescaling takes off more
_MOST_HALVINGS = 5
_OF_CLASSES = ("cross_entropy", "multi_binary_label_cross_entropy", "crf")
_OF_NUMBERS = ("square_error", "smooth_l1")

Arrays = Mapping[str, Array]


class _Sample:
    """A few batches of training rows, on which to try weights."""

    def __init__(self, resolved: ResolvedConfig, data: Dataset, kernels: Kernels) -> None:
        self._resolved = resolved
        self._data = data
        self._kernels = kernels

    @functools.cached_property
    def _batches(self) -> list[Batch]:
        training = self._resolved.config.training
        samples = np.random.default_rng(training.seed).permutation(self._data.samples())
        samples = samples[: max(training.batch_size, _SAMPLES)]
        parts = np.array_split(samples, max(1, len(samples) // training.batch_size))
        return [self._data.batch(part) for part in parts]

    def fed(self, layer: str) -> Array:
        return np.concatenate([rows_of(batch[layer]) for batch in self._batches])

    def output(self, layer: str, weights: Arrays) -> Array:
        engine = Engine(
            self._resolved.graph, self._kernels, self._resolved.config.training.seed, weights
        )
        request = Request((layer,), train=True)  # batch norm's own statistics are of the old data
        return np.concatenate(
            [rows_of(engine.forward(batch, request).result(layer)) for batch in self._batches]
        )


def _softened(head: OutputLayers, sample: _Sample, weights: Arrays) -> Arrays:
    """The head's parameters, halved for as long as that lowers its cost."""
    cost = head.after[0].name
    own = {each.name: weights[each.name] for each in head.layers[0].layer.parameters}
    first = lowest = sample.output(cost, weights).sum()
    for _ in range(_MOST_HALVINGS):
        halved = {name: value / 2 for name, value in own.items()}
        found = sample.output(cost, {**weights, **halved}).sum()
        if not found < lowest:
            break
        own = halved
        lowest = found
    return own if lowest < _WORTHWHILE * first else {}


def _stretched(head: OutputLayers, sample: _Sample, weights: Arrays) -> Arrays:
    """The head's parameters, with each output put on its least-squares line to the target."""
    node = head.layers[0]
    bias = head.layers[0].parameter("bias")
    is_linear = node.config.type == "fc" and not (node.activation or node.config.transposed)
    cost, *between = head.after
    is_direct = all(each.config.type == "member_mean" for each in between)
    if not (is_linear and bias and head.label and is_direct):
        return {}
    predicted = sample.output(cost.sources[0], weights)
    target = sample.fed(head.label.name).reshape(predicted.shape)
    centred = predicted - predicted.mean(0)
    slope = (centred * target).sum(0) / np.square(centred).sum(0).clip(1e-12)
    offset = target.mean(0) - slope * predicted.mean(0)
    error = np.square(predicted - target).mean()
    least = np.square(slope * predicted + offset - target).mean()
    is_worse_than_the_mean = error > target.var(0).mean()
    if not (is_worse_than_the_mean and least < _WORTHWHILE * error):
        return {}
    own = {each.name: weights[each.name] * slope for each in node.layer.parameters}
    own[bias.name] += offset
    return own


def _is_free(head: OutputLayers, resolved: ResolvedConfig, weights: Arrays) -> bool:
    """Whether it is one layer, whose weights are the earlier model's and are its own to change."""
    node = head.layers[0]
    graph = resolved.graph
    names = {each.name for each in node.layer.parameters}
    others = (each for each in graph.needed_for(graph.objective) if each is not node)
    return (
        len(head.layers) == 1
        and all(name in weights and graph.parameters[name].learns for name in names)
        and not any(each.name in names for other in others for each in other.layer.parameters)
    )


def with_heads_rescaled(
    resolved: ResolvedConfig, data: Dataset, kernels: Kernels, weights: Arrays | None
) -> Arrays | None:
    """The weights that a run on columns starts from. Those that suit its data stay as they are."""
    config = resolved.config
    if weights is None or not config.data.columns or not config.optimizer.learning_rate:
        return weights
    sample = _Sample(resolved, data, kernels)
    rescaled = []
    for head in output_layers(resolved.graph):
        kind = head.after[0].config.type
        if kind in (*_OF_CLASSES, *_OF_NUMBERS) and _is_free(head, resolved, weights):
            rescale = _softened if kind in _OF_CLASSES else _stretched
            if changed := rescale(head, sample, weights):
                weights = {**weights, **changed}
                rescaled.append(head.layers[0].name)
    if rescaled:
        _log.info("Rescaled, for being far off on this data: %s.", listed(rescaled))
    return weights
