"""Layers whose rows are copies: of one input several times, or of one input among several."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock.kernels.types import Array
from oarlock.layers.base import Input, LayerError, require_numbers
from oarlock.layers.formula import Formula
from oarlock.layers.join import require_same_shape
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


@register
class Tile(Formula):
    """Each row num_filters times, side by side.

    With 2, (a, b) becomes (a, b, a, b). An image is flattened first.
    """

    type_names = ("featmap_expand",)
    fields = ("num_filters", "active_type", "size")
    example = "{type: featmap_expand, num_filters: 3}"
    keeps_signs = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        if not config.num_filters:
            raise LayerError("it needs num_filters: how many copies, 1 or more.", "num_filters")
        self.copies = config.num_filters
        self.reads = [inputs[0].spec.flat]
        self.output = Spec((self.copies * inputs[0].spec.size,))

    def _value(self, xp: Any, inputs: list[Array]) -> Any:
        return xp.tile(inputs[0], (1, self.copies))

    def _gradients(self, xp: Any, inputs: list[Array], dy: Array) -> Sequence[Any]:
        return [dy.reshape(len(dy), self.copies, -1).sum(1)]


@register
class Multiplex(Formula):
    """Takes each row from the input that an id names.

    The first input holds the ids, and the others are the choices, from 0 on, all of one shape.
    Only the chosen row gets a gradient.
    """

    type_names = ("multiplex",)
    fields = ("active_type", "size")
    input_counts = (2, math.inf)
    example = "{type: multiplex, inputs: [words, x, x, x, x, x]}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        (name, ids), *choices = inputs
        if not ids.ids or ids.grid or ids.size > len(choices):
            raise LayerError(
                f"its first input picks one of the {len(choices)} others, so it must be an id < "
                f"{len(choices)}, but {name!r} is {ids}. List the ids first, with that size.",
                "inputs",
                0,
            )
        require_numbers(inputs, *range(1, len(inputs)))
        self.output = Spec((require_same_shape(inputs, first=1).size,))
        self.reads = [ids, *(self.output for _ in choices)]

    @classmethod
    def expects(cls, earlier: Sequence[Input]) -> Spec | None:
        return None if earlier else Spec((0,), ids=True)

    @classmethod
    def expects_in(cls, config: LayerConfig, earlier: Sequence[Input]) -> Spec | None:
        return None if earlier else Spec((len(config.inputs) - 1,), ids=True)

    def _value(self, xp: Any, inputs: list[Array]) -> Any:
        ids, y, *others = inputs
        for number, x in enumerate(others, 1):
            y = xp.where(ids == number, x, y)
        return y

    def _gradients(self, xp: Any, inputs: list[Array], dy: Array) -> Sequence[Any]:
        ids, *choices = inputs
        return [None, *(xp.where(ids == number, dy, 0) for number in range(len(choices)))]
