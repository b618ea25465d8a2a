"""Rewrites a PaddlePaddle v1 model in native terms.

After this, nothing else needs to know where a model came from.
"""

from __future__ import annotations

from oarlock.proto.paddle.evaluators import translate_evaluators
from oarlock.proto.paddle.groups import translate_groups
from oarlock.proto.paddle.later_fields import translate_later_fields
from oarlock.proto.paddle.layers import translate_layers
from oarlock.proto.paddle.mixed import lower_mixed
from oarlock.proto.source import Source
from oarlock.proto.trainer_config_pb2 import TrainerConfig


def translate(config: TrainerConfig, source: Source) -> None:
    model = config.model
    translate_later_fields(model, source)  # in any config, as nothing else reads them
    if not model.sub_models:
        return
    source.refusals = source.refusals or []
    translate_groups(model, source)
    for index, entry in enumerate(model.parameters):
        if entry.is_sparse:
            source.refuse("sparse parameters", repr(entry.name), ("model", "parameters", index))
    model.ClearField("sub_models")
    translate_layers(config, source)
    lower_mixed(model, source)
    translate_evaluators(model, source)
