"""What a trained model learns from its validation rows: how sure to be, and how far off it is."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from oarlock.data.dataset import Dataset
from oarlock.graph.graph import Graph
from oarlock.graph.node import Node
from oarlock.graph.predictions import Prediction, predictions_of
from oarlock.kernels.types import Array
from oarlock.layers.costs.classification import CrossEntropy
from oarlock.model import forecasting
from oarlock.model.intervals import checksum_of, fit_errors
from oarlock.model.preprocessing import open_pipeline, target_infos
from oarlock.model.resolved import ResolvedConfig
from oarlock.proto import TrainerConfig
from oarlock.proto.trainer_config_pb2 import Calibration, ErrorFit
from oarlock.runtime.engine import Engine, Request
from oarlock.values.ragged import rows_of

_MOST_SAMPLES = 20_000
_MOST_PROBABILITIES = 1 << 20
_MOST_TARGETS = 64
_ROWS_AT_A_KNOT = 80
_TEMPERATURES = np.geomspace(1 / 3, 3, 23)
_PRIOR_SPREAD = 0.25  # of a temperature's logarithm, so that a few rows cannot move it far


def _values(engine: Engine, data: Dataset, size: int, value: str, target: str) -> list[Array]:
    """A value and its target for the samples, or for an even choice of very many."""
    samples = data.samples()[:: len(data) // _MOST_SAMPLES + 1]
    found = []
    for part in np.array_split(samples, max(len(samples) // size, 1)):
        batch = data.batch(part)
        output = rows_of(engine.forward(batch, Request((value,))).result(value))
        found.append((output.reshape(len(part), -1, output.shape[-1]), rows_of(batch[target])))
    return [np.concatenate(each) for each in zip(*found, strict=True)]


def _is_by_row(graph: Graph, prediction: Prediction) -> bool:
    """Whether it is one vector for each sample, and a cost compares it with a data layer."""
    value = prediction.value
    is_vector = value in graph.values and len(graph.values[value].shape) == 1
    is_scored = prediction.cost is not None and prediction.target in graph.data
    return is_vector and is_scored and value not in graph.sequences


def _softmax_layer(graph: Graph, prediction: Prediction) -> Node | None:
    """The fc that gives a prediction's probabilities, if its weights are its own to change."""
    node = graph.get_node(prediction.value)
    if node.config.type == "member_mean":
        node = graph.get_node(node.sources[0])
    names = {each.name for each in node.layer.parameters}
    others = (
        each for other in graph.nodes() if other is not node for each in other.layer.parameters
    )
    is_free = names.isdisjoint([*graph.frozen_parameters(), *(each.name for each in others)])
    is_plain = node.config.type == "fc" and node.activation == "softmax"
    return node if is_plain and is_free else None


def _temperature(probabilities: Array, labels: Array) -> float:
    """The temperature that suits the labels best. `probabilities` is [rows, members, classes]."""
    stride = probabilities.size // _MOST_PROBABILITIES + 1
    logits = np.log(probabilities[::stride].clip(1e-30))
    logits -= logits.max(2, keepdims=True)
    own = labels.ravel()[::stride]

    def surprise(temperature: float) -> float:
        odds = np.exp(logits / np.float32(temperature))
        chances = (odds[np.arange(len(own)), :, own] / odds.sum(2)).mean(1)
        prior = (np.log(temperature) / _PRIOR_SPREAD) ** 2 / 2
        return float(prior - np.log(chances.clip(1e-6)).sum(dtype=float))

    return round(float(min(_TEMPERATURES, key=surprise)), 3)


def _error_fits(resolved: ResolvedConfig, target: str, found: list[Array]) -> Iterator[ErrorFit]:
    """A fit for each of a target's columns, in their own units."""
    (entry,) = (
        e.entry for e in open_pipeline(resolved.as_config).targets if e.entry.layer == target
    )
    predicted, wanted = (each.reshape(len(each), -1).T.astype(float) for each in found)
    for fit, own, truth in zip(entry.fitted, predicted, wanted, strict=True):
        errors = fit_errors(
            own * fit.spread + fit.mean, (truth - own) * fit.spread, _ROWS_AT_A_KNOT
        )
        if fit.never_negative:
            errors.never_negative = True
        yield errors


def calibrate(resolved: ResolvedConfig, engine: Engine, validation: Dataset) -> Calibration:
    """The calibration of the weights that `engine` has, which have not seen `validation`."""
    config = resolved.config
    graph = resolved.graph
    size = config.training.batch_size
    calibration = Calibration(samples=len(validation))
    for each in calibrated_predictions(resolved):
        assert each.target
        head = calibration.heads.add(layer=each.value)
        if config.data.HasField("forecast"):
            head.errors.extend(forecasting.fit_leads(engine, each.value, validation, size))
        elif each.kind == "numbers":
            found = _values(engine, validation, size, each.value, each.target)
            head.errors.extend(_error_fits(resolved, each.target, found))
        elif node := _softmax_layer(graph, each):
            head.layer = node.name
            head.temperature = _temperature(
                *_values(engine, validation, size, node.name, each.target)
            )
    return calibration


def calibrated_predictions(resolved: ResolvedConfig) -> list[Prediction]:
    """The numbers that can get intervals and, with training.calibrate, the probabilities."""
    config = resolved.config
    graph = resolved.graph
    if config.training.prev_batch_state or not config.data.validation:
        return []
    infos = target_infos(resolved.as_config)

    def can_calibrate(prediction: Prediction) -> bool:
        assert prediction.cost
        if prediction.kind == "numbers":
            info = infos.get(prediction.target or "")
            return info is not None and 0 < len(info.means) <= _MOST_TARGETS
        cost = prediction.cost.layer
        is_plain = isinstance(cost, CrossEntropy) and cost.is_likelihood
        return config.training.calibrate and is_plain and bool(_softmax_layer(graph, prediction))

    predictions = predictions_of(graph)[1]
    return [each for each in predictions if _is_by_row(graph, each) and can_calibrate(each)]


def with_calibration(
    resolved: ResolvedConfig, weights: Mapping[str, Array], calibration: Calibration
) -> tuple[TrainerConfig, dict[str, Array]]:
    """A model's config with its calibration, and its weights with the temperatures in them."""
    weights = dict(weights)
    heads = (each for each in calibration.heads if each.HasField("temperature"))
    for head, parameter in itertools.chain.from_iterable(
        itertools.product([each], resolved.graph.get_node(each.layer).layer.parameters)
        for each in heads
    ):
        weights[parameter.name] = weights[parameter.name] / np.float32(head.temperature)
    config = copy.deepcopy(resolved.config)
    config.calibration.CopyFrom(calibration)
    config.calibration.weights_checksum = checksum_of(weights)
    return config, weights
