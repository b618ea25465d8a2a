"""PaddlePaddle v1's evaluators, as far as they are metrics."""

from __future__ import annotations

import copy
import logging

from oarlock.proto.model_config_pb2 import ModelConfig
from oarlock.proto.source import Source

TYPES = ("classification_error", "precision_recall", "last-column-auc", "sum", "chunk")
_log = logging.getLogger(__name__)


def translate_evaluators(model: ModelConfig, source: Source) -> None:
    layers = {layer.name: layer for layer in model.layers}
    for index in reversed(range(len(model.evaluators))):
        each = model.evaluators[index]
        first = layers.get(each.input_layers[0]) if each.input_layers else None
        if each.type not in TYPES:  # it has no bearing on what the model computes
            place = source.where(("model", "evaluators", index))
            _log.warning("%s: the %s evaluator %r is left out.", place, each.type, each.name)
            del model.evaluators[index]
        elif each.type == "chunk" and first and first.type == "crf_decoding" and first.inputs[1:]:
            # Given the labels, the old layer had two outputs: the errors, and the tags.
            each.input_layers[0] = name = f"{first.name}.tags"
            if name not in layers:
                tags = layers[name] = copy.deepcopy(first)
                tags.name = name
                del tags.inputs[1:]
                model.layers.append(tags)
