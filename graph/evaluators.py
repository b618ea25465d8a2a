"""Checks a model's evaluators."""

from __future__ import annotations

from collections.abc import Mapping

from oarlock.errors import suggest
from oarlock.proto import ModelConfig
from oarlock.proto.model_config_pb2 import EvaluatorConfig
from oarlock.proto.paddle.evaluators import TYPES
from oarlock.proto.source import Source
from oarlock.values.spec import Spec

# An id is its chunk's type times the number of marks, plus the place of its mark here.
CHUNK_SCHEMES = {"IOB": "BI", "IOE": "IE", "IOBES": "BIES", "plain": "I"}


def _fault(config: EvaluatorConfig, values: Mapping[str, Spec]) -> str | None:
    if config.type not in TYPES:
        return f"unknown type {config.type!r}. {suggest(config.type, TYPES)}"
    fewest = 1 if config.type == "sum" else 2
    if (
        not fewest
        <= len(config.input_layers)
        <= fewest + (config.type not in ("chunk", "last-column-auc"))
    ):
        return f"it has {len(config.input_layers)} input_layers. Give {fewest}."
    for name in config.input_layers:
        if name not in values:
            return f"its input {name!r} is not a layer. {suggest(name, values)}"
    if config.type == "chunk" and config.chunk_scheme not in CHUNK_SCHEMES:
        return f"unknown chunk_scheme. {suggest(config.chunk_scheme, CHUNK_SCHEMES)}"
    if config.type == "chunk" and not values[config.input_layers[0]].ids:
        return f"it reads tags, and {config.input_layers[0]!r} holds numbers. Put a maxid between."
    if config.type == "classification_error":
        scores, label = (values[name] for name in config.input_layers[:2])
        if not label.ids and label.size not in (1, scores.size):
            return f"it cannot compare {scores} scores with {label} labels."
    return None


def check_evaluators(model: ModelConfig, values: Mapping[str, Spec], source: Source) -> None:
    for index, each in enumerate(model.evaluators):
        if problem := _fault(each, values):
            raise source.error(
                ("model", "evaluators", index), f"evaluator {each.name!r}: {problem}"
            )
