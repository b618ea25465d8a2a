"""Sets aside what departs from the true gradient on purpose, as no difference can confirm it."""

from __future__ import annotations

import copy
import logging

from oarlock.proto import ModelConfig

_log = logging.getLogger(__name__)


def with_true_gradients(config: ModelConfig) -> tuple[ModelConfig, set[str]]:
    """A copy whose gradients are derivatives, and the costs for which another stands in."""
    model = copy.deepcopy(config)
    replaced = set()
    for layer in model.layers:
        layer.ClearField("norm_by_times")
        layer.ClearField("error_clipping_threshold")
        if layer.type == "stop_gradient":
            layer.type = "addto"
        if layer.type == "lambda_cost":
            _log.warning(
                "the gradient of the lambda_cost %r is no derivative, and is not checked. The "
                "layers before it are checked under a square_error.",
                layer.name,
            )
            layer.type = "square_error"
            layer.ClearField("NDCG_num")
            layer.ClearField("max_sort_size")
            replaced.add(layer.name)
    return model, replaced
