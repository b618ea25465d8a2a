"""The costs of regression and ranking."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Input, LayerError, as_rows, require_numbers
from oarlock.layers.costs.base import Cost, FormulaCost, require_one_number_each
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec

_ONE = Spec((1,))
_LEAST_AMOUNT = 1e-12


class _Regression(FormulaCost):
    predicts = "numbers"
    weighs_values = True

    @staticmethod
    def _target_for(prediction: Spec) -> Spec:
        return Spec(prediction.shape)

    def _pair(self, prediction: Input, target: Input) -> tuple[Spec, Spec]:
        require_numbers([prediction, target])
        a = prediction.spec
        b = target.spec
        are_images = a.is_image and b.is_image
        if a.size != b.size or (are_images and a.shape != b.shape):
            hint = "; an exconvt's img_size picks its output size" if are_images else ""
            problem = f"{prediction.name!r} is {a}, but {target.name!r} is {b}."
            raise LayerError(f"{problem} Make them the same{hint}.", "inputs")
        return a, a


@register
class SquareError(_Regression):
    """The cost of a regression: the sum of (prediction - target)^2 over a row.

    The inputs are the prediction, the target and, if you like, a weight for each row or for each
    value. It is a sum over the row's values, with no half.
    """

    type_names = ("square_error",)
    example = "{type: square_error, inputs: [out, target]}"
    takes_spare_rows = True

    def _value(self, xp: Any, call: Call) -> Any:
        return xp.square(call.inputs[0] - call.inputs[1])

    def _slopes(self, xp: Any, call: Call) -> Sequence[Any]:
        slopes = 2 * (call.inputs[0] - call.inputs[1])
        return slopes, -slopes

    def _unweighted(self, call: Call, cost: Array) -> None:
        if self._by_value:
            super()._unweighted(call, cost)
            return
        a, b = map(as_rows, call.inputs[:2])
        call.kernels.cost.square_error(a, b, cost)

    def _unweighted_backward(self, call: Call, dcost: Array, gradients: Gradients) -> None:
        if self._by_value:
            super()._unweighted_backward(call, dcost, gradients)
            return
        a, b = map(as_rows, call.inputs[:2])
        for x, other, dx in ((a, b, gradients.inputs[0]), (b, a, gradients.inputs[1])):
            if dx is not None:
                call.kernels.cost.square_error_backward(x, other, dcost, dx.reshape(x.shape))


@register
class SmoothL1(_Regression):
    """A regression cost that outliers sway less: d^2 / 2 for an error d below 1, and d - 1/2 above.

    The inputs are the prediction, the target and, if you like, a weight for each row or for each
    value. It is a sum over the row's values.
    """

    type_names = ("smooth_l1",)
    example = "{type: smooth_l1, inputs: [out, target]}"

    def _value(self, xp: Any, call: Call) -> Any:
        d = abs(call.inputs[0] - call.inputs[1])
        return xp.where(d < 1, d * d / 2, d - 0.5)

    def _slopes(self, xp: Any, call: Call) -> Sequence[Any]:
        slopes = (call.inputs[0] - call.inputs[1]).clip(-1, 1)
        return slopes, -slopes


@register
class Quantile(_Regression):
    """The pinball cost, with which a prediction learns a quantile of its target.

    A shortfall costs `quantile` times its size, and an excess 1 - `quantile` times. So the default,
    0.5, is half the absolute error. For several quantiles, give each an fc and a cost. The inputs
    are as for square_error.
    """

    type_names = ("quantile",)
    fields = (*Cost.fields, "quantile")
    example = "{type: quantile, quantile: 0.9, inputs: [out, target]}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        self.level = config.quantile
        if not 0 < self.level < 1:
            problem = f"quantile is {self.level:g}. Give a share above 0 and below 1, such as 0.9."
            raise LayerError(problem, "quantile")

    def _value(self, xp: Any, call: Call) -> Any:
        excess = call.inputs[0] - call.inputs[1]
        return xp.maximum(excess, 0) - self.level * excess

    def _slopes(self, xp: Any, call: Call) -> Sequence[Any]:
        slopes = (call.inputs[0] > call.inputs[1]).astype(call.output.dtype) - self.level
        return slopes, -slopes


@register
class Poisson(_Regression):
    """The cost of an amount or a count, whose errors grow with it: the Poisson deviance.

    It is 2 (y ln(y / p) - y + p) for a prediction p above 0, such as an exponential gives, and a
    target y of 0 or more. Like square_error it learns the mean, but it also attends to small
    targets. The inputs are as for square_error.
    """

    type_names = ("poisson",)
    example = "{type: poisson, inputs: [out, target]}"

    def _logarithms(self, xp: Any, call: Call) -> tuple[Any, Any]:
        """The prediction, held above 0, and ln(y / p)."""
        predicted = xp.maximum(call.inputs[0], _LEAST_AMOUNT)
        return predicted, xp.log(xp.maximum(call.inputs[1], _LEAST_AMOUNT) / predicted)

    def _value(self, xp: Any, call: Call) -> Any:
        predicted, logarithm = self._logarithms(xp, call)
        return 2 * (call.inputs[1] * (logarithm - 1) + predicted)

    def _slopes(self, xp: Any, call: Call) -> Sequence[Any]:
        predicted, logarithm = self._logarithms(xp, call)
        given, target = call.inputs[:2]
        slopes = 2 * (1 - target / predicted) * (given > _LEAST_AMOUNT)
        return slopes, 2 * (logarithm - (target <= _LEAST_AMOUNT))


@register
class Rank(FormulaCost):
    """The cost of ordering pairs, as in RankNet: ln(1 + e^o) - label * o, where o = left - right.

    The inputs are the two scores, the label and, if you like, a weight for each row. The label is 1
    if left should be the higher, 0 if right should, and 0.5 for a tie.
    """

    type_names = ("rank-cost", "rank_cost")
    example = "{type: rank-cost, inputs: [w, w, target]}"
    input_counts = (3, 4)
    predicts = "order"

    @staticmethod
    def _target_for(prediction: Spec) -> Spec:
        return _ONE

    def _operands(self, inputs: Sequence[Input]) -> Sequence[Spec]:
        return require_one_number_each(inputs)

    def _value(self, xp: Any, call: Call) -> Any:
        left, right, label = call.inputs[:3]
        return xp.logaddexp(0, left - right) - label * (left - right)

    def _slopes(self, xp: Any, call: Call) -> Sequence[Any]:
        left, right, label = call.inputs[:3]
        slopes = 1 / (1 + xp.exp(right - left)) - label
        return slopes, -slopes, right - left


@register
class Sum(FormulaCost):
    """The sum of each row, as a cost.

    It makes a cost of whatever other layers compute. A second input weights each row.
    """

    type_names = ("sum_cost",)
    example = "{type: sum_cost}"
    input_counts = (1, 2)
    predicts = "nothing"

    def _operands(self, inputs: Sequence[Input]) -> Sequence[Spec]:
        return [Spec(inputs[0].spec.shape)]

    def _value(self, xp: Any, call: Call) -> Any:
        return call.inputs[0]

    def _slopes(self, xp: Any, call: Call) -> Sequence[Any]:
        return [xp.ones_like(call.inputs[0])]
