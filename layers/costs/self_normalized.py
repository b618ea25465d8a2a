"""The cross-entropy of scores that learn to add up to 1.

p: [rows, classes]   label: ids [rows]   output: [rows, 1]
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.errors import out_of_range
from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Input, LayerError
from oarlock.layers.costs.base import ClassCost, Cost
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig


@register
class SelfNormalized(ClassCost):
    """The cost of a classifier with no softmax: -ln p[label] + ln Z + alpha * (ln Z)^2.

    The inputs are positive scores p, such as an exponential gives, the label's id and, if you like,
    a weight for each row. Z is the sum of a row's scores, and alpha, softmax_selfnorm_alpha, draws
    it towards 1, so that one score alone can stand for a probability.
    """

    type_names = ("multi_class_cross_entropy_with_selfnorm",)
    fields = (*Cost.fields, "softmax_selfnorm_alpha")
    example = "{type: multi_class_cross_entropy_with_selfnorm, inputs: [out, label]}"
    reads_probabilities = True
    takes_spare_rows = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        self._alpha = config.softmax_selfnorm_alpha
        if problem := out_of_range("softmax_selfnorm_alpha", self._alpha, 0, math.inf):
            raise LayerError(problem, "softmax_selfnorm_alpha")

    @property
    def probability_activation(self) -> str:
        return "exponential"

    def absorbs(self, activation: str, width: int) -> bool:
        return False

    def classifier(self, inputs: Sequence[str]) -> list[LayerConfig]:
        return [LayerConfig(type="sum_to_one_norm", inputs=[{"input_layer_name": inputs[0]}])]

    def class_scores(self, call: Call) -> Array:
        return self.probabilities(call)

    def probabilities(self, call: Call) -> Array:
        shares: Array = call.inputs[0] / call.inputs[0].sum(1, keepdims=True)
        return shares

    def _unweighted(self, call: Call, cost: Array) -> None:
        xp = call.kernels.xp

        def add_up(p: Array, ids: Array, cost: Array) -> None:
            log_z = xp.log(p.sum(1))
            cost[:, 0] = log_z + self._alpha * log_z**2 - xp.log(p[xp.arange(len(p)), ids])

        call.kernels.compute_on(add_up, *call.inputs[:2], cost)

    def _unweighted_backward(self, call: Call, dcost: Array, gradients: Gradients) -> None:
        xp = call.kernels.xp

        def differentiate(p: Array, ids: Array, dcost: Array, dp: Array) -> None:
            z = p.sum(1, keepdims=True)
            labels = xp.arange(len(p)), ids
            dp[...] = dcost * (1 + 2 * self._alpha * xp.log(z)) / z
            dp[labels] -= dcost[:, 0] / p[labels]

        if (dp := gradients.inputs[0]) is not None:
            call.kernels.compute_on(differentiate, *call.inputs[:2], dcost, dp)
