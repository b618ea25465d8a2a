"""The cost of a siamese network. a, b: [rows, size]   label, output: [rows, 1]"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock.errors import out_of_range
from oarlock.layers.base import Call, Input, LayerError, as_rows, require_numbers
from oarlock.layers.costs.base import Cost, FormulaCost
from oarlock.layers.join import require_same_shape
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


@register
class Contrastive(FormulaCost):
    """The cost of pairs at a distance d: d^2 / 2 if alike, or else max(margin - d, 0)^2 / 2.

    The inputs are the two vectors, the label and, if you like, a weight for each row. The label is
    1 for a pair that is alike, and 0 for one that is not. With squared_margin, the latter costs
    max(margin - d^2, 0) / 2.
    """

    type_names = ("contrastive",)
    fields = (*Cost.fields, "margin", "squared_margin")
    example = "{type: contrastive, inputs: [x, x, label]}"
    input_counts = (3, 4)
    predicts = "likeness"
    constant_inputs = (2,)

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        if problem := out_of_range("margin", config.margin, 0, math.inf):
            raise LayerError(problem, "margin")
        self._margin = config.margin
        self._is_squared = config.squared_margin

    @classmethod
    def expects(cls, earlier: Sequence[Input]) -> Spec | None:
        if not earlier:
            return None
        return Spec(earlier[0].spec.shape if len(earlier) == 1 else (1,))

    def _operands(self, inputs: Sequence[Input]) -> Sequence[Spec]:
        require_numbers(inputs)
        name, label = inputs[2]
        if label.size != 1:
            problem = f"its third input is 1 or 0 for each pair, but {name!r} is {label}."
            raise LayerError(f"{problem} Give it the size 1.", "inputs", 2)
        vector = require_same_shape(inputs[:2])
        return vector, vector, Spec((1,))

    @staticmethod
    def _pairs(call: Call) -> tuple[Any, Any, Any]:
        """Of each pair: the difference, the squared distance, and whether it is alike."""
        a, b, label = map(as_rows, call.inputs[:3])
        difference = a - b
        return difference, (difference * difference).sum(1, keepdims=True), abs(label) > 0.5

    def _value(self, xp: Any, call: Call) -> Any:
        _, squares, is_alike = self._pairs(call)
        if self._is_squared:
            unlike = xp.maximum(self._margin - squares, 0)
        else:
            unlike = xp.square(xp.maximum(self._margin - xp.sqrt(squares), 0))
        return xp.where(is_alike, squares, unlike) / 2

    def _slopes(self, xp: Any, call: Call) -> Sequence[Any]:
        difference, squares, is_alike = self._pairs(call)
        if self._is_squared:
            push = (squares < self._margin).astype(squares.dtype)
        else:
            distance = xp.sqrt(squares)
            # Equal vectors have no direction to be pushed apart in.
            push = xp.where(distance > 0, xp.maximum(self._margin - distance, 0) / distance, 0)
        slopes = xp.where(is_alike, difference, -push * difference)
        return slopes, -slopes
